#include "base/duration.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include "base/text.h"

namespace topdown {
namespace {

using namespace std::chrono_literals;

struct Unit {
  std::string_view name;
  std::chrono::milliseconds length;
};
constexpr auto kUnits = std::to_array<Unit>(
    {{"y", 365 * 24h}, {"w", 7 * 24h}, {"d", 24h}, {"h", 1h}, {"m", 1min}, {"s", 1s}, {"ms", 1ms}});

std::string_view take_until(std::string_view& text, std::size_t end) {
  const auto taken = text.substr(0, end);
  text.remove_prefix(taken.size());
  return taken;
}

// Integer arithmetic, since 1.001 * 1000 is not whole in floating point.
std::optional<std::int64_t> to_milliseconds(std::string_view number, const Unit& unit) {
  std::string digits(take_until(number, number.find('.')));
  if (digits.empty() || number == ".") return std::nullopt;
  const auto fraction = number.empty() ? number : number.substr(1);
  const auto scaled = parse_unsigned(digits.append(fraction));
  std::int64_t total = 0;
  if (!scaled || __builtin_mul_overflow(*scaled, unit.length.count(), &total)) return std::nullopt;
  for (std::size_t i = 0; i < fraction.size(); ++i, total /= 10) {
    if (total % 10 != 0) return std::nullopt;
  }
  return total;
}

}  // namespace

std::optional<std::chrono::milliseconds> parse_duration(std::string_view text) {
  if (text == "0") return 0ms;
  constexpr std::string_view kNumber = "0123456789.";
  std::int64_t total = 0;
  const auto* unit = kUnits.begin();
  do {
    const auto number = take_until(text, text.find_first_not_of(kNumber));
    const auto name = take_until(text, text.find_first_of(kNumber));
    unit = std::find_if(unit, kUnits.end(), [&](const Unit& known) { return known.name == name; });
    if (unit == kUnits.end()) return std::nullopt;
    const auto part = to_milliseconds(number, *unit++);
    if (!part || __builtin_add_overflow(total, *part, &total)) return std::nullopt;
  } while (!text.empty());
  return std::chrono::milliseconds(total);
}

}  // namespace topdown
