#pragma once

#include <filesystem>
#include <optional>
#include <span>

namespace topdown {

// The CPU time of a cgroup and its descendants since its creation, from cpu.stat. There is none
// once the cgroup is removed, or in cgroup v1.
std::optional<double> read_cgroup_cpu_seconds(int folder_fd);

// Sets each online CPU's time since boot that was neither idle nor stolen. Throws Error.
void read_busy_seconds(const std::filesystem::path& proc_stat, std::span<double> by_cpu);

}  // namespace topdown
