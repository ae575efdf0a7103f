#include "catalog/formula.h"

#include <algorithm>
#include <set>

#include "base/error.h"

namespace topdown {
namespace {

enum class Shape : std::uint8_t { kConstant, kLinear, kOther };

Shape shape_of(Op op, Shape a, Shape b) {
  const bool scaled = a == Shape::kLinear && b == Shape::kConstant;
  switch (op) {
    case Op::kNegate:
      return a;
    case Op::kAdd:
    case Op::kSubtract:
      return a == b ? a : Shape::kOther;
    case Op::kMultiply:
      return scaled || (a == Shape::kConstant && b == Shape::kLinear) ? Shape::kLinear
                                                                      : Shape::kOther;
    case Op::kDivide:
    case Op::kRatioOrZero:
      return scaled ? Shape::kLinear : Shape::kOther;
    default:
      return Shape::kOther;
  }
}

}  // namespace

Formula::Formula() : Formula(Program{{}, {Step{.number = kNotANumber}}}) {}

Formula::Formula(Program program) : program_(std::make_shared<const Program>(std::move(program))) {}

const std::vector<Event>& Formula::inputs() const {
  return program_->inputs;
}

double Formula::evaluate(std::span<const double> counts, double seconds) const {
  std::array<double, kMaxSteps> values;
  values[0] = 0;  // operands that an operation does not have point here
  std::size_t done = 0;
  for (const Step& step : program_->steps) {
    const auto [a, b, c] = step.operands;
    switch (step.op) {
      case Op::kNumber:
        values[done++] = step.number;
        break;
      case Op::kInput:
        values[done++] = counts[a];
        break;
      case Op::kSeconds:
        values[done++] = seconds;
        break;
      default:
        values[done++] = calculate(step.op, values[a], values[b], values[c]);
    }
  }
  const double result = values[done - 1];
  return std::isfinite(result) ? result : kNotANumber;
}

Formula Formula::over(const std::vector<Event>& events) const {
  Program program{events, program_->steps};
  for (Step& step : program.steps) {
    if (step.op != Op::kInput) continue;
    const Event& input = inputs()[step.operands[0]];
    const auto found = std::find(events.begin(), events.end(), input);
    if (found == events.end()) throw Error("a formula's input is not counted: " + input.name);
    step.operands[0] = found - events.begin();
  }
  return Formula(std::move(program));
}

std::vector<std::vector<Event>> Formula::ratios() const {
  std::vector<std::set<std::uint32_t>> reads;  // the inputs behind each step
  std::set<std::set<std::uint32_t>> seen;
  std::vector<std::vector<Event>> ratios;
  for (const Step& step : program_->steps) {
    std::set<std::uint32_t> all;
    if (step.op == Op::kInput) all.insert(step.operands[0]);
    for (std::size_t i = 0; i < operand_count(step.op); ++i) {
      all.insert(reads[step.operands[i]].begin(), reads[step.operands[i]].end());
    }
    const bool divides = step.op == Op::kDivide || step.op == Op::kRatioOrZero;
    if (divides && !reads[step.operands[0]].empty() && !reads[step.operands[1]].empty() &&
        seen.insert(all).second) {
      auto& events = ratios.emplace_back();
      for (const auto input : all) events.push_back(inputs()[input]);
    }
    reads.push_back(std::move(all));
  }
  return ratios;
}

bool Formula::is_linear() const {
  std::vector<Shape> shapes;
  for (const Step& step : program_->steps) {
    if (step.op == Op::kNumber) {
      shapes.push_back(Shape::kConstant);
    } else if (operand_count(step.op) == 0) {
      shapes.push_back(step.op == Op::kInput ? Shape::kLinear : Shape::kOther);
    } else {
      shapes.push_back(shape_of(step.op, shapes[step.operands[0]], shapes[step.operands[1]]));
    }
  }
  return shapes.back() == Shape::kLinear;
}

}  // namespace topdown
