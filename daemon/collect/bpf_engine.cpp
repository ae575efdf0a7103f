// One set of groups for each CPU, which a BPF program charges to cgroups at context switches.

#include <algorithm>
#include <chrono>
#include <optional>

#include "collect/charge_program.h"
#include "collect/cpu_collector.h"
#include "collect/cpu_decoder.h"
#include "collect/engine.h"

namespace topdown {
namespace {

ChargeShape shape_of(const EngineSetup& setup) {
  ChargeShape shape{setup.possible_cpus, setup.cgroup_limit};
  for (const Plan& plan : *setup.plans) shape.fit(plan.layout);
  return shape;
}

ChargeProgram::Descriptors descriptors_of(const CpuCollector& collector, const Layout& layout) {
  ChargeProgram::Descriptors descriptors{collector.descriptor_of(CpuCollector::kPageFaults)};
  for (const Counters& group : layout.groups) {
    for (const std::size_t counter : group) {
      (counter == group[0] ? descriptors.leaders : descriptors.followers)
          .push_back(collector.descriptor_of(CpuCollector::kFirstHardware + counter));
    }
  }
  return descriptors;
}

class BpfEngine final : public Engine {
 public:
  explicit BpfEngine(const EngineSetup& setup)
      : setup_(setup),
        cpus_(setup.possible_cpus),
        program_(shape_of(setup), setup.overhead_budget.has_value()) {
    for (const Plan& plan : *setup_.plans) {
      for (const int cpu : plan.cpus) {
        cpus_[cpu].plan = &plan;
        cpus_[cpu].decoder.emplace(plan.layout, program_.shape());
        program_.set_limits(cpu, cpus_[cpu].decoder->limits(setup.overhead_budget));
      }
    }
  }

  void begin(const std::vector<int>& online, const std::vector<Exported>& /*cgroups*/) override {
    open_missing(online);
    demand_some_cpu(online);
    end_interval(online);
    program_.drain([](const Charge&) {});
  }

  void collect(const std::vector<int>& online, const ReadingSink& sink) override {
    const double seconds = end_interval(online);
    for (std::size_t cpu = 0; cpu < cpus_.size(); ++cpu) {
      auto& collector = cpus_[cpu].collector;
      if (!collector || cpus_[cpu].decoder->is_surely_alive() || collector->is_alive()) continue;
      program_.set_events(static_cast<int>(cpu), {});
      collector.reset();
    }
    yield(sink);
    follow_cost(seconds);
    open_missing(online);
  }

  bool counts_on(int cpu) const override { return cpus_[cpu].collector.has_value(); }

  std::optional<Overhead> overhead() const override { return overhead_; }

 private:
  using Clock = std::chrono::steady_clock;

  struct Cpu {
    const Plan* plan = nullptr;
    std::optional<CpuDecoder> decoder;  // with a plan
    std::optional<CpuCollector> collector;
  };

  void open_missing(const std::vector<int>& online) {
    for (const int number : online) {
      Cpu& cpu = cpus_[number];
      if (cpu.plan == nullptr || cpu.collector) continue;
      try {
        cpu.collector.emplace(*setup_.syscalls, *cpu.plan, Target::whole_cpu(number),
                              CpuCollector::Switches::kCountedElsewhere);
        const auto descriptors = descriptors_of(*cpu.collector, cpu.plan->layout);
        if (!program_.set_events(number, descriptors)) cpu.collector.reset();
      } catch (const Error& error) {
        cpu.collector.reset();
        if (error.code() != ENODEV) report(error.what());
      }
    }
  }

  // Returns its length.
  double end_interval(const std::vector<int>& online) {
    const auto now = Clock::now();
    program_.flush(online);
    for (std::size_t cpu = 0; cpu < cpus_.size(); ++cpu) {
      auto& decoder = cpus_[cpu].decoder;
      if (decoder) decoder->begin_interval(program_.meter(static_cast<int>(cpu)));
    }
    return std::chrono::duration<double>(now - std::exchange(last_flush_, now)).count();
  }

  void yield(const ReadingSink& sink) {
    bool overflowed = false;
    CpuDecoder::Scratch scratch;
    program_.drain([&](const Charge& charge) {
      Cpu& cpu = cpus_[charge.key.cpu];
      if (!cpu.decoder) return;
      overflowed |= charge.key.cgroup == kChargeOverflow && charge.head.switches > 0;
      Reading reading = cpu.decoder->decode(charge, scratch);
      reading.counters_were_down = !cpu.collector;
      sink(reading);
    });
    if (overflowed) {
      report("the BPF map is full, so some cgroups' work is charged to /; cgroups.limit sizes it");
    }
  }

  void follow_cost(double seconds) {
    Overhead worst;
    for (std::size_t cpu = 0; cpu < cpus_.size(); ++cpu) {
      const auto& decoder = cpus_[cpu].decoder;
      if (!decoder) continue;
      const Overhead own = decoder->overhead(seconds);
      worst = {std::max(worst.reading, own.reading), std::max(worst.fixed, own.fixed),
               worst.sampled_cpus + own.sampled_cpus};
      program_.set_limits(static_cast<int>(cpu), decoder->limits(setup_.overhead_budget));
    }
    overhead_ = worst;
  }

  EngineSetup setup_;
  std::vector<Cpu> cpus_;
  ChargeProgram program_;
  Clock::time_point last_flush_;
  std::optional<Overhead> overhead_;
};

}  // namespace

std::unique_ptr<Engine> make_bpf_engine(const EngineSetup& setup) {
  return std::make_unique<BpfEngine>(setup);
}

}  // namespace topdown
