#pragma once

#include <string>
#include <string_view>

namespace topdown {

// What a cgroup's path alone tells, by the conventions of systemd, the kubelet and the runtimes.
// The ids are those of the innermost pod and container, the cgroup itself included.
struct PathFacts {
  int depth = 0;
  std::string unit;
  std::string pod_uid;
  std::string container_id;

  bool is_system_service = false;
  bool is_pod = false;
  bool is_container = false;
};

PathFacts read_path(std::string_view path);

// A pod's name without the suffixes that controllers add, so that it outlives a rollout. A guess.
std::string_view workload_of_pod(std::string_view pod);

// "getty" for "getty@tty1.service"; "" for a unit that is no service.
std::string_view workload_of_unit(std::string_view unit);

}  // namespace topdown
