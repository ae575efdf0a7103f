#pragma once

#include <string>
#include <vector>

#include "account/snapshot.h"

namespace topdown {

// Why a row lacks what it lacks, and what in it is only an estimate.
std::vector<std::string> notes_of(const Snapshot& snapshot, const Row& row);

}  // namespace topdown
