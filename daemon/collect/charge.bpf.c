// Charges each CPU's counters to the cgroup that ran there. One CPU's hook and flush never
// overlap: the hook runs with interrupts off, and the flush in an interrupt or without preemption.

#include "collect/charge_abi.h"

#include <bpf/bpf_helpers.h>

// The helper that reads counters is only for programs under a GPL-compatible licence.
char LICENSE[] SEC("license") = "Dual MIT/GPL";

// Only the fields in use; the loader finds their offsets in the running kernel's BTF.
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct kernfs_node {
  __u64 id;
};
struct cgroup_subsys_state {
  struct cgroup* cgroup;
  struct cgroup_subsys_state* parent;
};
struct cgroup {
  struct cgroup_subsys_state self;
  struct kernfs_node* kn;
};
struct css_set {
  struct cgroup* dfl_cgrp;
};
struct rq {
  __u64 clock_task;
};
struct cfs_rq {
  struct rq* rq;
};
struct sched_entity {
  struct cfs_rq* cfs_rq;
};
struct task_struct {
  int pid;
  struct sched_entity se;
  struct css_set* cgroups;
};
#pragma clang attribute pop

// The loader cuts the maps' values down to events_per_cpu gains.
struct charge {
  struct charge_head head;
  struct bpf_perf_event_value gains[kChargeMostEvents];
};

// A stretch is the time since this CPU was last charged; a slice, since its last switch.
struct cpu_state {
  __u64 owner;  // the cgroup that began the stretch
  __u64 stretch_start;
  __u64 slice_start;
  __u64 switches;
  __u32 started;
  __u32 side;
  __u64 events;
  struct bpf_perf_event_value previous[kChargeMostEvents];
};

const volatile __u32 events_per_cpu = 0;

struct {
  __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(int));
} events SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct cpu_state);
} states SEC(".maps");

// A new entry starts as a copy of this, since the stack is too small for one.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(struct charge));
} blank SEC(".maps");

// The hook fills one side while user space empties the other.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(key_size, sizeof(struct charge_key));
  __uint(value_size, sizeof(struct charge));
} side0 SEC(".maps"), side1 SEC(".maps");

static __always_inline __u64 key_of(struct task_struct* task) {
  return task->pid == 0 ? kChargeIdle : task->cgroups->dfl_cgrp->kn->id;
}

// The clock behind cpu.stat, which leaves out the time that a hypervisor steals.
static __always_inline __u64 task_clock(struct task_struct* task) {
  return task->se.cfs_rq->rq->clock_task;
}

static __always_inline struct cpu_state* this_cpu_state(void) {
  const __u32 first = 0;
  return bpf_map_lookup_elem(&states, &first);
}

static __always_inline struct charge* entry_in(void* side, __u64 cgroup) {
  const struct charge_key key = {cgroup, bpf_get_smp_processor_id()};
  struct charge* const entry = bpf_map_lookup_elem(side, &key);
  if (entry) return entry;
  const __u32 first = 0;
  const void* const zeros = bpf_map_lookup_elem(&blank, &first);
  if (!zeros || bpf_map_update_elem(side, &key, zeros, BPF_NOEXIST)) return 0;
  return bpf_map_lookup_elem(side, &key);
}

static __always_inline struct charge* entry_for(const struct cpu_state* state, __u64 cgroup) {
  return state->side ? entry_in(&side1, cgroup) : entry_in(&side0, cgroup);
}

// The cgroup may be gone before user space has seen it.
static __always_inline void record_ancestors(struct charge* entry, struct task_struct* task) {
  struct cgroup_subsys_state* above = task->cgroups->dfl_cgrp->self.parent;
  for (int i = 0; i < kChargeAncestors && above; ++i) {
    entry->head.ancestors[i] = above->cgroup->kn->id;
    above = above->parent;
  }
}

// Moves the baseline of every event, and adds the gains to `entry` if there is one.
static __always_inline void read_events(struct cpu_state* state, struct charge* entry) {
  const __u64 first = (__u64)bpf_get_smp_processor_id() * events_per_cpu;
  for (__u32 i = 0; i < events_per_cpu && i < kChargeMostEvents && i < state->events; ++i) {
    struct bpf_perf_event_value now;
    // A failed read gives zeros, which must not become the baseline.
    if (bpf_perf_event_read_value(&events, first + i, &now, sizeof now)) continue;
    if (entry) {
      entry->gains[i].counter += now.counter - state->previous[i].counter;
      entry->gains[i].enabled += now.enabled - state->previous[i].enabled;
      entry->gains[i].running += now.running - state->previous[i].running;
    }
    state->previous[i] = now;
  }
}

static __always_inline void end_stretch(struct cpu_state* state, struct task_struct* task,
                                        __u64 now) {
  // If the task has been moved, the stretch is of two cgroups. It goes to the old one when the
  // slices before this task's, which were surely the old one's, are the longer part.
  const __u64 own = key_of(task);
  const int mostly_earlier = state->slice_start - state->stretch_start > now - state->slice_start;
  const __u64 cgroup = mostly_earlier ? state->owner : own;

  struct charge* entry = 0;
  if (cgroup != kChargeIdle) {
    entry = entry_for(state, cgroup);
    if (!entry) {
      entry = entry_for(state, kChargeOverflow);
    } else if (cgroup == own && !entry->head.ancestors[0]) {
      record_ancestors(entry, task);
    }
  }
  if (entry) {
    entry->head.cpu_ns += now - state->stretch_start;
    entry->head.switches += state->switches;
  }
  read_events(state, entry);
}

static __always_inline void begin_stretch(struct cpu_state* state, __u64 owner, __u64 now) {
  state->owner = owner;
  state->stretch_start = now;
  state->slice_start = now;
  state->switches = 0;
}

// The tracepoint's arguments are (preempt, prev, next).
SEC("tp_btf/sched_switch")
int topdown_switch(struct task_struct** arguments) {
  struct task_struct* const outgoing = arguments[1];
  struct task_struct* const incoming = arguments[2];
  struct cpu_state* const state = this_cpu_state();
  if (!state || !state->started) return 0;
  ++state->switches;
  const __u64 now = task_clock(outgoing);
  const __u64 next = key_of(incoming);
  if (next == state->owner && next == key_of(outgoing)) {
    state->slice_start = now;
    return 0;
  }
  end_stretch(state, outgoing, now);
  begin_stretch(state, next, now);
  return 0;
}

// Run on each CPU before a map is read, or a task that never switches would never be charged.
SEC("raw_tp")
int topdown_flush(struct flush_request* request) {
  struct task_struct* const task = bpf_get_current_task_btf();
  struct cpu_state* const state = this_cpu_state();
  if (!state) return 0;
  const __u64 now = task_clock(task);
  if (state->started) end_stretch(state, task, now);
  begin_stretch(state, key_of(task), now);
  state->started = 1;
  state->side = request->side;
  if (state->events != request->events) {
    state->events = request->events;
    read_events(state, 0);
  }
  // Made while the map has room, so that a full one loses nothing.
  entry_for(state, kChargeOverflow);
  return 0;
}
