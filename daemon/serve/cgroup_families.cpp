#include "serve/cgroup_families.h"

#include <fmt/core.h>

#include "serve/sample.h"

namespace topdown {
namespace {

using prometheus::MetricFamily;

constexpr Each<Family, std::string_view> kHelp = {
    "Pipeline slots by top-down category. The categories sum to all slots.",
    "Pipeline slots by level 2 category. The children of a parent sum to it.",
    "CPU time split in proportion to the top-down categories. It adds up across CPU models.",
    "Share of all slots in the last interval.",
    "Cycles in which a stage stalled, on cores that cannot count slots.",
    "Unhalted core cycles.",
    "Retired instructions.",
    "Time for which the level 1 events, or the best that the core has, were enabled.",
    "Time for which they were counting. Over the time enabled, this is the coverage.",
    "CPU time, without idle time.",
    "Context switches.",
    "Page faults.",
    "Scaled count of a configured event, or of an input of a configured metric.",
    "Value of a configured metric in the last interval.",
};

constexpr std::string_view kRemainderHelp =
    "A series leaves out descendants with series of their own, so / is the remainder and not the "
    "total.";

// After a reload, totals remain of things that are no longer counted. Flat, they would read as 0.
bool is_counted(const Plan& plan, Family family) {
  switch (family) {
    case Family::kSlots:
      return plan.level1.has_value();
    case Family::kLevel2Slots:
      return plan.level2.has_value();
    case Family::kStalledCycles:
      return plan.stalls.has_value();
    case Family::kCycles:
    case Family::kInstructions:
      return plan.ipc.has_value();
    default:
      return true;
  }
}

Labels with(Labels labels, const char* name, std::string_view value) {
  labels.reserve(labels.size() + 1);
  labels.push_back({name, std::string(value)});
  return labels;
}

// Unknown names are sent empty, so that honor_labels does not fill in the daemon's own pod.
Labels labels_of(const Series& series) {
  Labels labels = {{"cgroup", series.cgroup}};
  series.for_each_label([&](std::string_view name, const std::string& value) {
    labels.push_back({std::string(name), value});
  });
  return labels;
}

Labels labels_of(const Row& row, const Plan& plan) {
  Labels labels = row.series ? labels_of(*row.series) : Labels{};
  return with(with(std::move(labels), "pmu", plan.pmu), "microarchitecture",
              plan.microarchitecture);
}

Labels with_member(const Labels& labels, Family family, std::size_t member) {
  switch (family) {
    case Family::kSlots:
    case Family::kSlotsRatio:
    case Family::kCategoryCpuSeconds:
      return with(labels, "category",
                  member == kUnmeasured ? "unmeasured" : kNames<Category>[member]);
    case Family::kLevel2Slots:
      return with(with(labels, "parent", name_of(kParents[member])), "category",
                  kNames<Subcategory>[member]);
    case Family::kStalledCycles:
      return with(labels, "stage", kNames<Stage>[member]);
    default:
      return labels;
  }
}

// rate() misses a series' first value, so a new one shows 0 until it has been scraped.
double shown(const Snapshot& snapshot, const Total& total) {
  return snapshot.uptime < total.shown_from ? 0 : total.value;
}

void add_row(const Snapshot& snapshot, const Row& row, Family family, MetricFamily& out) {
  const Plan& plan = snapshot.plan_of(row);
  if (!is_counted(plan, family)) return;
  const Labels labels = labels_of(row, plan);
  for (std::size_t member = 0; member < width_of(family); ++member) {
    const Total& total = row.totals.at(family, member);
    if (!total.exists()) continue;
    add_sample(out, with_member(labels, family, member),
               row.series ? shown(snapshot, total) : total.value);
  }
  for (std::size_t i = 0; family == Family::kSlotsRatio && i < kCount<Category>; ++i) {
    if (const auto share = row.last.level1.of(i))
      add_sample(out, with_member(labels, family, i), *share);
  }
  for (std::size_t i = 0; family == Family::kEvent && i < row.event_totals.size(); ++i) {
    const Total& total = row.event_totals[i];
    if (!total.exists()) continue;
    add_sample(out, with(labels, "event", plan.events[i].name), shown(snapshot, total));
  }
  for (std::size_t i = 0;
       family == Family::kMetric && !row.metric_values.empty() && i < plan.metrics.size(); ++i) {
    const NamedFormula& metric = plan.metrics[i];
    if (const auto value = row.metric_values[i]) {
      add_sample(out, with(with(labels, "metric", metric.name), "quality", name_of(metric.quality)),
                 *value);
    }
  }
}

// Switches and faults are the same on any core, so they are summed over a series' PMUs.
void add_summed_rows(const Snapshot& snapshot, Family family, MetricFamily& out) {
  const Series* previous = nullptr;
  for (const Row& row : snapshot.rows) {
    const Total& total = row.totals.at(family);
    if (!total.exists()) continue;  // a capture need not have them
    if (row.series.get() != previous) add_sample(out, labels_of(*row.series), 0);
    out.metric.back().counter.value += shown(snapshot, total);
    previous = row.series.get();
  }
}

}  // namespace

MetricFamily cgroup_family(const Snapshot& snapshot, Family family) {
  MetricFamily out =
      make_family(name_of(family), fmt::format("{} {}", kHelp[index_of(family)], kRemainderHelp));
  if (snapshot.status.disabled[index_of(family)]) return out;
  if (family == Family::kContextSwitches || family == Family::kPageFaults) {
    add_summed_rows(snapshot, family, out);
  } else {
    for (const Row& row : snapshot.rows) add_row(snapshot, row, family, out);
  }
  return out;
}

std::vector<MetricFamily> host_sum_families(const Snapshot& snapshot) {
  constexpr std::string_view kPrefix = "topdown_";
  std::vector<MetricFamily> families;
  for (const Family family :
       {Family::kSlots, Family::kSlotsRatio, Family::kCpuSeconds, Family::kCategoryCpuSeconds}) {
    MetricFamily& out = families.emplace_back(
        make_family(fmt::format("{}host_{}", kPrefix, name_of(family).substr(kPrefix.size())),
                    fmt::format("{} For the whole host.", kHelp[index_of(family)])));
    for (const Row& row : snapshot.host) add_row(snapshot, row, family, out);
  }
  return families;
}

}  // namespace topdown
