#include "collect/watched_cgroup.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>

#include "collect/cpu_time.h"

namespace topdown {

WatchedCgroup::WatchedCgroup(const EngineSetup& setup, Exported cgroup)
    : setup_(&setup), cgroup_(std::move(cgroup)), cpus_(setup.possible_cpus) {
  for (const Plan& plan : *setup.plans) {
    for (const int cpu : plan.cpus) cpus_[cpu].plan = &plan;
  }
  if (is_root()) host_busy_.resize(cpus_.size(), -1);
}

void WatchedCgroup::open_folder() {
  const std::string path = setup_->cgroup_root.string() + cgroup_.path;
  Fd folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  struct stat status {};
  const int code = !folder || ::fstat(folder.get(), &status) != 0 ? errno
                   : status.st_ino != cgroup_.id                  ? ENOENT
                                                                  : 0;
  if (code != 0) throw Error::from_errno(code, "cannot open the cgroup's folder");
  folder_ = std::move(folder);
  usage_ = read_cgroup_cpu_seconds(folder_.get());
  if (usage_ && cgroup_.just_created) usage_ = 0;
}

void WatchedCgroup::open(const std::vector<int>& online) {
  try {
    if (!is_root() && !folder_) open_folder();
    open_cpus(online);
    folded_ = false;
  } catch (const Error&) {
    // Without any events its CPU time must stay with the parent too, which gets its counts.
    folded_ = !is_root() && std::none_of(cpus_.begin(), cpus_.end(),
                                         [](const Cpu& cpu) { return cpu.collector.has_value(); });
    if (folded_) folder_ = {};
    // A later attempt must not claim CPU time that has been charged to the parent since.
    cgroup_.just_created = false;
    throw;
  }
}

void WatchedCgroup::open_cpus(const std::vector<int>& online) {
  std::optional<Error> failure;
  for (const int number : online) {
    Cpu& cpu = cpus_[number];
    if (cpu.plan == nullptr || cpu.collector) continue;
    const auto target =
        is_root() ? Target::whole_cpu(number) : Target::cgroup(folder_.get(), number);
    cpu.make_room();
    try {
      cpu.collector.emplace(*setup_->syscalls, *cpu.plan, target, CpuCollector::Switches::kCounted);
    } catch (const Error& error) {
      if (error.code() != ENODEV && !failure) failure = error;
    }
  }
  if (failure) throw Error(*failure);
}

void WatchedCgroup::read(const std::vector<int>& online) {
  if (closed_) return;
  // cpu.stat comes first, so that the events' times cover all the CPU time in it.
  const auto usage = is_root() ? std::nullopt : read_cgroup_cpu_seconds(folder_.get());
  if (is_root()) read_host_time();
  read_counters(online);
  if (!is_root()) read_own_time(usage);
}

void WatchedCgroup::read_counters(const std::vector<int>& online) {
  for (std::size_t number = 0; number < cpus_.size(); ++number) {
    Cpu& cpu = cpus_[number];
    cpu.was_down = cpu.collector ? !cpu.collector->read_gains(cpu.gains)
                                 : std::binary_search(online.begin(), online.end(), number);
    if (cpu.was_down) cpu.collector.reset();
    if (cpu.was_down && cpu.plan != nullptr) cpu.make_room();
    if (!cpu.collector) std::fill(cpu.gains.begin(), cpu.gains.end(), Count{});
  }
}

void WatchedCgroup::read_host_time() {
  std::vector<double> now = host_busy_;
  read_busy_seconds(setup_->procfs / "stat", now);
  cpu_seconds_ = 0;
  for (std::size_t i = 0; i < cpus_.size(); ++i) {
    cpus_[i].busy = host_busy_[i] < 0 ? 0 : std::max(now[i] - host_busy_[i], 0.0);
    cpu_seconds_ += cpus_[i].busy;
  }
  host_busy_ = std::move(now);
}

void WatchedCgroup::read_own_time(std::optional<double> usage) {
  double enabled = 0;
  for (Cpu& cpu : cpus_) {
    cpu.busy = cpu.gains.empty() ? 0 : cpu.gains[CpuCollector::kPageFaults].enabled;
    enabled += cpu.busy;
  }
  // Time enabled stands in where cpu.stat is gone. It differs by including stolen time.
  cpu_seconds_ = usage && usage_ ? std::max(*usage - *usage_, 0.0) : enabled;
  usage_ = usage;
  // What the events did not see was spent where they were down.
  const auto down = std::find_if(cpus_.begin(), cpus_.end(), [](const Cpu& cpu) {
    return cpu.was_down && cpu.plan != nullptr;
  });
  if (down != cpus_.end()) down->busy = std::max(cpu_seconds_ - enabled, 0.0);
}

void WatchedCgroup::close(const std::vector<int>& online) {
  read(online);
  closed_ = true;
  folder_ = {};
  for (Cpu& cpu : cpus_) cpu.collector.reset();
}

void WatchedCgroup::subtract_from(WatchedCgroup& parent) const {
  parent.children_cpu_seconds_ += cpu_seconds_;
  for (std::size_t number = 0; number < cpus_.size(); ++number) {
    const Cpu& cpu = cpus_[number];
    Cpu& above = parent.cpus_[number];
    above.children_busy += cpu.busy;
    if (above.was_down || above.remainders.empty()) continue;
    for (std::size_t i = 0; i < cpu.gains.size(); ++i) above.remainders[i].subtract(cpu.gains[i]);
  }
}

void WatchedCgroup::yield_own(const ReadingSink& sink) {
  unplaced_seconds_ +=
      cpu_debt_.settle(cpu_seconds_ - std::exchange(children_cpu_seconds_, 0), cpu_seconds_);
  double own_busy = 0;
  for (Cpu& cpu : cpus_) {
    cpu.busy = std::max(cpu.busy - std::exchange(cpu.children_busy, 0), 0.0);
    own_busy += cpu.busy;
  }
  const double seconds = own_busy > 0 ? std::exchange(unplaced_seconds_, 0) : 0;

  std::array<Count, CpuCollector::kFirstHardware + kMostCounters> own;
  for (std::size_t number = 0; number < cpus_.size(); ++number) {
    Cpu& cpu = cpus_[number];
    if (cpu.gains.empty()) continue;
    for (std::size_t i = 0; i < cpu.gains.size(); ++i)
      own[i] = cpu.remainders[i].take(cpu.gains[i]);
    sink({.cgroup = cgroup_.id,
          .ancestors = cgroup_.ancestors,
          .cpu = static_cast<int>(number),
          .cpu_seconds = own_busy > 0 ? seconds * cpu.busy / own_busy : 0,
          .context_switches = own[CpuCollector::kContextSwitches].value,
          .page_faults = own[CpuCollector::kPageFaults].value,
          .counts = std::span(own).first(cpu.gains.size()).subspan(CpuCollector::kFirstHardware),
          .counters_were_down = cpu.was_down});
  }
}

}  // namespace topdown
