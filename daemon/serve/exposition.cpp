#include "serve/exposition.h"

#include <prometheus/text_serializer.h>

#include <sstream>

#include "serve/cgroup_families.h"
#include "serve/status_families.h"

namespace topdown {

std::string render_metrics(const Snapshot& snapshot) {
  std::ostringstream text;
  const auto write = [&](std::vector<prometheus::MetricFamily> families) {
    std::erase_if(families, [](const auto& family) { return family.metric.empty(); });
    prometheus::TextSerializer().Serialize(text, families);
  };
  // One at a time: as objects, a family takes several times the memory of its text.
  for (std::size_t family = 0; family < kCount<Family>; ++family) {
    std::vector<prometheus::MetricFamily> one;
    one.push_back(cgroup_family(snapshot, static_cast<Family>(family)));
    write(std::move(one));
  }
  write(host_sum_families(snapshot));
  write(status_families(snapshot));
  write(process_families());
  return std::move(text).str();
}

}  // namespace topdown
