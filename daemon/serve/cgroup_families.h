#pragma once

#include <prometheus/metric_family.h>

#include <vector>

#include "account/snapshot.h"

namespace topdown {

// One family's series for every cgroup. It has no metrics if it is switched off.
prometheus::MetricFamily cgroup_family(const Snapshot& snapshot, Family family);

// The topdown_host_* sums of those.
std::vector<prometheus::MetricFamily> host_sum_families(const Snapshot& snapshot);

}  // namespace topdown
