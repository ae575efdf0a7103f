// What the BPF program and its loader agree on. This header is both C and C++.
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>

#include "collect/pacer.h"

enum {
  kChargeMostCounters = 120,
  kChargeAncestors = 12,
};

// Keys that no cgroup has.
static const __u64 kChargeIdle = 0;
static const __u64 kChargeOverflow = ~0ULL;  // work that found the map full

struct charge_key {
  __u64 cgroup;
  __u64 cpu;
};

// In a map, one bpf_perf_event_value for each counter follows: the counted stretches' gains, each
// times its weight.
struct charge_head {
  __u64 cpu_ns;
  __u64 switches;
  __u64 page_faults;
  __u64 skipped_ns;   // the part of cpu_ns that was not counted
  __u64 read_ns;      // the part that the hook spent on reading
  __u64 weighted_ns;  // the counted part, weighted like the gains
  __u64 weighted_read_ns;
  __u64 ancestors[kChargeAncestors];  // nearest first, then 0
};

// What the hook has cost one CPU up to its last flush. In a map, one bpf_perf_event_value for each
// counter follows: what it gained over some of the hook's own reads.
struct meter_head {
  __u64 read_ns;
  __u64 fixed_ns;
  __u64 live_flushes;  // that saw the events' clock run, which hotplug stops for good
};

// The arguments of the flush.
struct flush_request {
  __u64 side;    // the map to fill from now on
  __u64 events;  // how many to read from now on, page faults first; a change sets their baseline
  struct pacer_limits limits;
};
