#include "doctor/findings.h"

#include <algorithm>
#include <cerrno>

namespace topdown {

Findings diagnose(const Facts& facts, Names names) {
  Findings findings = diagnose_counters(facts, names);
  for (Finding& finding : diagnose_access(facts)) findings.push_back(std::move(finding));
  return findings;
}

bool can_measure_level1(const Facts& facts) {
  return facts.counting.worked() && facts.cgroups.error.empty() &&
         std::all_of(facts.plans.begin(), facts.plans.end(),
                     [](const Plan& plan) { return plan.level1.has_value(); });
}

bool was_not_tried(const Facts& facts, const Plan& plan) {
  return !plan.level1 && plan.pmu != kNoPmu &&
         (facts.counting.code == ENOSYS || plan.missing.at(0).reason == Reason::kNoPermission);
}

}  // namespace topdown
