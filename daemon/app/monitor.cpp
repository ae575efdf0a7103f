#include "app/monitor.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "app/focus.h"
#include "base/text.h"
#include "pmu/permission.h"

namespace topdown {
namespace {

constexpr double kFirstRetrySeconds = 10;
constexpr double kLongestRetrySeconds = 160;
constexpr double kSecondsBetweenErrorLogs = 60;
// Prometheus extrapolates half a scrape past a series' end; this keeps that error small.
constexpr int kRetainedScrapes = 20;
// The cgroup engine runs a set of groups for a task's cgroup and for each ancestor.
constexpr std::size_t kUsualNesting = 5;

double in_seconds(Config::Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

Selection selection_of(const Config& config) {
  const Config::Cgroups& cgroups = config.cgroups;
  return {cgroups.depth, cgroups.services, cgroups.pods,       cgroups.containers,  cgroups.select,
          cgroups.drop,  cgroups.labels,   config.path.rootfs, cgroups.docker_names};
}

void demand_reloadable(const Config& running, const Config& wanted) {
  const auto demand = [](bool same, const char* key) {
    if (!same) throw Error(fmt::format("a change of {} needs a restart", key));
  };
  demand(running.web.listen_addresses == wanted.web.listen_addresses, "web.listen_addresses");
  demand(running.web.config_file == wanted.web.config_file, "web.config_file");
  demand(running.socket == wanted.socket, "socket");
  demand(running.engine == wanted.engine, "engine");
  demand(running.cgroups == wanted.cgroups, "cgroups");
  demand(running.path == wanted.path, "path");
  demand(running.replay == wanted.replay, "replay");
}

// A plan made while the PMU is busy must not replace a better one.
bool is_spoilt(const std::vector<Plan>& running, const std::vector<Plan>& found) {
  for (std::size_t i = 0; i < running.size(); ++i) {
    if (found[i].rung > running[i].rung && found[i].was_crowded_out()) return true;
  }
  return false;
}

bool is_worth_a_change(const std::vector<Plan>& running, const std::vector<Plan>& found) {
  bool differs = running.size() != found.size();
  for (std::size_t i = 0; i < running.size(); ++i) {
    differs |= running[i].layout != found[i].layout || running[i].missing != found[i].missing;
  }
  return differs && !is_spoilt(running, found);
}

}  // namespace

Monitor::Monitor(Config config, Hierarchy hierarchy, Syscalls& syscalls, Clock clock)
    : config_(std::move(config)),
      hierarchy_(std::move(hierarchy)),
      syscalls_(syscalls),
      clock_(std::move(clock)),
      start_(clock_()),
      tree_(hierarchy_.root),
      roster_(selection_of(config_), config_.cgroups.limit),
      counting_{.plans = std::make_shared<std::vector<Plan>>(), .kind = config_.engine},
      online_(read_online_cpus(host_paths(config_))) {
  Counting first = plan(config_);
  prepare(first, config_);
  begin(first);
  if (!first.why_not_bpf.empty()) spdlog::warn("using the cgroup engine: {}", first.why_not_bpf);
  spdlog::info("following {} with the {} engine", hierarchy_.root.string(), name_of(first.kind));
  for (const auto& pattern : roster_.unmatched_patterns()) {
    spdlog::warn("the pattern {} matches no cgroup so far", printable(pattern));
  }
  adopt(std::move(first));
  last_collection_ = uptime();
}

Counting Monitor::plan(const Config& config) const {
  Counting counting{.host = std::make_shared<Host>(discover_host(host_paths(config), config.cpuid)),
                    .kind = counting_.kind,
                    .why_not_bpf = counting_.why_not_bpf};
  PlanRequest request = plan_request(config);
  for (const Plan& running : *counting_.plans) {
    const std::size_t sets = counting_.kind == EngineKind::kCgroup ? kUsualNesting : 1;
    request.own_groups = std::max(request.own_groups, sets * running.layout.groups.size());
  }
  counting.plans = std::make_shared<const std::vector<Plan>>(
      keep_positions(counting_.usual_plans(), plan_host(syscalls_, *counting.host, request)));
  return counting;
}

// Begins beside the running engine if both fit the descriptor limit, which keeps the gap short.
void Monitor::prepare(Counting& counting, const Config& config) {
  make_engine(counting, config, hierarchy_, syscalls_);
  follow_cgroups();
  const auto part_of_limit = [&](const Counting& each) {
    return static_cast<double>(roster_.live()) /
           static_cast<double>(each.engine->most_cgroups(online_));
  };
  if (counting.has_begun || !counting_.engine || next_ ||
      part_of_limit(counting_) + part_of_limit(counting) > 1)
    return;
  counting.engine->begin(online_, roster_.exported());
  counting.has_begun = true;
}

void Monitor::begin(Counting& counting) {
  roster_.limit_live(counting.engine->most_cgroups(online_), uptime());
  if (!std::exchange(counting.has_begun, true)) counting.engine->begin(online_, roster_.exported());
}

// Long enough for a series to be scraped at 0, and then with its last counts.
double Monitor::grace() const {
  const double scrape = in_seconds(config_.web.scrape_interval);
  return scrape == 0 ? 0 : 2 * (scrape + in_seconds(config_.interval));
}

void Monitor::adopt(Counting counting) {
  counting_ = std::move(counting);
  const auto& focused = counting_.focused;
  accountant_.change_plans(focused ? focused->others : counting_.plans,
                           counting_.host->possible_cpus,
                           focused ? std::optional(focused->focus) : std::nullopt);
  roster_.set_grace(grace());
  retry_delay_ = kFirstRetrySeconds;
  next_retry_ = uptime() + retry_delay_;
  if (!focused) log_plans(*counting_.plans);
}

void Monitor::follow_cgroups() {
  const auto tell_engines = [&](const auto& tell) {
    if (counting_.engine) tell(*counting_.engine);
    if (next_ && next_->has_begun) tell(*next_->engine);
  };
  const auto changes = tree_.take_changes();
  // With every change, since a short job's log folder may be gone by the next collection.
  const auto renamed = roster_.find_names(uptime());
  tell_engines([&](Engine& engine) {
    for (const CgroupId id : renamed.dropped) engine.unwatch(id);
    for (const Exported& cgroup : renamed.added) engine.watch(cgroup);
  });
  for (const CgroupChange& change : changes) {
    const auto exported = roster_.apply(change, uptime());
    tell_engines([&](Engine& engine) {
      if (exported) engine.watch(*exported);
      if (change.kind == CgroupChange::Kind::kRemoved) engine.unwatch(change.id);
    });
  }
}

void Monitor::reload(const std::function<Config()>& read) {
  ++reloads_;
  try {
    Config wanted = read();
    demand_reloadable(config_, wanted);
    demand_permission(syscalls_, host_paths(wanted));
    Counting counting = plan(wanted);
    if (is_spoilt(*counting_.plans, *counting.plans)) {
      throw Error("another tool holds the counters just now; try again later");
    }
    prepare(counting, wanted);
    next_ = std::move(counting);
    config_ = std::move(wanted);
    reload_error_.clear();
    spdlog::info("reloaded the configuration");
  } catch (const Error& error) {
    reload_error_ = error.what();
    spdlog::error("keeping the running configuration: {}", error.what());
  }
}

void Monitor::focus(const std::string& cgroup, const std::vector<std::string>& metrics,
                    double seconds) {
  if (seconds == 0) {
    if (counting_.focused && counting_.focused->focus.cgroup == cgroup)
      counting_.focused->focus.until = 0;
    return;
  }
  try {
    Config more = config_;
    more.level = 2;
    more.metrics.insert(more.metrics.end(), metrics.begin(), metrics.end());
    Counting counting = plan(more);
    const Counting& latest = next_ ? *next_ : counting_;
    const auto usual = latest.focused ? latest.focused->usual : latest.plans;
    const auto others = std::make_shared<std::vector<Plan>>(without_focus(*counting.plans, *usual));
    prepare(counting, config_);
    if (counting.engine->most_cgroups(online_) < roster_.live()) {
      throw Error(fmt::format("it needs a descriptor limit (ulimit -n) of {}",
                              counting.engine->descriptors_for(roster_.live())));
    }
    counting.focused = {{cgroup, uptime() + seconds, counting.plans}, others, usual};
    next_ = std::move(counting);
    spdlog::info("focusing on {} for {} s", printable(cgroup), seconds);
  } catch (const Error& error) {
    note_errors({fmt::format("cannot focus on {}: {}", printable(cgroup), error.what())});
  }
}

void Monitor::end_focus() {
  Counting counting{.host = counting_.host,
                    .plans = counting_.focused->usual,
                    .kind = counting_.kind,
                    .why_not_bpf = counting_.why_not_bpf};
  prepare(counting, config_);
  next_ = std::move(counting);
}

void Monitor::replan_if_needed(const std::vector<int>& online) {
  if (!next_ && counting_.focused && uptime() >= counting_.focused->focus.until) end_focus();
  const auto& plans = counting_.usual_plans();
  const auto is_planned = [&](int cpu) {
    return std::any_of(plans.begin(), plans.end(), [&](const Plan& plan) {
      return std::binary_search(plan.cpus.begin(), plan.cpus.end(), cpu);
    });
  };
  const bool host_changed = !std::all_of(online.begin(), online.end(), is_planned) ||
                            read_smt_active(host_paths(config_)) != counting_.host->smt;
  if (!crowded_out_) next_retry_ = std::max(next_retry_, uptime() + kFirstRetrySeconds);
  if (next_ || (!host_changed && uptime() < next_retry_)) return;
  retry_delay_ = std::min(2 * retry_delay_, kLongestRetrySeconds);
  next_retry_ = uptime() + retry_delay_;

  Counting counting = plan(config_);
  if (!host_changed && !is_worth_a_change(plans, *counting.plans)) return;
  prepare(counting, config_);
  next_ = std::move(counting);
}

Snapshot Monitor::collect() {
  std::vector<std::string> errors;
  const auto guarded = [&](const auto& step) {
    try {
      step();
    } catch (const Error& error) {
      errors.emplace_back(error.what());
    }
  };
  guarded([&] {
    online_ = read_online_cpus(host_paths(config_));
    replan_if_needed(online_);
  });
  if (tree_.needs_rescans()) tree_.rescan();
  follow_cgroups();

  for (const SeriesId id : roster_.take_ended()) accountant_.end_series(id);

  const double now = uptime();
  guarded([&] {
    counting_.engine->collect(online_, [&](const Reading& reading) {
      accountant_.charge(roster_.series_of(reading.cgroup, reading.ancestors), reading);
    });
  });
  // So far the next engine has only counted what this one did.
  if (next_ && next_->has_begun) guarded([&] { next_->engine->begin(online_, {}); });
  Snapshot snapshot = accountant_.close(now, now - std::exchange(last_collection_, now),
                                        in_seconds(config_.web.scrape_interval));
  tidy_series();
  for (auto& error : counting_.engine->take_errors()) errors.push_back(std::move(error));
  note_errors(errors);

  snapshot.time = std::chrono::system_clock::now();
  snapshot.status = status(snapshot, online_);
  snapshot.status.collection_seconds = uptime() - now;
  crowded_out_ =
      std::count(snapshot.trouble.begin(), snapshot.trouble.end(), Reason::kPmuBusy) > 0 ||
      std::any_of(snapshot.plans->begin(), snapshot.plans->end(),
                  [](const Plan& plan) { return !plan.cpus.empty() && plan.was_crowded_out(); });
  if (next_) {
    adopt(*std::exchange(next_, std::nullopt));
    errors.clear();
    guarded([&] { begin(counting_); });
    note_errors(errors);
  }
  return snapshot;
}

void Monitor::tidy_series() {
  const double retention = std::max({in_seconds(config_.cgroups.retention), grace(),
                                     kRetainedScrapes * in_seconds(config_.web.scrape_interval)});
  Engine& engine = *(next_ && next_->has_begun ? next_->engine : counting_.engine);
  for (const Exported& cgroup : roster_.tidy(uptime(), retention)) engine.watch(cgroup);

  if (roster_.folded() > 0 && !warned_of_folding_) {
    const std::size_t live = roster_.live();
    spdlog::warn("{} cgroups are folded into their ancestors: {}", roster_.folded(),
                 live < engine.most_cgroups(online_)
                     ? fmt::format("cgroups.limit is {}", config_.cgroups.limit)
                     : fmt::format("the cgroup engine needs a descriptor limit (ulimit -n) of {}",
                                   engine.descriptors_for(live + roster_.folded())));
  }
  warned_of_folding_ = roster_.folded() > 0;
}

void Monitor::note_errors(const std::vector<std::string>& errors) {
  if (errors.empty()) return;
  errors_ += errors.size();
  last_error_ = errors.front();
  if (uptime() < quiet_until_) return;
  quiet_until_ = uptime() + kSecondsBetweenErrorLogs;
  spdlog::error("{} ({} so far)", last_error_, errors_);
}

Status Monitor::status(const Snapshot& snapshot, const std::vector<int>& online) const {
  Status status{.source = counting_.kind == EngineKind::kBpf ? Source::kBpf : Source::kCgroup,
                .why_not_bpf = counting_.why_not_bpf,
                .cgroup_root = hierarchy_.root,
                .host = counting_.host,
                .folded_cgroups = roster_.folded() + counting_.engine->unwatched_cgroups(),
                .unmatched_patterns = roster_.unmatched_patterns(),
                .collection_errors = errors_,
                .last_error = last_error_,
                .overhead = counting_.engine->overhead(),
                .last_reload_successful = reload_error_.empty(),
                .last_reload_error = reload_error_,
                .reloads = reloads_};
  put_settings(status, config_);
  for (std::size_t plan = 0; plan < snapshot.plans->size(); ++plan) {
    if (!snapshot.has_level1(plan)) continue;
    for (const int cpu : (*snapshot.plans)[plan].cpus) {
      status.measured_cpus += counting_.engine->counts_on(cpu) ? 1 : 0;
    }
  }
  const int online_cpus = static_cast<int>(online.size());
  status.unmeasured_cpus = std::max(online_cpus - status.measured_cpus, 0);
  status.offline_cpus = std::max(counting_.host->present_cpus - online_cpus, 0);
  return status;
}

}  // namespace topdown
