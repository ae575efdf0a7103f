#pragma once

// Gives the fields of a catalog's entries their meaning. Everything here throws Error.

#include <string>
#include <vector>

#include "catalog/entry.h"
#include "catalog/model.h"

namespace topdown {

// Adds the entries of one file, which replace earlier ones of the same name. Entries whose Unit
// is another core PMU than `pmu` are left out.
void add_entries(Model& model, const std::vector<Entry>& entries, const std::string& pmu);

// Refuses unknown fields, since a misspelt UMask would count something else without complaint.
// perf's own files cannot be held to this.
void check_fields(const Entry& entry);

}  // namespace topdown
