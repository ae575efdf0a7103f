#pragma once

#include <string_view>

namespace topdown {

std::string_view version();

}  // namespace topdown
