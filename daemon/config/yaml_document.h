#pragma once

#include <yaml-cpp/yaml.h>

#include <filesystem>
#include <string_view>

namespace topdown {

inline constexpr std::size_t kMaxYamlBytes = std::size_t{256} * 1024;
inline constexpr int kMaxYamlDepth = 16;
inline constexpr std::string_view kUnquotedTag = "?";

// The one document of a file; null if the file is empty. An alias shares its anchor's node and is
// not expanded. Throws Error.
YAML::Node load_yaml_document(const std::filesystem::path& file);

// Throws an Error that reads "FILE:LINE: message".
[[noreturn]] void fail_at(const std::filesystem::path& file, const YAML::Mark& mark,
                          std::string_view message);

}  // namespace topdown
