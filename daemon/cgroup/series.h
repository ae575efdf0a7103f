#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace topdown {

using SeriesId = std::uint64_t;

// What a cgroup is exported as. The texts are valid UTF-8 without control characters.
struct Series {
  SeriesId id = 0;
  std::string cgroup;
  std::string unit;

  // Whether this is the cgroup `subtree` or one below it.
  bool is_within(std::string_view subtree) const {
    while (subtree.ends_with('/')) subtree.remove_suffix(1);
    return cgroup.starts_with(subtree) &&
           (cgroup.size() == subtree.size() || cgroup[subtree.size()] == '/');
  }
};

}  // namespace topdown
