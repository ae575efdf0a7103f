#pragma once

#include <filesystem>
#include <functional>

#include "base/web_config.h"
#include "config/config.h"

namespace topdown {

// Reads a file in the format of Prometheus's exporters, and the PEM files that it names. Throws an
// Error that gives the file and line, and never a key or a password.
WebConfig read_web_config(const std::filesystem::path& file);

// Reads `web.config_file` anew at each call. Empty if there is none.
std::function<WebConfig()> web_config_reader(const Config::Web& web);

}  // namespace topdown
