#pragma once

#include <filesystem>

#include "config/config.h"

namespace topdown {

// The defaults with a YAML file's settings on top. Throws Error, which names the file and the line.
Config read_config_file(const std::filesystem::path& file);

}  // namespace topdown
