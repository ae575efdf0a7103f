#include "collect/cpu_decoder.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace topdown {
namespace {

// The pacer settles a little above its rate as often as below.
constexpr double kAimOfBudget = 0.95;
// Nearer to 1, the error in timing a read would outweigh the work between reads.
constexpr double kMostReadingShare = 0.9;

// A clock or a counter that stepped back has gained nothing.
double gain(__u64 difference) {
  return static_cast<double>(std::max<std::int64_t>(static_cast<std::int64_t>(difference), 0));
}

// How the counted part of a charge stands to the whole.
struct Sample {
  double counted = 1;  // share of the CPU time
  double unweight = 1;
  double reading = 0;  // share of the CPU time
  double reading_if_all_counted = 0;

  explicit Sample(const charge_head& head) {
    const double counted_ns = gain(head.cpu_ns - head.skipped_ns);
    const double weighted_ns = gain(head.weighted_ns);
    if (head.skipped_ns > 0) counted = counted_ns / gain(head.cpu_ns);
    if (weighted_ns == 0) return;
    unweight = counted_ns / weighted_ns;
    reading = std::min(gain(head.read_ns) / gain(head.cpu_ns), kMostReadingShare);
    reading_if_all_counted = std::min(gain(head.weighted_read_ns) / weighted_ns, kMostReadingShare);
  }

  // The value that scales to the whole: the workload's rate over all the time that the hook left
  // it, and the hook's own rate over the rest.
  double value(double weighted, double running_ns, std::optional<double> own_rate) const {
    if (counted == 1 || !own_rate) return weighted * unweight;
    const double of_hook = *own_rate * running_ns;
    const double of_work =
        std::max(weighted - of_hook * reading_if_all_counted, 0.0) / (1 - reading_if_all_counted);
    return (of_work * (1 - reading) + of_hook * reading) * unweight;
  }
};

}  // namespace

CpuDecoder::CpuDecoder(const Layout& layout)
    : layout_(&layout), own_rates_(layout.counters.size()), times_(layout.groups.size()) {}

void CpuDecoder::begin_interval(const Meter& meter) {
  cost_before_ = std::exchange(cost_, meter.cost);
  for (std::size_t i = 0; i < own_rates_.size(); ++i) {
    const auto& own = meter.own_gains[i];
    if (gain(own.running) > 0) own_rates_[i] = gain(own.counter) / gain(own.running);
  }
  std::fill(times_.begin(), times_.end(), GroupTimes{});
  has_skipped_ = false;
}

Reading CpuDecoder::decode(const Charge& charge, Scratch& scratch) {
  const charge_head& head = charge.head;
  const Sample sample(head);
  const double cpu_seconds = gain(head.cpu_ns) * kSecondsPerNanosecond;
  has_skipped_ |= head.skipped_ns > 0;

  for (std::size_t i = 0; i < times_.size(); ++i) {
    const Counters& group = layout_->groups[i];
    // The members are read one after another, so only the leader's times are the same for all.
    const double enabled_ns = gain(charge.gains[group[0]].enabled);
    const double running_ns = std::min(gain(charge.gains[group[0]].running), enabled_ns);
    times_[i].enabled += enabled_ns;
    times_[i].running += running_ns;

    const double to_seconds = sample.unweight * kSecondsPerNanosecond;
    const double enabled =
        sample.counted > 0 ? enabled_ns * to_seconds / sample.counted : cpu_seconds;
    const double running = sample.counted > 0 ? running_ns * to_seconds : 0;
    for (const std::size_t counter : group) {
      scratch.counts[counter] = {
          sample.value(gain(charge.gains[counter].counter), running_ns, own_rates_[counter]),
          enabled, running};
    }
  }
  std::copy_n(head.ancestors, scratch.ancestors.size(), scratch.ancestors.begin());
  return {.cgroup = charge.key.cgroup,
          .ancestors = scratch.ancestors,
          .cpu = static_cast<int>(charge.key.cpu),
          .cpu_seconds = cpu_seconds,
          .context_switches = gain(head.switches),
          .page_faults = gain(head.page_faults),
          .counts = std::span(scratch.counts).first(own_rates_.size())};
}

Overhead CpuDecoder::overhead(double seconds) const {
  const double per_nanosecond = kSecondsPerNanosecond / seconds;
  return {gain(cost_.read_ns - cost_before_.read_ns) * per_nanosecond,
          gain(cost_.fixed_ns - cost_before_.fixed_ns) * per_nanosecond, has_skipped_ ? 1 : 0};
}

pacer_limits CpuDecoder::limits(std::optional<double> budget) const {
  // Multiplexing takes its part of the coverage first. A group that it starves is past helping.
  double least_coverage = 1;
  for (const GroupTimes& group : times_) {
    if (!Count{0, group.enabled, group.running}.can_be_scaled()) continue;
    least_coverage = std::min(least_coverage, group.running / group.enabled);
  }
  return {static_cast<__u64>(std::ldexp(budget.value_or(0) * kAimOfBudget, kPacerRateBits)),
          static_cast<__u64>(std::max(static_cast<int>(kPacerMostOneIn) * least_coverage, 1.0))};
}

}  // namespace topdown
