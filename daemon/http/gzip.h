#pragma once

#include <string>
#include <string_view>

namespace topdown {

std::string gzip(std::string_view bytes);

}  // namespace topdown
