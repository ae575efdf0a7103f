#pragma once

#include <span>
#include <string_view>

namespace topdown {

struct BuiltinFile {
  std::string_view path;  // below pmu-events/
  std::string_view text;
};

// Defined by the source that cmake/catalog.cmake generates.
std::span<const BuiltinFile> builtin_files();

}  // namespace topdown
