#pragma once

#include <vector>

#include "catalog/compiler.h"
#include "catalog/core_catalog.h"

namespace topdown {

// The recipes for the compiler's PMU, best first.
std::vector<Recipe> compile_recipes(Compiler& compiler);

}  // namespace topdown
