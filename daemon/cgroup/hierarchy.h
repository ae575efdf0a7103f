#pragma once

#include <filesystem>
#include <optional>

namespace topdown {

// The mounts that can tell cgroups apart.
struct CgroupMounts {
  std::optional<std::filesystem::path> v2;
  // Where this exists, the kernel's cgroup events follow it and not v2.
  std::optional<std::filesystem::path> perf_event_v1;
};

// Searches the mount table. `within` is a cgroup folder to take as the root, or a folder with
// cgroup mounts below it. Throws Error if there is neither kind of mount.
CgroupMounts find_cgroup_mounts(const std::filesystem::path& procfs,
                                const std::optional<std::filesystem::path>& within);

}  // namespace topdown
