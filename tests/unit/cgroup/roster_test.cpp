#include "cgroup/roster.h"

#include <gtest/gtest.h>

namespace topdown {
namespace {

class RosterOfThree : public ::testing::Test {
 protected:
  RosterOfThree() { add(1, 0, "/"); }

  bool add(CgroupId id, CgroupId parent, const std::string& path) {
    return roster_.apply({CgroupChange::Kind::kCreated, id, parent, path}, 0).has_value();
  }
  void remove(CgroupId id, double now) { roster_.apply({CgroupChange::Kind::kRemoved, id}, now); }
  std::string label(CgroupId id, const std::vector<CgroupId>& ancestors = {}) {
    return roster_.series_of(id, ancestors)->cgroup;
  }

  Roster roster_{{.depth = 1}, 3};
};

TEST_F(RosterOfThree, WorkGoesToTheNearestSelectedAncestor) {
  add(2, 1, "/a");
  EXPECT_FALSE(add(3, 2, "/a/b"));
  EXPECT_EQ(label(3), "/a");
  EXPECT_EQ(label(99, {98, 3, 2, 1}), "/a");
  EXPECT_EQ(label(99, {98}), "/");
}

TEST_F(RosterOfThree, ARemovedCgroupStaysForItsRetentionAndItsPathMayReturn) {
  add(2, 1, "/a");
  const SeriesId first = roster_.series_of(2, {})->id;
  remove(2, 10);
  roster_.tidy(129, 120);
  EXPECT_EQ(label(2), "/a");
  add(3, 1, "/a");
  EXPECT_EQ(roster_.series_of(3, {})->id, first);
  roster_.tidy(500, 120);
  EXPECT_TRUE(roster_.take_ended().empty());
  remove(3, 500);
  roster_.tidy(621, 120);
  EXPECT_EQ(roster_.take_ended(), std::vector{first});
}

TEST_F(RosterOfThree, AtTheLimitRemovedOnesGiveWayThenNewOnesFold) {
  add(2, 1, "/a");
  add(3, 1, "/b");
  remove(2, 0);
  EXPECT_TRUE(add(4, 1, "/c"));
  EXPECT_EQ(roster_.take_ended().size(), 1U);
  EXPECT_EQ(label(2), "/");
  EXPECT_FALSE(add(5, 1, "/d"));
  EXPECT_EQ(roster_.folded(), 1U);
  EXPECT_EQ(label(5), "/");

  remove(3, 1);
  EXPECT_EQ(roster_.tidy(2, 120).size(), 1U);
  EXPECT_EQ(roster_.folded(), 0U);
  EXPECT_EQ(label(5), "/d");
}

TEST_F(RosterOfThree, InAStormOfRemovalsTheLastAreForgottenAtOnce) {
  add(2, 1, "/a");
  const CgroupId last = 3 + Roster::kMostRemoved;
  for (CgroupId id = 3; id <= last; ++id) {
    add(id, 2, "/a/job");
    remove(id, 0);
  }
  EXPECT_EQ(label(last - 1), "/a");
  EXPECT_EQ(label(last), "/");
  EXPECT_EQ(label(last, {2, 1}), "/a");
}

}  // namespace
}  // namespace topdown
