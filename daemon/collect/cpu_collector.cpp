#include "collect/cpu_collector.h"

#include <array>

namespace topdown {
namespace {

// Always two members: a group that has shrunk to one is the only sure sign of a hotplug.
GroupSpec software_group(CpuCollector::Switches switches) {
  return {
      .events = {{.name = "page-faults", .config = {PERF_COUNT_SW_PAGE_FAULTS}},
                 switches == CpuCollector::Switches::kCounted
                     ? Event{.name = "context-switches", .config = {PERF_COUNT_SW_CONTEXT_SWITCHES}}
                     : Event{.name = "dummy", .config = {PERF_COUNT_SW_DUMMY}}}};
}

}  // namespace

CpuCollector::CpuCollector(Syscalls& syscalls, const Plan& plan, const Target& target,
                           Switches switches)
    : plan_(&plan),
      software_(syscalls, software_group(switches), target),
      descriptors_(software_.fds().begin(), software_.fds().end()) {
  descriptors_.resize(counts_for(plan));
  hardware_.reserve(plan.layout.groups.size());
  for (std::size_t group = 0; group < plan.layout.groups.size(); ++group) {
    const auto fds = hardware_.emplace_back(syscalls, plan.group_spec(group), target).fds();
    for (std::size_t member = 0; member < fds.size(); ++member) {
      descriptors_[kFirstHardware + plan.layout.groups[group][member]] = fds[member];
    }
  }
  software_.start();
  for (EventGroup& group : hardware_) group.start();
}

bool CpuCollector::read_gains(std::span<Count> gains) {
  if (!software_.read_gain(gains)) return false;
  std::array<Count, kMostGroupMembers> members;
  for (std::size_t group = 0; group < hardware_.size(); ++group) {
    if (!hardware_[group].read_gain(members)) return false;
    const Counters& counters = plan_->layout.groups[group];
    for (std::size_t member = 0; member < counters.size(); ++member) {
      gains[kFirstHardware + counters[member]] = members[member];
    }
  }
  return true;
}

bool CpuCollector::is_alive() {
  std::array<Count, kFirstHardware> gains;
  return software_.read_gain(gains);
}

}  // namespace topdown
