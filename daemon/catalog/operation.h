#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

namespace topdown {

// What a node of an expression, or a step of a formula, does.
enum class Op : std::uint8_t {
  kNumber,
  // Only in expressions.
  kName,
  kLiteral,
  kHasEvent,
  kSourceCount,
  kCpuidMatches,
  // Only in formulas.
  kInput,
  kSeconds,
  // Arithmetic.
  kNegate,
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kRemainder,
  kRatioOrZero,
  kMin,
  kMax,
  kLess,
  kGreater,
  kAnd,
  kOr,
  kXor,
  kIf,  // the condition, the value if it holds, and the value if it does not
};

constexpr std::size_t operand_count(Op op) {
  if (op < Op::kNegate) return 0;
  if (op == Op::kNegate) return 1;
  return op == Op::kIf ? 3 : 2;
}

inline constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();

// NaN stands for "not measured", so every operation passes it on. perf's max(NaN, 0) is 0.
inline double calculate(Op op, double a, double b, double c) {
  if (std::isnan(a)) return kNotANumber;
  if (op == Op::kIf) return a != 0 ? b : c;
  if (op == Op::kNegate) return -a;
  if (std::isnan(b)) return kNotANumber;
  switch (op) {
    case Op::kAdd:
      return a + b;
    case Op::kSubtract:
      return a - b;
    case Op::kMultiply:
      return a * b;
    case Op::kDivide:
      return b == 0 ? kNotANumber : a / b;
    case Op::kRemainder:
      return std::fmod(std::trunc(a), std::trunc(b));
    case Op::kRatioOrZero:
      return b == 0 ? 0 : a / b;
    case Op::kMin:
      return std::fmin(a, b);
    case Op::kMax:
      return std::fmax(a, b);
    case Op::kLess:
      return static_cast<double>(a < b);
    case Op::kGreater:
      return static_cast<double>(a > b);
    case Op::kAnd:
      return static_cast<double>(a != 0 && b != 0);
    case Op::kOr:
      return static_cast<double>(a != 0 || b != 0);
    case Op::kXor:
      return static_cast<double>((a != 0) != (b != 0));
    default:
      return kNotANumber;
  }
}

}  // namespace topdown
