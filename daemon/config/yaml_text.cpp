#include "config/yaml_text.h"

#include <algorithm>
#include <array>
#include <boost/locale/encoding_utf.hpp>

#include "base/text.h"

namespace topdown {
namespace {

using namespace std::string_view_literals;

// Those of YAML 1.1, which Prometheus's exporters read.
constexpr std::array kLineBreaks = {"\r\n"sv, "\r"sv, "\xc2\x85"sv, "\xe2\x80\xa8"sv,
                                    "\xe2\x80\xa9"sv};

constexpr auto kFalseSpaces = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"\u00a0", "a no-break space (U+00A0)"},
     {"\u2002", "an en space (U+2002)"},
     {"\u2003", "an em space (U+2003)"},
     {"\u2007", "a figure space (U+2007)"},
     {"\u2009", "a thin space (U+2009)"},
     {"\u200b", "a zero-width space (U+200B)"},
     {"\u202f", "a narrow no-break space (U+202F)"},
     {"\u3000", "an ideographic space (U+3000)"}});

template <typename Unit>
std::string decode(std::string_view bytes, bool big_endian) {
  std::basic_string<Unit> units(bytes.size() / sizeof(Unit), 0);
  for (std::size_t i = 0; i < units.size() * sizeof(Unit); ++i) {
    const std::size_t place = big_endian ? sizeof(Unit) - 1 - i % sizeof(Unit) : i % sizeof(Unit);
    units[i / sizeof(Unit)] |= static_cast<Unit>(static_cast<unsigned char>(bytes[i])) << 8 * place;
  }
  return boost::locale::conv::utf_to_utf<char>(units);
}

// Without a byte-order mark, the zeros of the first character tell the encoding.
std::string to_utf8(std::string_view bytes) {
  if (bytes.size() < 2) return std::string(bytes);
  if (bytes.starts_with("\0\0"sv)) return decode<char32_t>(bytes, true);
  if (bytes.starts_with("\xfe\xff") || bytes[0] == 0) return decode<char16_t>(bytes, true);
  if (!bytes.starts_with("\xff\xfe") && bytes[1] != 0) return std::string(bytes);
  return bytes.substr(2, 2) == "\0\0"sv ? decode<char32_t>(bytes, false)
                                        : decode<char16_t>(bytes, false);
}

bool is_in_comment_or_quotes(std::string_view before) {
  return before.find('#') != std::string_view::npos ||
         std::count(before.begin(), before.end(), '"') % 2 == 1 ||
         std::count(before.begin(), before.end(), '\'') % 2 == 1;
}

}  // namespace

std::string plain_yaml_text(std::string_view bytes) {
  const std::string utf8 = to_utf8(bytes);
  std::string_view rest = without_byte_order_mark(utf8);
  std::string text;
  while (!rest.empty()) {
    const auto* const found = std::find_if(kLineBreaks.begin(), kLineBreaks.end(),
                                           [&](auto each) { return rest.starts_with(each); });
    const bool is_break = found != kLineBreaks.end();
    text += is_break ? '\n' : rest.front();
    rest.remove_prefix(is_break ? found->size() : 1);
  }
  return text;
}

std::optional<std::string_view> find_false_space(std::string_view line) {
  for (const auto& [space, name] : kFalseSpaces) {
    const std::size_t at = line.find(space);
    if (at == std::string_view::npos) continue;
    const std::string_view before = trim(line.substr(0, at));
    const std::string_view after = trim(line.substr(at + space.size()));
    if (is_in_comment_or_quotes(before)) continue;
    if (before.empty() || before == "-" || before.ends_with(':') || after.empty() ||
        after.starts_with(':') || after.starts_with('#')) {
      return name;
    }
  }
  return std::nullopt;
}

}  // namespace topdown
