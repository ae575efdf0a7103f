#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "catalog/formula.h"

namespace topdown {

// Makes one Formula. Constants are folded and equal steps are shared, so a metric that is inlined
// many times is evaluated once.
class FormulaBuilder {
 public:
  using Value = std::uint32_t;

  Value number(double value);
  Value seconds();
  Value count(const Event& event, const std::optional<Event>& leader);
  Value operation(Op op, const std::array<Value, 3>& operands);

  std::optional<double> constant(Value value) const;
  std::size_t size() const { return steps_.size(); }

  // Leaves out the steps and events that `result` does not depend on.
  Formula finish(Value result) const;

 private:
  struct Input {
    Event event;
    std::optional<Event> leader;
  };

  Value add(const Formula::Step& step);

  std::vector<Input> inputs_;
  std::vector<Formula::Step> steps_;
  std::map<std::tuple<Op, std::array<Value, 3>, std::uint64_t>, Value> known_;
};

}  // namespace topdown
