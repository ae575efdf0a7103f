#pragma once

#include <optional>
#include <vector>

#include "base/debt.h"
#include "base/fd.h"
#include "collect/cpu_collector.h"
#include "collect/engine.h"
#include "collect/remainder.h"

namespace topdown {

// One cgroup's counters on every CPU, under the cgroup engine. The root counts whole CPUs.
// A collection is read() on all, then subtract_from() the parent, then yield_own().
class WatchedCgroup {
 public:
  WatchedCgroup(const EngineSetup& setup, Exported cgroup);

  const Exported& cgroup() const { return cgroup_; }
  bool counts_on(int cpu) const { return cpus_[cpu].collector.has_value(); }

  // Opens the online CPUs that are not open. Throws the first Error after trying them all.
  void open(const std::vector<int>& online);
  // No CPU has been opened, so all its work stays with an ancestor.
  bool is_folded() const { return folded_; }

  // Takes the gains since the last read, descendants included, and closes the CPUs that have died.
  void read(const std::vector<int>& online);

  // Reads for the last time and lets go of the descriptors, which keep a removed cgroup in memory.
  void close(const std::vector<int>& online);
  bool is_closed() const { return closed_; }

  void subtract_from(WatchedCgroup& parent) const;
  void yield_own(const ReadingSink& sink);

 private:
  struct Cpu {
    const Plan* plan = nullptr;
    std::optional<CpuCollector> collector;
    std::vector<Count> gains;
    std::vector<Remainder> remainders;
    double busy = 0;  // seconds on this CPU; only for splitting CPU time between CPUs
    double children_busy = 0;
    bool was_down = false;  // online for some of the interval, without counters

    // Not for every possible CPU: many hosts have far more of those than will ever be online.
    void make_room() {
      gains.resize(CpuCollector::counts_for(*plan));
      remainders.resize(gains.size());
    }
  };

  bool is_root() const { return cgroup_.ancestors.empty(); }
  void open_folder();
  void open_cpus(const std::vector<int>& online);
  void read_counters(const std::vector<int>& online);
  void read_host_time();
  void read_own_time(std::optional<double> usage);

  const EngineSetup* setup_;
  Exported cgroup_;
  Fd folder_;
  std::vector<Cpu> cpus_;
  bool closed_ = false;
  bool folded_ = true;

  std::optional<double> usage_;    // cpu.stat at the last read
  std::vector<double> host_busy_;  // the root's /proc/stat at the last read
  double cpu_seconds_ = 0;
  double children_cpu_seconds_ = 0;
  double unplaced_seconds_ = 0;  // own CPU time that no CPU has claimed yet
  Debt cpu_debt_;
};

}  // namespace topdown
