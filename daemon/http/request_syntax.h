#pragma once

#include <optional>
#include <string_view>

#include "http/message.h"

namespace topdown {

// A request with the path and the query of `target`, or nothing if that is malformed.
std::optional<Request> parse_target(std::string_view target);

// Whether the value of an Accept-Encoding header allows gzip.
bool allows_gzip(std::string_view accept_encoding);

}  // namespace topdown
