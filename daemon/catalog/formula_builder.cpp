#include "catalog/formula_builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/error.h"

namespace topdown {
namespace {

std::uint32_t find_or_add(std::vector<Event>& events, const Event& event) {
  const auto index = std::find(events.begin(), events.end(), event) - events.begin();
  if (index == std::ssize(events)) events.push_back(event);
  return index;
}

}  // namespace

FormulaBuilder::Value FormulaBuilder::number(double value) {
  return add({.number = value});
}

FormulaBuilder::Value FormulaBuilder::seconds() {
  return add({.op = Op::kSeconds});
}

FormulaBuilder::Value FormulaBuilder::count(const Event& event,
                                            const std::optional<Event>& leader) {
  const Value index = std::find_if(inputs_.begin(), inputs_.end(),
                                   [&](const Input& input) { return input.event == event; }) -
                      inputs_.begin();
  if (index == inputs_.size()) inputs_.push_back({event, leader});
  return add({.op = Op::kInput, .operands = {index}});
}

FormulaBuilder::Value FormulaBuilder::operation(Op op, const std::array<Value, 3>& operands) {
  std::array<double, 3> values{};
  for (std::size_t i = 0; i < operand_count(op); ++i) {
    const auto value = constant(operands[i]);
    if (!value) return add({.op = op, .operands = operands});
    values[i] = *value;
  }
  return number(calculate(op, values[0], values[1], values[2]));
}

std::optional<double> FormulaBuilder::constant(Value value) const {
  if (steps_[value].op != Op::kNumber) return std::nullopt;
  return steps_[value].number;
}

Formula FormulaBuilder::finish(Value result) const {
  if (size() > Formula::kMaxSteps) {
    throw Error(fmt::format("a formula has more than {} steps", Formula::kMaxSteps));
  }
  std::vector<bool> needed(result + 1);
  needed[result] = true;
  for (Value value = result + 1; value-- > 0;) {
    if (!needed[value]) continue;
    const auto& step = steps_[value];
    for (std::size_t i = 0; i < operand_count(step.op); ++i) needed[step.operands[i]] = true;
  }
  Formula::Program program;
  std::vector<Value> moved(result + 1);
  for (Value value = 0; value <= result; ++value) {
    if (!needed[value]) continue;
    auto step = steps_[value];
    if (step.op == Op::kInput) {
      const Input& input = inputs_[step.operands[0]];
      if (input.leader) find_or_add(program.inputs, *input.leader);
      step.operands[0] = find_or_add(program.inputs, input.event);
    }
    for (std::size_t i = 0; i < operand_count(step.op); ++i) {
      step.operands[i] = moved[step.operands[i]];
    }
    moved[value] = program.steps.size();
    program.steps.push_back(step);
  }
  return Formula(std::move(program));
}

FormulaBuilder::Value FormulaBuilder::add(const Formula::Step& step) {
  const auto [known, is_new] = known_.try_emplace(
      {step.op, step.operands, std::bit_cast<std::uint64_t>(step.number)}, steps_.size());
  if (is_new) steps_.push_back(step);
  return known->second;
}

}  // namespace topdown
