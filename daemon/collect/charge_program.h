#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "collect/charge_abi.h"

struct bpf_link;
struct bpf_object;

namespace topdown {

// The loaded and attached BPF program. Nothing is pinned, so it ends with the process.
class ChargeProgram {
 public:
  using Visitor = std::function<void(const charge_key&, const charge_head&,
                                     std::span<const bpf_perf_event_value>)>;

  // Throws Error, with the kernel's reason, if it is refused.
  ChargeProgram(int possible_cpus, std::size_t events_per_cpu);

  // Makes the hook on `cpu` read these events from now on; none lets go of the earlier ones.
  // Returns false if the CPU is offline.
  bool set_events(int cpu, std::span<const int> descriptors);

  // Visits what was charged up to now, and forgets it. Throws Error.
  void drain(const std::vector<int>& online, const Visitor& visit);

 private:
  bool flush(int cpu);

  std::size_t events_per_cpu_;
  std::unique_ptr<bpf_object, void (*)(bpf_object*)> object_;
  std::unique_ptr<bpf_link, int (*)(bpf_link*)> link_;
  int flush_fd_ = -1;
  int events_fd_ = -1;
  std::array<int, 2> side_fds_{};
  std::size_t side_ = 0;
  std::vector<std::size_t> event_counts_;  // by CPU
  std::vector<charge_key> keys_;
  std::vector<__u64> values_;
};

}  // namespace topdown
