// An input is a metric expression.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "fuzz/fuzz.h"
#include "fuzz/typical_core.h"

namespace topdown::fuzz {
namespace {

using Node = Expression::Node;

// With every operation in parentheses, so that the text does not rely on precedence.
std::string spelt_out(const std::vector<Node>& nodes) {
  static const std::map<Op, std::string_view> forms = {{Op::kName, "{3}"},
                                                       {Op::kLiteral, "{3}"},
                                                       {Op::kHasEvent, "has_event({3})"},
                                                       {Op::kSourceCount, "source_count({3})"},
                                                       {Op::kCpuidMatches, "strcmp_cpuid_str({3})"},
                                                       {Op::kNumber, "{4}"},
                                                       {Op::kNegate, "(-{0})"},
                                                       {Op::kAdd, "({0} + {1})"},
                                                       {Op::kSubtract, "({0} - {1})"},
                                                       {Op::kMultiply, "({0} * {1})"},
                                                       {Op::kDivide, "({0} / {1})"},
                                                       {Op::kRemainder, "({0} % {1})"},
                                                       {Op::kRatioOrZero, "d_ratio({0}, {1})"},
                                                       {Op::kMin, "min({0}, {1})"},
                                                       {Op::kMax, "max({0}, {1})"},
                                                       {Op::kLess, "({0} < {1})"},
                                                       {Op::kGreater, "({0} > {1})"},
                                                       {Op::kAnd, "({0} & {1})"},
                                                       {Op::kOr, "({0} | {1})"},
                                                       {Op::kXor, "({0} ^ {1})"},
                                                       {Op::kIf, "({1} if {0} else {2})"}};
  std::vector<std::string> texts;
  for (const Node& node : nodes) {
    std::array<std::string, 3> operands;
    for (std::size_t i = 0; i < operand_count(node.op); ++i) {
      operands[i] = std::move(texts.at(node.operands[i]));
      demand(!operands[i].empty(), "a node has one parent");
    }
    std::string name;
    for (const char letter : node.name) {
      if (letter == '-' || letter == ',' || letter == '=') name += '\\';
      name += letter == '/' ? '@' : letter;
    }
    const std::string number = std::isnan(node.number) ? "NaN" : fmt::format("{}", node.number);
    texts.push_back(fmt::format(fmt::runtime(forms.at(node.op)), operands[0], operands[1],
                                operands[2], name, number));
  }
  return texts.back();
}

double count_of(const Event& event, int round) {
  return static_cast<double>((event.config[0] + round) % 7);
}

template <typename Count>
double value_of(const Formula& formula, const Count& count) {
  std::vector<double> counts;
  for (const Event& event : formula.inputs()) counts.push_back(count(event));
  return formula.evaluate(counts, 1);
}

// Without the compiler's folding and sharing. Nothing if a leaf is no number and no raw code.
std::optional<double> plain_value(const std::vector<Node>& nodes) {
  std::vector<double> values;
  for (const Node& node : nodes) {
    const auto code = node.op == Op::kName ? raw_code(node.name) : std::nullopt;
    if (code || node.op == Op::kNumber) {
      values.push_back(code ? count_of({.config = {*code}}, 0) : node.number);
    } else if (operand_count(node.op) == 0) {
      return std::nullopt;
    } else {
      const auto [a, b, c] = node.operands;
      values.push_back(calculate(node.op, values[a], values[b], values[c]));
    }
  }
  return values.back();
}

void check_formula(const Formula& formula, const Expression& expression) {
  const auto first = [](const Event& event) { return count_of(event, 0); };
  const double value = value_of(formula, first);
  demand(!std::isinf(value), "a result is finite or NaN");
  if (const auto plain = plain_value(expression.nodes())) {
    demand(std::isfinite(*plain) ? value == *plain : std::isnan(value),
           "compiling keeps the value");
  }
  std::vector<Event> reversed(formula.inputs().rbegin(), formula.inputs().rend());
  const double again = value_of(formula.over(reversed), first);
  demand(again == value || (std::isnan(again) && std::isnan(value)),
         "the order of the inputs does not matter");
  for (const auto& ratio : formula.ratios()) {
    for (const Event& event : ratio) {
      demand(std::count(reversed.begin(), reversed.end(), event) == 1, "an event is one input");
    }
  }
  if (!formula.is_linear()) return;
  const double at_rest = value_of(formula, [](const Event&) { return 0.0; });
  demand(at_rest == 0 || std::isnan(at_rest), "a weighted sum of no counts is 0");
}

}  // namespace

void try_input(std::string_view input) {
  std::optional<Expression> expression;
  if (!accepts([&] { expression.emplace(input, "input"); })) return;
  const auto& nodes = expression->nodes();
  for (const Node& node : nodes) demand(node.offset < input.size(), "a node is within the text");

  // Parentheses can take a large one over a limit.
  if (nodes.size() < Expression::kMaxDepth / 2 && input.size() < Expression::kMaxLength / 2) {
    const std::string text = spelt_out(nodes);
    demand(spelt_out(Expression(text, text).nodes()) == text, "parentheses change nothing", text);
  }

  static const TypicalCore core;
  Formula formula;
  if (accepts([&] { formula = core.compiler().metric("m", {*expression}, core.scope).formula; })) {
    check_formula(formula, *expression);
  }
}

}  // namespace topdown::fuzz
