#pragma once

#include <string>

#include "pmu/host.h"
#include "pmu/syscalls.h"

namespace topdown {

// Throws Error, with the cause and the cure, unless this process may count on whole CPUs.
void demand_permission(Syscalls& syscalls, const HostPaths& paths);

// The paranoid level, the missing capabilities and the seccomp state, and what to do about them.
std::string explain_denial(const HostPaths& paths);

}  // namespace topdown
