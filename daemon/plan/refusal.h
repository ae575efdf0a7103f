#pragma once

#include <string>

#include "base/contract.h"
#include "base/error.h"

namespace topdown {

// Why some events cannot be measured on a PMU. The planner catches it and tries the next best.
class Refusal : public Error {
 public:
  Refusal(Reason reason, const std::string& detail) : Error(detail), reason_(reason) {}

  Reason reason() const { return reason_; }

 private:
  Reason reason_;
};

}  // namespace topdown
