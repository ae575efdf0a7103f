// One set of groups for each CPU, which a BPF program charges to cgroups at context switches.

#include <algorithm>
#include <array>
#include <optional>

#include "collect/charge_program.h"
#include "collect/cpu_collector.h"
#include "collect/engine.h"

namespace topdown {
namespace {

// The hook reads page faults, then the plan's counters. It counts switches itself.
constexpr std::size_t kFirstCounter = 1;
static_assert(kFirstCounter + kMostCounters <= kChargeMostEvents);

std::size_t events_per_cpu(const std::vector<Plan>& plans) {
  std::size_t most = 0;
  for (const Plan& plan : plans) most = std::max(most, plan.layout.counters.size());
  return kFirstCounter + most;
}

// A clock or a counter that stepped back has gained nothing.
double gain(__u64 difference) {
  return static_cast<double>(std::max<std::int64_t>(static_cast<std::int64_t>(difference), 0));
}

class BpfEngine final : public Engine {
 public:
  explicit BpfEngine(const EngineSetup& setup)
      : setup_(setup),
        cpus_(setup.possible_cpus),
        program_(setup.possible_cpus, events_per_cpu(*setup.plans)) {
    for (const Plan& plan : *setup_.plans) {
      for (const int cpu : plan.cpus) cpus_[cpu].plan = &plan;
    }
  }

  void begin(const std::vector<int>& online, const std::vector<Exported>& /*cgroups*/) override {
    open_missing(online);
    demand_some_cpu(online);
    program_.drain(online, [](const auto&...) {});
  }

  void collect(const std::vector<int>& online, const ReadingSink& sink) override {
    for (std::size_t cpu = 0; cpu < cpus_.size(); ++cpu) {
      auto& collector = cpus_[cpu].collector;
      if (!collector || collector->is_alive()) continue;
      program_.set_events(static_cast<int>(cpu), {});
      collector.reset();
    }
    overflowed_ = false;
    program_.drain(online, [&](const auto&... entry) { yield(sink, entry...); });
    if (overflowed_) report("the BPF map is full, so some cgroups' work is charged to /");
    open_missing(online);
  }

  bool counts_on(int cpu) const override { return cpus_[cpu].collector.has_value(); }

 private:
  struct Cpu {
    const Plan* plan = nullptr;
    std::optional<CpuCollector> collector;
  };

  void open_missing(const std::vector<int>& online) {
    for (const int number : online) {
      Cpu& cpu = cpus_[number];
      if (cpu.plan == nullptr || cpu.collector) continue;
      try {
        cpu.collector.emplace(*setup_.syscalls, *cpu.plan, Target::whole_cpu(number),
                              CpuCollector::Switches::kCountedElsewhere);
        std::vector<int> descriptors = {cpu.collector->descriptor_of(CpuCollector::kPageFaults)};
        for (std::size_t i = 0; i < cpu.plan->layout.counters.size(); ++i) {
          descriptors.push_back(cpu.collector->descriptor_of(CpuCollector::kFirstHardware + i));
        }
        if (!program_.set_events(number, descriptors)) cpu.collector.reset();
      } catch (const Error& error) {
        cpu.collector.reset();
        if (error.code() != ENODEV) report(error.what());
      }
    }
  }

  void yield(const ReadingSink& sink, const charge_key& key, const charge_head& head,
             std::span<const bpf_perf_event_value> gains) {
    const Cpu& cpu = cpus_[key.cpu];
    if (cpu.plan == nullptr) return;
    overflowed_ |= key.cgroup == kChargeOverflow && head.switches > 0;

    const Layout& layout = cpu.plan->layout;
    for (const Counters& group : layout.groups) {
      // The members are read one after another, so only the leader's times are the same for all.
      const auto& leader = gains[kFirstCounter + group[0]];
      const double enabled = gain(leader.enabled) * kSecondsPerNanosecond;
      const double running = std::min(gain(leader.running) * kSecondsPerNanosecond, enabled);
      for (const std::size_t counter : group) {
        counts_[counter] = {gain(gains[kFirstCounter + counter].counter), enabled, running};
      }
    }
    std::array<CgroupId, kChargeAncestors> ancestors;
    std::copy_n(head.ancestors, ancestors.size(), ancestors.begin());
    sink({.cgroup = key.cgroup,
          .ancestors = ancestors,
          .cpu = static_cast<int>(key.cpu),
          .cpu_seconds = gain(head.cpu_ns) * kSecondsPerNanosecond,
          .context_switches = gain(head.switches),
          .page_faults = gain(gains[0].counter),
          .counts = std::span(counts_).first(layout.counters.size()),
          .counters_were_down = !cpu.collector});
  }

  EngineSetup setup_;
  std::vector<Cpu> cpus_;
  ChargeProgram program_;
  std::array<Count, kMostCounters> counts_;
  bool overflowed_ = false;
};

}  // namespace

std::unique_ptr<Engine> make_bpf_engine(const EngineSetup& setup) {
  return std::make_unique<BpfEngine>(setup);
}

}  // namespace topdown
