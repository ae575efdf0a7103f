#pragma once

#include "catalog/compiler.h"
#include "catalog/library.h"
#include "catalog/typical_host.h"

namespace topdown::fuzz {

// A Sapphire Rapids core and its model, which take too long to load for each input.
struct TypicalCore {
  Host host = typical_host("GenuineIntel-6-8F-8", true);
  Model own = Library(std::nullopt).own_model(host.pmus[0]);
  Model none;
  Scope scope{{&own}};
  Compiler unused{host, host.pmus[0], {own, none, none}};

  // A compiler remembers names, and no input may depend on an earlier one.
  Compiler compiler() const { return unused; }
};

}  // namespace topdown::fuzz
