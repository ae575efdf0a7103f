// Charges each CPU's counters to the cgroup that ran there.

#include "collect/task.bpf.h"

// The helper that reads counters is only for programs under a GPL-compatible licence.
char LICENSE[] SEC("license") = "Dual MIT/GPL";

// The loader cuts the maps' values down to the words of `shape`.
struct charge {
  struct charge_head head;
  __u64 gains[kChargeMostWords];
};
struct meter {
  struct meter_head head;
  __u64 gains[kChargeMostWords];
};

// Skipped stretches of one cgroup, which the flush adds to its entry.
struct tab {
  __u64 cgroup;
  __u64 cpu_ns;
  __u64 stretches;
};

enum { kMeanBits = 5, kTabBits = 6 };

// Any switch ends an older stretch. That bounds what a moved task takes along of others' work.
static const __u64 kLongestSharedNs = 10ULL * 1000 * 1000;
static const __u64 kTabsPauseNs = 1000ULL * 1000 * 1000;

// A stretch is the time since this CPU was last charged; a slice, since its last switch.
struct cpu_state {
  __u64 owner;  // the cgroup that began the stretch
  __u64 stretch_start;
  __u64 slice_start;
  __u64 switches;
  __u32 weight;  // of the stretch; 0 if it is not counted
  __u32 until_timed;
  __u32 started;
  volatile __u32 is_entered;
  __u32 side;
  __u32 is_open;
  int task;  // that began the slice
  __u64 groups;
  __u64 followers;
  __u64 page_faults;
  __u64 task_faults;  // of the task that began the stretch
  __u64 no_tabs_until;
  // Running means of the time to read all counters and of the rest of the hook, << kMeanBits.
  __u64 mean_read;
  __u64 mean_fixed;
  struct meter_head cost;
  struct pacer pacer;
  struct tab tabs[1 << kTabBits];
  __u64 previous[kChargeMostWords];
};

static const __u64 kFirstErrno = -4095;

// Of the CPUs that have the most.
const volatile struct {
  __u32 groups;
  __u32 followers;
} shape = {0, 0};

// For each CPU, page faults, then the leaders and then the followers.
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

// By CPU.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(struct meter));
} meters SEC(".maps");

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

static __always_inline void* only_value_of(void* array) {
  const __u32 first = 0;
  return bpf_map_lookup_elem(array, &first);
}

static __always_inline struct meter* this_cpu_meter(void) {
  const __u32 cpu = bpf_get_smp_processor_id();
  return bpf_map_lookup_elem(&meters, &cpu);
}

static __always_inline struct charge* entry_in(void* side, __u64 cgroup, __u32 kind) {
  const struct charge_key key = {cgroup, bpf_get_smp_processor_id(), kind};
  struct charge* const entry = bpf_map_lookup_elem(side, &key);
  if (entry) return entry;
  const void* const zeros = only_value_of(&blank);
  if (!zeros || bpf_map_update_elem(side, &key, zeros, BPF_NOEXIST)) return 0;
  return bpf_map_lookup_elem(side, &key);
}

static __always_inline struct charge* entry_for(const struct cpu_state* state, __u64 cgroup,
                                                __u32 kind) {
  return state->side ? entry_in(&side1, cgroup, kind) : entry_in(&side0, cgroup, kind);
}

static __always_inline __u64 first_event(void) {
  return (__u64)bpf_get_smp_processor_id() * (1 + shape.groups + shape.followers);
}

static __always_inline void advance(struct cpu_state* state, __u32 word, __u64 now, __u64* gains,
                                    __u64 weight) {
  if (gains) gains[word] += (now - state->previous[word]) * weight;
  state->previous[word] = now;
}

// Faults come in bursts that no sample would get right, and their count is only a word in memory.
static __always_inline __u64 take_page_faults(struct cpu_state* state) {
  const __s64 now = (__s64)bpf_perf_event_read(&events, first_event());
  if (now < 0) return 0;
  const __u64 gain = now - state->page_faults;
  state->page_faults = now;
  return gain;
}

// Moves the baseline of every counter, and adds its gain times `weight` to `gains`, if given. What
// a failed read gives must not become the baseline.
static __always_inline void read_counters(struct cpu_state* state, __u64* gains, __u64 weight) {
  const __u64 leaders = first_event() + 1;
  for (__u32 i = 0; i < shape.groups && i < kChargeMostGroups && i < state->groups; ++i) {
    struct bpf_perf_event_value now;
    if (bpf_perf_event_read_value(&events, leaders + i, &now, sizeof now)) continue;
    advance(state, kChargeLeaderWords * i, now.counter, gains, weight);
    advance(state, kChargeLeaderWords * i + 1, now.enabled, gains, weight);
    advance(state, kChargeLeaderWords * i + 2, now.running, gains, weight);
  }
  for (__u32 i = 0; i < shape.followers && i < kChargeMostFollowers && i < state->followers; ++i) {
    const __u64 now = bpf_perf_event_read(&events, leaders + shape.groups + i);
    if (now < kFirstErrno)
      advance(state, kChargeLeaderWords * shape.groups + i, now, gains, weight);
  }
  state->cost.read_ns += state->mean_read >> kMeanBits;
  pacer_note_read(&state->pacer, state->mean_read >> kMeanBits);
}

