#pragma once

#include <cstdint>
#include <string>

namespace topdown {

using SeriesId = std::uint64_t;

// What a cgroup is exported as. The texts are valid UTF-8 without control characters.
struct Series {
  SeriesId id = 0;
  std::string cgroup;
  std::string unit;
};

}  // namespace topdown
