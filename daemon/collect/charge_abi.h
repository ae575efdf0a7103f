// What the BPF program and its loader agree on. This header is both C and C++.
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>

enum {
  kChargeMostEvents = 128,
  kChargeAncestors = 12,
};

// Keys that no cgroup has.
static const __u64 kChargeIdle = 0;
static const __u64 kChargeOverflow = ~0ULL;  // work that found the map full

struct charge_key {
  __u64 cgroup;
  __u64 cpu;
};

// In a map, one bpf_perf_event_value of gains for each event follows.
struct charge_head {
  __u64 cpu_ns;
  __u64 switches;
  __u64 ancestors[kChargeAncestors];  // nearest first, then 0
};

// The arguments of the flush.
struct flush_request {
  __u64 side;    // the map to fill from now on
  __u64 events;  // how many to read from now on; a change also sets their baseline
};
