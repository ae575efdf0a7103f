#include "collect/charge_map.h"

#include <bpf/bpf.h>

#include <algorithm>

#include "base/error.h"

namespace topdown {
namespace {

// Small enough to be still in the cache when it is visited.
constexpr std::size_t kBatch = 128;

}  // namespace

void ChargeShape::fit(const Layout& layout) {
  static_assert(kMostGroups <= kChargeMostGroups && kMostCounters <= kChargeMostFollowers);
  groups = std::max(groups, layout.groups.size());
  followers = std::max(followers, layout.counters.size() - layout.groups.size());
}

std::size_t ChargeShape::value_bytes() const {
  return sizeof(charge_head) + words() * sizeof(__u64);
}

std::size_t ChargeShape::meter_bytes() const {
  return sizeof(meter_head) + words() * sizeof(__u64);
}

std::size_t ChargeShape::entries() const {
  // The first three are for the default limit on cgroups, and grow with it.
  constexpr std::size_t kCgroups = 2000;
  constexpr std::size_t kPerCpu = 4096;
  constexpr std::size_t kUsualBytes = 20'000'000;
  // A reload holds four maps, and the chart allows 512 MiB.
  constexpr std::size_t kMostBytes = 80'000'000;
  constexpr std::size_t kKernelBytesPerEntry = 96;
  const std::size_t entry_bytes = value_bytes() + kKernelBytesPerEntry;
  const std::size_t usual = std::min(possible_cpus * kPerCpu, kUsualBytes / entry_bytes);
  return std::min(usual * std::max(cgroup_limit, kCgroups) / kCgroups, kMostBytes / entry_bytes);
}

ChargeReader::ChargeReader(const ChargeShape& shape)
    : gains_(shape.words()), keys_(kBatch), values_(kBatch * shape.value_bytes() / sizeof(__u64)) {}

void ChargeReader::drain(int map_fd, const ChargeVisitor& visit) {
  const std::size_t words = values_.size() / kBatch;
  __u32 position = 0;
  for (__u32* from = nullptr;; from = &position) {
    __u32 count = kBatch;
    const int result = bpf_map_lookup_and_delete_batch(map_fd, from, &position, keys_.data(),
                                                       values_.data(), &count, nullptr);
    if (result < 0 && result != -ENOENT)
      throw Error::from_errno(-result, "cannot read the BPF map");
    for (std::size_t i = 0; i < count; ++i) {
      const auto* const head = reinterpret_cast<const charge_head*>(&values_[i * words]);
      visit({keys_[i], *head, {reinterpret_cast<const __u64*>(head + 1), gains_}});
    }
    if (result == -ENOENT) return;
  }
}

}  // namespace topdown
