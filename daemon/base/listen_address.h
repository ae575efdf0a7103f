#pragma once

#include <cstdint>
#include <string>

namespace topdown {

struct ListenAddress {
  std::string host;        // a name or an address without brackets; empty is every interface
  std::uint16_t port = 0;  // 0 lets the kernel choose

  bool operator==(const ListenAddress&) const = default;
};

}  // namespace topdown
