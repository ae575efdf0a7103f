#pragma once

namespace topdown {

// Below this ratio of running to enabled time, a count is made of slivers and cannot be scaled.
inline constexpr double kLeastCoverage = 0.02;

inline constexpr double kSecondsPerNanosecond = 1e-9;

// What one counter gained over some stretch, before any scaling, with its group's times.
struct Count {
  double value = 0;
  double enabled = 0;  // seconds
  double running = 0;  // seconds

  bool can_be_scaled() const { return running > 0 && running >= kLeastCoverage * enabled; }
  double scaled() const { return value * (enabled / running); }
};

}  // namespace topdown
