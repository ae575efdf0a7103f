#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "catalog/formula.h"

namespace topdown::testing {

using CountsByCode = std::map<std::uint64_t, double>;

// Over one second. As on hardware, a wrong code counts 0.
inline double value_of(const Formula& formula, const CountsByCode& counts) {
  std::vector<double> inputs;
  for (const Event& event : formula.inputs()) {
    const auto found = counts.find(event.config[0]);
    inputs.push_back(found == counts.end() ? 0 : found->second);
  }
  return formula.evaluate(inputs, 1);
}

// Each child's part of its parent, or 0 where it has no formula.
inline Each<Subcategory, double> parts_of_parents(
    const Each<Subcategory, std::optional<Formula>>& weights, const CountsByCode& counts) {
  Each<Subcategory, double> parts{};
  Each<Category, double> sums{};
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (weights[i]) sums[index_of(kParents[i])] += parts[i] = value_of(*weights[i], counts);
  }
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (weights[i]) parts[i] /= sums[index_of(kParents[i])];
  }
  return parts;
}

}  // namespace topdown::testing
