#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "plan/layout.h"
#include "plan/trial_load.h"
#include "pmu/event_group.h"
#include "pmu/host.h"

namespace topdown {

// Runs groups on one PMU to see what they really do, since opening an event proves nothing.
// It pins the thread that makes it, which must also be the one that uses it.
class Trial {
 public:
  // Throws Refusal if the thread may run on none of the PMU's CPUs.
  Trial(Syscalls& syscalls, const Pmu& pmu, Mode mode);

  // Why the group does not open or does not run. A FitTest.
  std::optional<Refusal> test_fit(const Events& group);

  // What each of `counters` counts per second of the load, in user mode. Throws Refusal.
  std::vector<double> rates(const Layout& layout, const Counters& counters);

  // Whether the PMU turned out to demand it.
  bool needs_exclude_guest() const { return exclude_guest_; }

 private:
  EventGroup open(const Events& group, Mode mode, const Target& target);
  std::vector<Count> run(const Events& group, const Target& target, double wanted, double patience);
  std::vector<Count> run_somehow(const Events& group, double wanted);

  Syscalls& syscalls_;
  const Pmu& pmu_;
  Mode mode_;
  int cpu_;
  bool exclude_guest_ = false;
  std::size_t smallest_starved_ = kMostGroupMembers + 1;
  std::vector<std::pair<Events, std::optional<Refusal>>> verdicts_;
  TrialLoad load_;
};

}  // namespace topdown
