#include "collect/remainder.h"

#include <utility>

namespace topdown {

void Remainder::subtract(const Count& child) {
  children_.enabled += child.enabled;
  children_.unseen_seconds += child.enabled - child.running;
  if (child.can_be_scaled()) {
    children_.scaled += child.scaled();
  } else {
    children_.unscaled_seconds += child.enabled;
  }
}

Count Remainder::take(const Count& whole) {
  const Children children = std::exchange(children_, {});
  // Parent and children are read at different instants, so a part of one interval shows in the
  // next.
  const double enabled = time_debt_.settle(whole.enabled - children.enabled, whole.enabled);
  const bool is_exact = whole.running == whole.enabled && children.unseen_seconds == 0;
  if (enabled == 0) {
    // Without time of its own, a difference of estimates is noise, and one of exact counts is skew.
    if (is_exact) held_value_ += whole.value - children.scaled;
    return {};
  }
  if (whole.enabled == 0) return {};

  const double coverage =
      whole.running / whole.enabled * enabled / (enabled + children.unseen_seconds);
  if (coverage < kLeastCoverage) return {0, enabled, enabled * coverage};

  // Children without a usable count of their own are taken to have worked at the parent's rate.
  const double own = whole.scaled() * (1 - children.unscaled_seconds / whole.enabled) -
                     children.scaled + std::exchange(held_value_, 0);
  return {value_debt_.settle(own, whole.scaled()) * coverage, enabled, enabled * coverage};
}

}  // namespace topdown
