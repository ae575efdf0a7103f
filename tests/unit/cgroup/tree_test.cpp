#include "cgroup/tree.h"

#include <gmock/gmock.h>

#include "base/files.h"
#include "base/text.h"
#include "cgroup/hierarchy.h"
#include "support/temp_dir.h"

namespace topdown {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;

class Tree : public ::testing::Test {
 protected:
  Tree() { fs::create_directories(root_ / "a/b"); }

  // "+" is created, "=" found and "-" removed.
  static std::vector<std::string> changes(CgroupTree& tree) {
    std::vector<std::string> lines;
    for (const auto& change : tree.take_changes()) {
      lines.push_back("+=-"[static_cast<int>(change.kind)] + change.path);
    }
    return lines;
  }

  testing::TempDir folder_;
  fs::path root_ = folder_.path() / "root";
};

TEST_F(Tree, GivesParentsFirstAndRemovesThemLast) {
  folder_.write("root/a/cpu.stat", "");
  CgroupTree tree(root_);
  EXPECT_THAT(changes(tree), ElementsAre("=/", "=/a", "=/a/b"));
  fs::create_directories(root_ / "a/b/c/d");
  EXPECT_THAT(changes(tree), ElementsAre("+/a/b/c", "+/a/b/c/d"));
  fs::rename(root_ / "a/b", folder_.path() / "away");
  EXPECT_THAT(changes(tree), ElementsAre("-/a/b/c/d", "-/a/b/c", "-/a/b"));
  EXPECT_EQ(tree.unwatched() + tree.unfollowed(), 0);
}

TEST_F(Tree, APathThatCameBackIsANewCgroup) {
  CgroupTree tree(root_);
  const CgroupId first = tree.take_changes().back().id;
  fs::rename(root_ / "a/b", folder_.path() / "away");  // keeps its inode in use
  fs::create_directory(root_ / "a/b");
  const auto found = tree.take_changes();
  ASSERT_EQ(found.size(), 2U);
  EXPECT_EQ(found[0].id, first);
  EXPECT_NE(found[1].id, first);
}

TEST_F(Tree, AnOverflowOfTheQueueLosesNoCgroup) {
  const auto queue = parse_unsigned(*read_attribute("/proc/sys/fs/inotify/max_queued_events"));
  if (*queue > 100000) GTEST_SKIP() << "this host's inotify queue takes too long to fill";
  CgroupTree tree(root_);
  folder_.write("root/one", "");
  tree.take_changes();
  for (std::uint64_t i = 0; i <= *queue / 4; ++i) {
    fs::rename(root_ / "one", root_ / "other");
    fs::rename(root_ / "other", root_ / "one");
  }
  fs::create_directory(root_ / "a/late");
  EXPECT_THAT(changes(tree), ElementsAre("=/a/late"));
}

TEST_F(Tree, PastTheLimitOfWatchesARescanFindsWhatNoEventTold) {
  CgroupTree tree(root_, {.watches = 1});
  tree.take_changes();
  EXPECT_EQ(tree.unwatched(), 2);
  fs::create_directory(root_ / "a/new");
  fs::remove(root_ / "a/b");
  EXPECT_THAT(changes(tree), ElementsAre());
  tree.rescan();
  EXPECT_THAT(changes(tree), ElementsAre("-/a/b", "=/a/new"));
}

TEST_F(Tree, CgroupsPastItsCountAreCountedAndFollowedWhenThereIsRoom) {
  CgroupTree tree(root_, {.cgroups = 4});
  tree.take_changes();
  for (const char* name : {"c", "d/below", "e"}) fs::create_directories(root_ / name);
  EXPECT_THAT(changes(tree), ElementsAre("+/c"));
  EXPECT_EQ(tree.unfollowed(), 2);
  for (const char* name : {"a", "e"}) fs::remove_all(root_ / name);
  tree.take_changes();
  tree.rescan();
  EXPECT_THAT(changes(tree), ElementsAre("=/d", "=/d/below"));
  EXPECT_EQ(tree.unfollowed(), 0);
}

TEST_F(Tree, DepthAndTheLengthOfAllPathsAreLimited) {
  fs::create_directories(root_ / "a/b/c/d");
  for (const TreeLimits& limits : {TreeLimits{.depth = 2}, TreeLimits{.path_bytes = 12}}) {
    CgroupTree tree(root_, limits);
    tree.rescan();
    EXPECT_THAT(changes(tree), ElementsAre("=/", "=/a", "=/a/b"));
    EXPECT_EQ(tree.unfollowed(), 1);
  }
}

class Mounts : public ::testing::Test {
 protected:
  CgroupMounts find(const std::string& table, const std::optional<fs::path>& within = {}) {
    folder_.write("self/mountinfo", "1 0 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n" + table);
    return find_cgroup_mounts(folder_.path(), within);
  }

  testing::TempDir folder_;
};

TEST_F(Mounts, PrefersTheWholeTreeToABindMount) {
  const auto mounts = find(
      "2 1 0:9 /a.slice /run/part rw - cgroup2 none rw\n"
      "3 1 0:9 / /sys/fs/c\\040group rw shared:2 master:3 - cgroup2 none rw\n"
      "4 1 0:8 / /sys/fs/cgroup/cpu rw - cgroup none rw,cpu\n");
  EXPECT_EQ(mounts.v2, "/sys/fs/c group");
  EXPECT_EQ(mounts.perf_event_v1, std::nullopt);
}

TEST_F(Mounts, AFolderMayBeAboveTheMountsOrInsideOne) {
  const fs::path host = fs::canonical(folder_.path()) / "host";
  fs::create_directories(host / "unified/a");
  const std::string table = "2 1 0:9 / /elsewhere rw - cgroup2 none rw\n3 1 0:9 / " +
                            host.string() + "/unified rw - cgroup2 none rw\n4 1 0:8 / " +
                            host.string() + "/perf rw - cgroup none rw,perf_event\n";
  EXPECT_EQ(find(table, host).v2, host / "unified");
  EXPECT_EQ(find(table, host).perf_event_v1, host / "perf");
  EXPECT_EQ(find(table, host / "unified/a/").v2, host / "unified/a");
}

TEST_F(Mounts, WithoutAnyTheErrorHasTheCure) {
  EXPECT_THAT([&] { find(""); },
              ::testing::ThrowsMessage<Error>(::testing::HasSubstr("mount -t cgroup2")));
}

}  // namespace
}  // namespace topdown
