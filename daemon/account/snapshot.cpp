#include "account/snapshot.h"

namespace topdown {

std::vector<Missing> Snapshot::missing(std::size_t plan, bool in_focus) const {
  std::vector<Missing> all = (*(in_focus ? focus->plans : plans))[plan].missing;
  if (const auto reason = trouble[plan]) {
    const std::string detail =
        *reason == Reason::kPmuBusy
            ? "the events have stopped running: another tool holds the counters"
            : "the categories have stopped adding up";
    if ((*plans)[plan].level2) all.insert(all.begin(), {std::string(kLevel2), *reason, detail});
    all.insert(all.begin(), {std::string(kLevel1), *reason, detail});
  }
  return all;
}

}  // namespace topdown
