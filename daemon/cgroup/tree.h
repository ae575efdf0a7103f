#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/fd.h"

namespace topdown {

// The inode number of a cgroup's folder. A path comes back when a service restarts; an id does not.
using CgroupId = std::uint64_t;

struct CgroupChange {
  enum class Kind : std::uint8_t {
    kCreated,  // just now, so nothing of its work has been charged yet
    kFound,    // by a scan, and of unknown age
    kRemoved,
  };

  Kind kind;
  CgroupId id = 0;
  CgroupId parent = 0;  // 0 for the root
  std::string path;     // "/system.slice/nginx.service", in the host's bytes
};

// Follows a cgroup hierarchy with inotify. Parents come before their children and go after them.
class CgroupTree {
 public:
  explicit CgroupTree(std::filesystem::path root);

  // Readable when there are changes to take; negative without inotify.
  int fd() const { return inotify_.get(); }

  // The changes since the last call. The first call gives the whole tree.
  std::vector<CgroupChange> take_changes();

  // Whether inotify's limits leave folders unwatched, so that only rescan() finds their children.
  bool needs_rescans() const { return unwatched_ > 0; }
  void rescan();

 private:
  struct Node {
    CgroupId id = 0;
    std::string path;
    int watch = -1;
    std::map<std::string, std::unique_ptr<Node>> children;
  };

  std::filesystem::path folder_of(const std::string& path) const;
  void enter(Node& node, CgroupId parent, CgroupChange::Kind kind);
  void leave(Node& node);
  void watch(Node& node);
  void refresh(Node& parent, const std::string& name, CgroupChange::Kind kind);
  void rescan(Node& node);

  std::filesystem::path root_folder_;
  Fd inotify_;
  Node root_;
  std::unordered_map<int, Node*> by_watch_;
  std::size_t unwatched_ = 0;
  std::vector<CgroupChange> changes_;
};

}  // namespace topdown
