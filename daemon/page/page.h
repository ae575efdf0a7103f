#pragma once

#include <optional>
#include <string_view>

#include "http/message.h"

namespace topdown {

// The page for "/", one of its files for "/page/NAME", and nothing for any other path.
std::optional<Response> page_response(std::string_view path);

}  // namespace topdown