static __always_inline struct tab* tab_for(struct cpu_state* state, __u64 cgroup) {
  return &state->tabs[(cgroup * 0x9e3779b97f4a7c15ULL) >> (64 - kTabBits)];
}

// The usual end of a stretch in a storm, without a call: it was short and skipped, and its one task
// has had no page fault.
static __always_inline int put_on_tab(struct cpu_state* state, struct task_struct* task,
                                      __u64 now) {
  struct tab* const tab = tab_for(state, state->owner);
  if (state->weight != 0 || state->owner == kChargeIdle || state->switches != 1 ||
      tab->cgroup != state->owner || now - state->stretch_start > kPacerWindowNs ||
      faults_of(task) != state->task_faults || now < state->no_tabs_until) {
    return 0;
  }
  tab->cpu_ns += now - state->stretch_start;
  ++tab->stretches;
  return 1;
}

static __always_inline void settle_tabs(struct cpu_state* state) {
  for (int i = 0; i < 1 << kTabBits; ++i) {
    struct tab* const tab = &state->tabs[i];
    struct charge* const entry =
        tab->cgroup == kChargeIdle ? 0 : entry_for(state, tab->cgroup, kPacerShort);
    if (entry) {
      entry->head.cpu_ns += tab->cpu_ns;
      entry->head.skipped_ns += tab->cpu_ns;
      entry->head.switches += tab->stretches;
    }
    state->cost.fixed_ns += (tab->stretches * state->mean_fixed) >> kMeanBits;
    *tab = (struct tab){0};
  }
}

// Faults that a task does not count itself would pass a tab by, and go to the next cgroup.
static __always_inline void charge_page_faults(struct cpu_state* state, struct charge* entry,
                                               struct task_struct* task, __u64 now) {
  const __u64 faults = take_page_faults(state);
  entry->head.page_faults += faults;
  const int ran_alone = state->slice_start == state->stretch_start && task->pid == state->task;
  if (ran_alone && faults > faults_of(task) - state->task_faults) {
    state->no_tabs_until = now + kTabsPauseNs;
  }
}

// Charges all but the counters. Returns the entry that is owed those, if the stretch was counted.
static __always_inline struct charge* end_stretch(struct cpu_state* state, struct task_struct* task,
                                                  __u64 now) {
  // If the task has been moved, the stretch is of two cgroups. It goes to the old one when the
  // slices before this task's, which were surely the old one's, are the longer part. If the kernel
  // has left a switch untraced, nothing is sure.
  const __u64 own = key_of(task);
  const int mostly_earlier = task->pid == state->task &&
                             state->slice_start - state->stretch_start > now - state->slice_start;
  const __u64 cgroup = mostly_earlier ? state->owner : own;
  state->cost.fixed_ns += (state->switches * state->mean_fixed) >> kMeanBits;
  if (cgroup == kChargeIdle) return 0;  // which has no page faults either

  const __u64 length = now - state->stretch_start;
  const __u32 kind = pacer_end_stretch(&state->pacer, cgroup, length);
  struct charge* entry = entry_for(state, cgroup, kind);
  if (!entry) {
    entry = entry_for(state, kChargeOverflow, kPacerCalm);
    if (!entry) return 0;
  } else {
    if (cgroup == own && !entry->head.ancestors[0]) record_ancestors(&entry->head, task);
    struct tab* const tab = tab_for(state, cgroup);
    if (state->weight == 0 && kind == kPacerShort && tab->cgroup == kChargeIdle)
      tab->cgroup = cgroup;
  }
  entry->head.cpu_ns += length;
  entry->head.switches += state->switches;
  if (state->is_open) charge_page_faults(state, entry, task, now);

  if (state->weight == 0) {
    entry->head.skipped_ns += length;
    return 0;
  }
  entry->head.read_ns += state->mean_read >> kMeanBits;
  entry->head.weighted_ns += length * state->weight;
  entry->head.weighted_read_ns += (state->mean_read >> kMeanBits) * state->weight;
  return entry;
}

static __always_inline void begin_slice(struct cpu_state* state, struct task_struct* task,
                                        __u64 now) {
  state->task = task->pid;
  state->slice_start = now;
}

static __always_inline void begin_stretch(struct cpu_state* state, struct task_struct* task,
                                          __u64 owner, __u64 now) {
  state->owner = owner;
  state->stretch_start = now;
  begin_slice(state, task, now);
  state->switches = 0;
  state->weight = owner == kChargeIdle ? 0 : pacer_choose(&state->pacer, owner, now);
  state->task_faults = faults_of(task);
}

// One read ends a counted stretch and begins the next. Returns whether any was needed.
static __always_inline int read_between(struct cpu_state* state, struct charge* ended,
                                        __u64 ended_weight) {
  if (state->groups == 0 || (!ended && state->weight == 0)) return 0;
  read_counters(state, ended ? ended->gains : 0, ended_weight);
  return 1;
}

