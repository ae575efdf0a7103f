#include "http/request_syntax.h"

#include <charconv>
#include <utility>

#include "base/text.h"

namespace topdown {
namespace {

// What comes before and after the first separator.
std::pair<std::string_view, std::string_view> cut(std::string_view text, char separator) {
  const auto at = text.find(separator);
  if (at == std::string_view::npos) return {text, {}};
  return {text.substr(0, at), text.substr(at + 1)};
}

// `plus` is what a literal '+' stands for: a space in a query, itself in a path.
std::optional<std::string> percent_decode(std::string_view text, char plus) {
  std::string decoded;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%') {
      decoded += text[i] == '+' ? plus : text[i];
      continue;
    }
    const auto digits = text.substr(i + 1, 2);
    unsigned char byte = 0;
    const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16);
    if (parsed.ptr - digits.data() != 2) return std::nullopt;
    decoded += static_cast<char>(byte);
    i += 2;
  }
  return decoded;
}

// A proxy may send "http://host/path" for "/path".
std::string_view without_origin(std::string_view path) {
  constexpr std::string_view kScheme = "http://";
  if (!path.starts_with(kScheme)) return path;
  const auto slash = path.find('/', kScheme.size());
  return slash == std::string_view::npos ? "/" : path.substr(slash);
}

bool has_zero_weight(std::string_view parameter) {
  const auto [name, weight] = cut(parameter, '=');
  return trim(name) == "q" && trim(weight).find_first_not_of("0.") == std::string_view::npos;
}

}  // namespace

std::optional<Request> parse_target(std::string_view target) {
  const auto [location, query] = cut(target, '?');
  const auto encoded_path = without_origin(location);
  auto path = percent_decode(encoded_path, '+');
  if (!path || !encoded_path.starts_with('/')) return std::nullopt;

  Request request{.path = std::move(*path)};
  for (const auto parameter : split(query, '&')) {
    const auto [encoded_name, encoded_value] = cut(parameter, '=');
    auto name = percent_decode(encoded_name, ' ');
    auto value = percent_decode(encoded_value, ' ');
    if (!name || !value) return std::nullopt;
    request.query.emplace(std::move(*name), std::move(*value));
  }
  return request;
}

bool allows_gzip(std::string_view accept_encoding) {
  const std::string offers = to_lower(accept_encoding);
  bool allows_any = false;
  for (const auto offer : split(offers, ',')) {
    const auto [coding, parameter] = cut(offer, ';');
    if (trim(coding) == "gzip") return !has_zero_weight(parameter);
    if (trim(coding) == "*") allows_any = !has_zero_weight(parameter);
  }
  return allows_any;
}

}  // namespace topdown
