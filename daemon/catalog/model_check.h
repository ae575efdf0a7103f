#pragma once

#include <cstddef>

#include "catalog/model.h"

namespace topdown {

// How long a chain of definitions that refer to one another may be.
inline constexpr std::size_t kMaxReferenceDepth = 32;

// Throws Error for what is wrong on any PMU: a definition that depends on itself, a chain that is
// too long, or an incomplete recipe.
void check_model(const Model& model);

}  // namespace topdown
