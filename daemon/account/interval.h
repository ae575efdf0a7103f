#pragma once

#include <cstdint>
#include <optional>

#include "account/figures.h"

namespace topdown {

// Parts of a whole, kept as amounts so that they can be summed over cgroups.
template <typename Enum>
struct Shares {
  Each<Enum, Gain> parts{};
  double whole = 0;

  std::optional<double> of(std::size_t part) const {
    if (!parts[part] || whole <= 0) return std::nullopt;
    return *parts[part] / whole;
  }

  void add(const Shares& other) {
    for (std::size_t i = 0; i < parts.size(); ++i) add_to(parts[i], other.parts[i]);
    whole += other.whole;
  }
};

// Why counts wait for the next interval.
enum class Doubt : std::uint8_t { kNone, kLowCoverage, kDoesNotAddUp };

// What one series, or the host, did on one PMU in the last interval.
struct Interval {
  Figures<Gain> gains;
  Shares<Category> level1;     // of all slots
  Shares<Subcategory> level2;  // of all slots
  Shares<Stage> stalls;        // of cycles

  Doubt doubt = Doubt::kNone;
  bool withheld = false;         // counts were dropped after too long in doubt
  double implausible_slots = 0;  // those of them that did not add up

  void add(const Interval& other) {
    for (std::size_t i = 0; i < gains.all.size(); ++i) add_to(gains.all[i], other.gains.all[i]);
    level1.add(other.level1);
    level2.add(other.level2);
    stalls.add(other.stalls);
    implausible_slots += other.implausible_slots;
  }
};

}  // namespace topdown
