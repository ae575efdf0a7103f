#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "catalog/operation.h"

namespace topdown {

// perf's MetricExpr, parsed. Its names mean nothing until it is compiled for a PMU.
class Expression {
 public:
  static constexpr std::size_t kMaxLength = 8192;
  static constexpr std::size_t kMaxDepth = 128;

  struct Node {
    Op op = Op::kNumber;
    std::array<std::size_t, 3> operands{};  // earlier nodes
    double number = 0;
    std::string name;  // without escapes, and with "/" for "@"
    std::size_t offset = 0;
  };

  // `origin` starts every message, such as "cache.json: metric l2_misses". Throws Error.
  Expression(std::string_view text, std::string origin);

  // The root is the last.
  const std::vector<Node>& nodes() const { return nodes_; }

  Error error_at(std::size_t offset, std::string_view problem) const;

 private:
  std::string origin_;
  std::vector<Node> nodes_;
};

}  // namespace topdown
