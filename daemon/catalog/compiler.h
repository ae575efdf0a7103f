#pragma once

#include <optional>
#include <set>
#include <string>

#include "catalog/event_resolver.h"
#include "catalog/expression.h"
#include "catalog/formula.h"
#include "catalog/model.h"

namespace topdown {

// Where names are looked for.
struct Scope {
  Models models;
  const MetricDefinitions* recipe = nullptr;  // comes first
};

// The sources of names for one PMU.
struct Sources {
  const Model& own;
  const Model& perfs;
  const Model& operators;  // the compound events of the configuration

  // For the names in a definition of `model`. Ours never see the others, so these change nothing.
  Scope scope_of(const Model& model) const;
};

struct Compiled {
  Formula formula;
  Quality quality = Quality::kExact;  // the worst of the events and metrics in it
  bool ungrouped = false;             // by a MetricConstraint that applies to this host
  std::set<std::string> compounds;    // the compound and derived events in it
};

// Makes formulas for one PMU. Throws Unavailable for what that cannot count, and Error for what
// breaks a limit.
class Compiler {
 public:
  // Of an expression with all its metrics inlined.
  static constexpr std::size_t kMaxDepth = 512;

  Compiler(const Host& host, const Pmu& pmu, const Sources& sources);

  const Sources& sources() const { return sources_; }
  const Pmu& pmu() const { return events_.pmu(); }

  // With its ScaleUnit applied.
  Compiled metric(const std::string& name, const MetricDefinition& metric, const Scope& scope);

  // An event of any kind, compound ones too.
  Compiled event(const EventSpec& spec, const Scope& scope);

  // Whether a condition on the host holds. Throws Error if it depends on counts.
  bool holds(const Expression& condition, const Scope& scope);

 private:
  Sources sources_;
  EventResolver events_;
};

}  // namespace topdown
