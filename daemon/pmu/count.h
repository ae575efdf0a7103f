#pragma once

namespace topdown {

// What one counter gained over some stretch, before any scaling, with its group's times.
struct Count {
  double value = 0;
  double enabled = 0;  // seconds
  double running = 0;  // seconds
};

// Below this ratio of running to enabled time, a count is made of slivers and cannot be scaled.
inline constexpr double kLeastCoverage = 0.02;

inline constexpr double kSecondsPerNanosecond = 1e-9;

}  // namespace topdown
