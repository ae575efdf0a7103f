#pragma once

#include <cstdint>
#include <vector>

#include "base/contract.h"

namespace topdown {

enum class Load : std::uint8_t { kArithmetic, kBranches, kCodeFootprint, kPointerChasing };
template <>
inline constexpr auto kNames<Load> = std::to_array<std::string_view>({"arithmetic", "branches",
                                                                      "code_footprint",
                                                                      "pointer_chasing"});

// The category that each load is made to raise.
inline constexpr Each<Load, Category> kRaises = {Category::kRetiring, Category::kBadSpeculation,
                                                 Category::kFrontendBound, Category::kBackendBound};

// Four uniform loads in user mode, each with one bottleneck.
class Loads {
 public:
  Loads();

  // Takes about a millisecond.
  void run_slice(Load load);

 private:
  struct alignas(64) Line {
    const Line* next;
  };

  std::vector<Line> lines_;
  const Line* position_;
  std::uint64_t random_ = 1;
};

}  // namespace topdown
