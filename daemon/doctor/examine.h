#pragma once

#include <filesystem>
#include <optional>

#include "doctor/facts.h"
#include "plan/planner.h"

namespace topdown {

struct ExamineRequest {
  HostPaths paths;
  std::optional<std::filesystem::path> cgroupfs;
  std::optional<std::filesystem::path> further_catalog;
};

// Reads the host's files and tries what the daemon would do. It leaves nothing open, loaded or
// changed. Throws Error only for a host without an online CPU, or for a broken catalog.
Facts examine(Syscalls& syscalls, const Host& host, const ExamineRequest& request);

}  // namespace topdown
