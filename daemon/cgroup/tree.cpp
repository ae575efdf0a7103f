#include "cgroup/tree.h"

#include <sys/inotify.h>
#include <sys/stat.h>

#include <array>
#include <set>

#include "base/error.h"

namespace topdown {
namespace {

namespace fs = std::filesystem;
using Kind = CgroupChange::Kind;

// 0 if there is no such folder.
CgroupId id_of(const fs::path& folder) {
  struct stat status {};
  return ::stat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) ? status.st_ino : 0;
}

std::set<std::string> subfolders(const fs::path& folder) {
  std::set<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    std::error_code gone;
    if (entry->is_directory(gone)) names.insert(entry->path().filename());
  }
  return names;
}

}  // namespace

CgroupTree::CgroupTree(fs::path root)
    : root_folder_(std::move(root)),
      inotify_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)),
      root_{.id = id_of(root_folder_), .path = "/"} {
  if (root_.id == 0) throw Error("there is no cgroup folder " + root_folder_.string(), ENOENT);
  enter(root_, 0, Kind::kFound);
}

fs::path CgroupTree::folder_of(const std::string& path) const {
  return root_folder_.string() + path;
}

void CgroupTree::watch(Node& node) {
  // Only v1 allows a rename.
  constexpr auto kMask = IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO | IN_ONLYDIR;
  const int watch = ::inotify_add_watch(inotify_.get(), folder_of(node.path).c_str(), kMask);
  if (watch < 0 || !by_watch_.emplace(watch, &node).second) return;
  node.watch = watch;
  --unwatched_;
}

void CgroupTree::enter(Node& node, CgroupId parent, Kind kind) {
  changes_.push_back({kind, node.id, parent, node.path});
  ++unwatched_;
  // The watch comes before the listing, so that no child slips between them.
  watch(node);
  for (const auto& name : subfolders(folder_of(node.path))) refresh(node, name, kind);
}

void CgroupTree::leave(Node& node) {
  for (auto& [name, child] : node.children) leave(*child);
  changes_.push_back({Kind::kRemoved, node.id, 0, node.path});
  if (node.watch < 0) {
    --unwatched_;
    return;
  }
  // cgroupfs does not end a watch when its folder goes.
  ::inotify_rm_watch(inotify_.get(), node.watch);
  by_watch_.erase(node.watch);
}

// Events only say where to look: by now the name may be gone, or belong to another cgroup.
void CgroupTree::refresh(Node& parent, const std::string& name, Kind kind) {
  const std::string path = (&parent == &root_ ? "/" : parent.path + "/") + name;
  const CgroupId id = id_of(folder_of(path));
  if (const auto known = parent.children.find(name); known != parent.children.end()) {
    if (known->second->id == id) return;
    leave(*known->second);
    parent.children.erase(known);
  }
  if (id == 0) return;
  auto& child = parent.children[name] = std::make_unique<Node>(Node{.id = id, .path = path});
  enter(*child, parent.id, kind);
}

void CgroupTree::rescan() {
  rescan(root_);
}

void CgroupTree::rescan(Node& node) {
  if (node.watch < 0) watch(node);
  std::set<std::string> names = subfolders(folder_of(node.path));
  for (const auto& [name, child] : node.children) names.insert(name);
  for (const auto& name : names) refresh(node, name, Kind::kFound);
  for (auto& [name, child] : node.children) rescan(*child);
}

std::vector<CgroupChange> CgroupTree::take_changes() {
  // Bounded, so that a storm of changes cannot keep the caller from collecting.
  constexpr int kMostReads = 64;
  alignas(inotify_event) std::array<char, 16384> buffer;
  for (int reads = 0; reads < kMostReads; ++reads) {
    const ssize_t got = ::read(inotify_.get(), buffer.data(), buffer.size());
    if (got <= 0) break;
    for (const char* next = buffer.data(); next < buffer.data() + got;) {
      const auto& event = *reinterpret_cast<const inotify_event*>(next);
      next += sizeof event + event.len;
      const auto parent = by_watch_.find(event.wd);
      if ((event.mask & IN_Q_OVERFLOW) != 0) {
        rescan();
      } else if ((event.mask & IN_ISDIR) != 0 && parent != by_watch_.end()) {
        refresh(*parent->second, event.name,
                (event.mask & IN_CREATE) != 0 ? Kind::kCreated : Kind::kFound);
      }
    }
  }
  return std::exchange(changes_, {});
}

}  // namespace topdown
