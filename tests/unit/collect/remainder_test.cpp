#include "collect/remainder.h"

#include <gtest/gtest.h>

#include <random>

namespace topdown {
namespace {

Count own(Remainder& remainder, const Count& whole, const Count& child) {
  remainder.subtract(child);
  return remainder.take(whole);
}

TEST(Remainder, ParentAndChildAreScaledByTheirOwnTimes) {
  Remainder remainder;
  const Count count = own(remainder, {500, 10, 5}, {150, 4, 1});
  EXPECT_DOUBLE_EQ(count.scaled(), 1000 - 600);
  EXPECT_DOUBLE_EQ(count.enabled, 6);
  EXPECT_LT(count.running / count.enabled, 0.5);
}

TEST(Remainder, SkewBetweenReadsIsCarried) {
  Remainder remainder;
  EXPECT_EQ(own(remainder, {100, 1, 1}, {110, 1.1, 1.1}).enabled, 0);
  const Count count = own(remainder, {200, 2, 2}, {90, 0.9, 0.9});
  EXPECT_DOUBLE_EQ(count.value, 100);
  EXPECT_DOUBLE_EQ(count.enabled, 1);
}

TEST(Remainder, AChildThatNeverRanIsNotChargedToItsParent) {
  Remainder remainder;
  EXPECT_DOUBLE_EQ(own(remainder, {1000, 10, 10}, {0, 4, 0}).scaled(), 600);
}

TEST(Remainder, ASliverOfOwnWorkBesideMultiplexedChildrenIsUnknown) {
  Remainder remainder;
  EXPECT_FALSE(own(remainder, {530, 10.01, 5}, {480, 10, 5}).can_be_scaled());
}

TEST(Remainder, NoiseNeverGivesWorkToAParentThatHasNone) {
  std::mt19937 random(1);
  std::normal_distribution<double> noise(500, 25);
  Remainder remainder;
  for (int i = 0; i < 1000; ++i) {
    ASSERT_EQ(own(remainder, {noise(random), 1, 0.5}, {noise(random), 1, 0.5}).value, 0);
  }
  EXPECT_DOUBLE_EQ(own(remainder, {700, 1, 1}, {}).value, 700);
}

}  // namespace
}  // namespace topdown
