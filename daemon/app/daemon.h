#pragma once

#include <functional>

#include "config/config.h"

namespace topdown {

// Counts and serves until SIGTERM or SIGINT. SIGHUP calls `reread`. Throws Error if it cannot
// start.
void run_daemon(const Config& config, const std::function<Config()>& reread);

}  // namespace topdown
