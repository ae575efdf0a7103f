#pragma once

#include <string>
#include <string_view>

namespace topdown {

std::string_view version();

// The commit of the sources, with "-dirty" if they had been changed; or "unknown".
std::string_view commit();

// Both, as --version prints them.
std::string version_and_commit();

}  // namespace topdown
