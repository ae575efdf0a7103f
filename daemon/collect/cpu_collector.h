#pragma once

#include <span>
#include <vector>

#include "plan/plan.h"
#include "pmu/event_group.h"

namespace topdown {

// The software events and a plan's groups on one CPU, for the whole CPU or for one cgroup. The
// kernel multiplexes the groups.
class CpuCollector {
 public:
  // Positions among the counts; the plan's counters follow from kFirstHardware.
  enum : std::size_t { kPageFaults, kContextSwitches, kFirstHardware };

  enum class Switches : bool { kCountedElsewhere, kCounted };

  // Opens and starts everything, or throws Error.
  CpuCollector(Syscalls& syscalls, const Plan& plan, const Target& target, Switches switches);

  static std::size_t counts_for(const Plan& plan) {
    return kFirstHardware + plan.layout.counters.size();
  }

  // Fills counts_for(plan) gains. Returns false if hotplug has killed the events.
  bool read_gains(std::span<Count> gains);

  // The same verdict from one cheap read, for an engine that reads the counters elsewhere.
  bool is_alive();

  int descriptor_of(std::size_t position) const { return descriptors_[position]; }

 private:
  const Plan* plan_;
  EventGroup software_;
  std::vector<EventGroup> hardware_;
  std::vector<int> descriptors_;
};

}  // namespace topdown
