#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace topdown {

// The whole file. Throws if it cannot be read or holds more than `limit` bytes.
std::string read_file(const std::filesystem::path& path, std::size_t limit);

// A sysfs or procfs file without the white space around it, or nothing if it cannot be read.
std::optional<std::string> read_attribute(const std::filesystem::path& path);

// The names in a folder, sorted. A folder that cannot be read has none.
std::vector<std::string> list_folder(const std::filesystem::path& path);

}  // namespace topdown
