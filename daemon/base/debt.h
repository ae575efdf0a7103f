#pragma once

#include <algorithm>

namespace topdown {

// Turns signed gains into gains that a counter can take. A negative one is owed by later ones, so
// that noise neither lowers the counter nor drives it upward.
class Debt {
 public:
  // `whole` is the size of what the gain is a part of. The debt stops at the largest whole so far:
  // otherwise a month of slight bias would hide days of real work.
  double settle(double gain, double whole) {
    limit_ = std::max(limit_, whole);
    const double balance = gain - owed_;
    owed_ = std::clamp(-balance, 0.0, limit_);
    return std::max(balance, 0.0);
  }

 private:
  double owed_ = 0;
  double limit_ = 0;
};

}  // namespace topdown
