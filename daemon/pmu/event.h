#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "base/contract.h"

namespace topdown {

// One thing that a counter of some PMU can count.
struct Event {
  // Some events are only valid in a group that a certain other event leads.
  enum class Role : std::uint8_t { kFree, kLeader, kFollower };

  std::string name;                       // for people, and the `event` label
  std::array<std::uint64_t, 3> config{};  // config, config1 and config2 of perf_event_attr
  std::optional<Mode> mode;               // from :u or :k; otherwise --mode decides
  Role role = Role::kFree;
  bool never_zero = false;  // under the trial's load, on working hardware

  // Two names for one encoding are one event, and take one counter.
  bool operator==(const Event& other) const { return config == other.config && mode == other.mode; }
};

}  // namespace topdown
