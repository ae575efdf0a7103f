#pragma once

#include <string>
#include <string_view>

namespace topdown {

// Which cgroups get a series of their own.
struct Selection {
  int depth = 2;  // every cgroup down to here; the kinds below at any depth
  bool services = true;
  bool pods = true;
  bool containers = true;

  bool selects(std::string_view path) const;
};

// The name of the nearest ".service" in a path, the cgroup's own included, or "".
std::string_view unit_of(std::string_view path);

}  // namespace topdown
