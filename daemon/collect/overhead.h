#pragma once

namespace topdown {

// What counting cost the workloads in an interval. Each share is of the CPU where it was largest.
struct Overhead {
  double reading = 0;    // of counters, which the budget limits
  double fixed = 0;      // the rest of the hook, which runs at every switch
  int sampled_cpus = 0;  // counted for only part of the time, to keep to the budget
};

}  // namespace topdown
