#pragma once

#include <string>
#include <vector>

#include "pmu/host.h"

namespace topdown::capture {

// Another way to get an event or a metric of a recipe.
struct Substitute {
  std::string name;
  std::string expression;
  std::string note;
  bool is_preferred = false;  // otherwise it is only for a capture that lacks something
};

// How perf's captures differ from what the daemon would count on one core, by the catalog's
// captures.csv files.
struct Dialect {
  std::map<std::string, Alias> names;   // perf's, for events that the catalog knows by others
  std::vector<Substitute> substitutes;  // best first
};

Dialect dialect_of(const Pmu& pmu);

}  // namespace topdown::capture