// Counted stretches hold the hook's own reading and skipped ones do not, so scaling must know what
// a read adds to each counter. Two reads in a row show it.
static __always_inline void count_own_read(struct cpu_state* state) {
  struct meter* const meter = this_cpu_meter();
  if (meter) read_counters(state, meter->gains, 1);
}

// A hypervisor can stop the CPU anywhere, so one sample may be only a few times the mean.
static __always_inline void add_to_mean(__u64* mean, __u64 sample) {
  const __u64 usual = *mean >> kMeanBits;
  const __u64 most = 4 * usual + 2000;
  *mean += (sample < most ? sample : most) - usual;
}

// The tracepoint's arguments are (preempt, prev, next).
SEC("tp_btf/sched_switch")
int topdown_switch(struct task_struct** arguments) {
  struct task_struct* const outgoing = arguments[1];
  struct task_struct* const incoming = arguments[2];
  struct cpu_state* const state = only_value_of(&states);
  if (!state || !state->started || state->is_entered) return 0;
  // The clock costs as much as the hook, which therefore times only about one switch in 16.
  const __u64 entered = state->until_timed-- == 0 ? bpf_ktime_get_ns() : 0;

  ++state->switches;
  const __u64 now = task_clock(outgoing);
  const __u64 next = key_of(incoming);
  const __u64 own = key_of(outgoing);
  const int ends =
      next != state->owner || next != own || now - state->stretch_start > kLongestSharedNs;
  const __u64 ended_weight = state->weight;
  struct charge* ended = 0;
  if (ends) {
    if (own != state->owner || !put_on_tab(state, outgoing, now)) {
      ended = end_stretch(state, outgoing, now);
    }
    begin_stretch(state, incoming, next, now);
  } else {
    begin_slice(state, incoming, now);
  }

  const __u64 charged = entered ? bpf_ktime_get_ns() : 0;
  const int has_read = ends && read_between(state, ended, ended_weight);
  if (!entered) return 0;
  if (has_read) add_to_mean(&state->mean_read, bpf_ktime_get_ns() - charged);
  add_to_mean(&state->mean_fixed, charged - entered);
  state->until_timed = pacer_random(&state->pacer) & 31;
  if (has_read && state->weight > 1 && state->until_timed < 4) count_own_read(state);
  return 0;
}

// The hook runs with interrupts off, but the next two programs can interrupt each other.
static __always_inline int enter(struct cpu_state* state) {
  if (state->is_entered) return 0;
  state->is_entered = 1;
  asm volatile("" ::: "memory");
  return 1;
}

static __always_inline void leave(struct cpu_state* state) {
  asm volatile("" ::: "memory");
  state->is_entered = 0;
}

// Above all after the scheduler's tick. A task that has run on since a storm gets counted.
SEC("tp_btf/hrtimer_expire_exit")
int topdown_timer(void* arguments __attribute__((unused))) {
  struct cpu_state* const state = only_value_of(&states);
  if (!state || state->weight == 1 || state->owner == kChargeIdle || !enter(state)) return 0;
  struct task_struct* const task = bpf_get_current_task_btf();
  const __u64 now = task_clock(task);
  const __u32 ended_weight = state->weight;
  if (pacer_is_overdue(ended_weight, now - state->stretch_start)) {
    struct charge* const ended = end_stretch(state, task, now);
    begin_stretch(state, task, key_of(task), now);
    read_between(state, ended, ended_weight);
  }
  leave(state);
  return 0;
}

static __always_inline __u64 events_clock(void) {
  struct bpf_perf_event_value now;
  return bpf_perf_event_read_value(&events, first_event(), &now, sizeof now) ? 0 : now.enabled;
}

// Run on each CPU before a map is read, or a task that never switches would never be charged.
// Returns 1 if it must be run again.
SEC("raw_tp")
int topdown_flush(struct flush_request* request) {
  struct task_struct* const task = bpf_get_current_task_btf();
  struct cpu_state* const state = only_value_of(&states);
  struct meter* const meter = this_cpu_meter();
  if (!state || !meter) return 0;
  if (!enter(state)) return 1;
  const __u64 clock_before = events_clock();
  const __u64 now = task_clock(task);
  const __u64 ended_weight = state->weight;
  struct charge* const ended = state->started ? end_stretch(state, task, now) : 0;

  state->pacer.limits.rate = request->limits.rate;
  state->pacer.limits.most_one_in = request->limits.most_one_in;
  state->pacer.random ^= bpf_get_prandom_u32();
  pacer_begin_interval(&state->pacer);
  begin_stretch(state, task, key_of(task), now);
  read_between(state, ended, ended_weight);

  settle_tabs(state);
  state->started = 1;
  state->side = request->side;
  if (state->is_open != request->is_open) {
    state->is_open = request->is_open;
    state->groups = request->groups;
    state->followers = request->followers;
    take_page_faults(state);
    read_counters(state, 0, 0);
  }
  if (events_clock() > clock_before) ++state->cost.live_flushes;
  meter->head = state->cost;
  // Made while the map has room, so that a full one loses nothing.
  entry_for(state, kChargeOverflow, kPacerCalm);
  leave(state);
  return 0;
}
