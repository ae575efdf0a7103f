#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "catalog/core_catalog.h"
#include "plan/plan.h"

namespace topdown::capture {

template <std::size_t N>
Events inputs_of(const std::array<std::optional<Formula>, N>& formulas) {
  Events events;
  for (const auto& formula : formulas) {
    if (formula) add_events(events, formula->inputs());
  }
  return events;
}

// Those of level 1, or of stalled cycles.
Events main_inputs(const Recipe& recipe);

// Each of these adds a part to a plan, with counters of its own, since none has to fit a PMU.
void add_main_part(Plan& plan, const Recipe& recipe);
void add_level2(Plan& plan, const Recipe& recipe);
void add_ipc(Plan& plan, const Event& cycles, const Event& instructions);

// Counters that give a result only together.
struct Part {
  std::string_view name;
  Counters counters;
};

std::vector<Part> parts_of(const Plan& plan);

}  // namespace topdown::capture
