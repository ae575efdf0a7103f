#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "cgroup/selection.h"
#include "cgroup/series.h"
#include "cgroup/tree.h"

namespace topdown {

// A live cgroup that has a series of its own.
struct Exported {
  CgroupId id = 0;
  std::string path;
  std::vector<CgroupId> ancestors;  // nearest first
  bool just_created = false;
};

// Decides which series exist, and which one each cgroup's work belongs to. Times are seconds on
// any steady clock.
class Roster {
 public:
  Roster(const Selection& selection, std::size_t limit);

  // The first change must be the root. Returns the cgroup if it was added and got a series.
  std::optional<Exported> apply(const CgroupChange& change, double now);

  // The series of the cgroup or of its nearest ancestor that has one. `ancestors` help with a
  // cgroup that came and went unseen; a cgroup outside the tree belongs to the root.
  const std::shared_ptr<const Series>& series_of(CgroupId id,
                                                 std::span<const CgroupId> ancestors) const;

  // Call after each collection. Ends the series that were removed more than `retention` ago, and
  // returns the folded cgroups that now have room.
  std::vector<Exported> tidy(double now, double retention);

  // The series that have ended since the last call.
  std::vector<SeriesId> take_ended();

  // An engine may be unable to count as many live cgroups as the limit allows.
  void limit_live(std::size_t most) { most_live_ = most; }

  std::vector<Exported> exported() const;  // parents first
  std::size_t folded() const { return folded_.size(); }

 private:
  struct Node {
    CgroupId parent = 0;
    std::string path;
    std::shared_ptr<const Series> series;
    bool removed = false;
  };
  struct Entry {
    std::shared_ptr<const Series> series;
    std::optional<double> removed_at;
  };

  bool admit(Node& node);
  void remove(CgroupId id, double now);
  void end_oldest_removed();
  Exported describe(CgroupId id) const;

  Selection selection_;
  std::size_t limit_;
  std::size_t most_live_;
  CgroupId root_ = 0;
  SeriesId next_series_ = 1;
  std::unordered_map<CgroupId, Node> nodes_;
  std::unordered_map<std::string, Entry> entries_;       // by path
  std::set<std::pair<double, std::string>> by_removal_;  // the removed entries, oldest first
  std::set<CgroupId> folded_;                            // selected, but past a limit
  std::vector<CgroupId> removed_now_;                    // since the last collection
  std::vector<CgroupId> removed_before_;
  std::vector<SeriesId> ended_;
};

}  // namespace topdown
