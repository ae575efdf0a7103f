#pragma once

#include <chrono>
#include <optional>
#include <string_view>

namespace topdown {

// A duration as Prometheus writes it: "0", or numbers with units from large to small, as in
// "1m30s". A number may have a fraction that comes to whole milliseconds, as in "1.5s".
std::optional<std::chrono::milliseconds> parse_duration(std::string_view text);

}  // namespace topdown
