#include "cgroup/roster.h"

#include <algorithm>

#include "base/text.h"

namespace topdown {

Roster::Roster(const Selection& selection, std::size_t limit)
    : selection_(selection), limit_(limit), most_live_(limit) {}

std::optional<Exported> Roster::apply(const CgroupChange& change, double now) {
  if (change.kind == CgroupChange::Kind::kRemoved) {
    remove(change.id, now);
    return std::nullopt;
  }
  if (root_ == 0) root_ = change.id;
  Node& node = nodes_[change.id] = {change.parent, change.path};
  if (!selection_.selects(node.path)) return std::nullopt;
  if (!admit(node)) {
    folded_.insert(change.id);
    return std::nullopt;
  }
  Exported exported = describe(change.id);
  exported.just_created = change.kind == CgroupChange::Kind::kCreated;
  return exported;
}

bool Roster::admit(Node& node) {
  const std::size_t live = entries_.size() - by_removal_.size();
  if (live > 0 && live >= std::min(limit_, most_live_)) return false;
  if (const auto earlier = entries_.find(node.path); earlier != entries_.end()) {
    Entry& entry = earlier->second;
    by_removal_.erase({entry.removed_at.value_or(0), node.path});
    entry.removed_at.reset();
    node.series = entry.series;
    return true;
  }
  if (entries_.size() >= limit_ && !by_removal_.empty()) end_oldest_removed();
  node.series = std::make_shared<const Series>(
      Series{next_series_++, printable(node.path), printable(unit_of(node.path))});
  entries_[node.path] = {node.series};
  return true;
}

void Roster::remove(CgroupId id, double now) {
  const auto found = nodes_.find(id);
  if (found == nodes_.end() || found->second.removed) return;
  Node& node = found->second;
  node.removed = true;
  removed_now_.push_back(id);
  folded_.erase(id);
  if (!node.series) return;
  entries_.at(node.path).removed_at = now;
  by_removal_.emplace(now, node.path);
}

void Roster::end_oldest_removed() {
  const auto entry = entries_.find(by_removal_.begin()->second);
  const auto series = entry->second.series;
  ended_.push_back(series->id);
  entries_.erase(entry);
  by_removal_.erase(by_removal_.begin());
  for (const auto* ids : {&removed_now_, &removed_before_}) {
    for (const CgroupId id : *ids) {
      const auto node = nodes_.find(id);
      if (node != nodes_.end() && node->second.series == series) node->second.series.reset();
    }
  }
}

const std::shared_ptr<const Series>& Roster::series_of(CgroupId id,
                                                       std::span<const CgroupId> ancestors) const {
  auto node = nodes_.find(id);
  for (std::size_t i = 0; node == nodes_.end() && i < ancestors.size(); ++i) {
    node = nodes_.find(ancestors[i]);
  }
  while (node != nodes_.end() && !node->second.series) node = nodes_.find(node->second.parent);
  return (node != nodes_.end() ? node->second : nodes_.at(root_)).series;
}

std::vector<Exported> Roster::tidy(double now, double retention) {
  // A removed cgroup is known for one more collection, since its last task may still be exiting.
  for (const CgroupId id : removed_before_) {
    const auto node = nodes_.find(id);
    if (node != nodes_.end() && node->second.removed) nodes_.erase(node);
  }
  removed_before_.clear();
  std::swap(removed_before_, removed_now_);

  while (!by_removal_.empty() && now - by_removal_.begin()->first > retention) end_oldest_removed();

  std::vector<Exported> admitted;
  while (!folded_.empty() && admit(nodes_.at(*folded_.begin()))) {
    admitted.push_back(describe(*folded_.begin()));
    folded_.erase(folded_.begin());
  }
  return admitted;
}

std::vector<SeriesId> Roster::take_ended() {
  return std::exchange(ended_, {});
}

Exported Roster::describe(CgroupId id) const {
  Exported exported{id, nodes_.at(id).path};
  for (CgroupId above = nodes_.at(id).parent; above != 0; above = nodes_.at(above).parent) {
    exported.ancestors.push_back(above);
  }
  return exported;
}

std::vector<Exported> Roster::exported() const {
  std::vector<Exported> all;
  for (const auto& [id, node] : nodes_) {
    if (node.series && !node.removed) all.push_back(describe(id));
  }
  std::sort(all.begin(), all.end(),
            [](const Exported& a, const Exported& b) { return a.path < b.path; });
  return all;
}

}  // namespace topdown
