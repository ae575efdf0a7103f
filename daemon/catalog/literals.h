#pragma once

// The facts about a host that an expression can name, such as #smt_on.

#include <optional>
#include <string>
#include <vector>

#include "pmu/host.h"

namespace topdown {

// In lower case, with the "#".
const std::vector<std::string>& literal_names();

// Nothing if this host does not tell.
std::optional<double> literal_value(const std::string& name, const Host& host, const Pmu& pmu);

}  // namespace topdown
