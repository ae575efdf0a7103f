#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace topdown {

// A file in any of YAML's encodings as UTF-8, without a byte-order mark, and with LF for each line
// break. yaml-cpp knows only LF and CRLF, so after another a comment would hide the next lines.
std::string plain_yaml_text(std::string_view bytes);

// The name of a look-alike of a space that stands where this line's syntax needs a real one.
std::optional<std::string_view> find_false_space(std::string_view line);

}  // namespace topdown
