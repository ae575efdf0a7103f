#pragma once

#include <cstring>

namespace topdown {

// libbpf refuses options whose padding is not zero, and an initialiser does not promise that.
template <typename Options>
void reset_bpf_options(Options& options) {
  std::memset(&options, 0, sizeof options);
  options.sz = sizeof options;
}

}  // namespace topdown
