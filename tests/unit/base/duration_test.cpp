#include "base/duration.h"

#include <gtest/gtest.h>

namespace topdown {
namespace {

using namespace std::chrono_literals;

TEST(Duration, ReadsPrometheusSyntax) {
  EXPECT_EQ(parse_duration("0"), 0ms);
  EXPECT_EQ(parse_duration("100ms"), 100ms);
  EXPECT_EQ(parse_duration("1m30s"), 90s);
  EXPECT_EQ(parse_duration("1y1w1d1h1m1s1ms"), (365 + 7 + 1) * 24h + 1h + 1min + 1s + 1ms);
}

TEST(Duration, ReadsFractionsExactly) {
  EXPECT_EQ(parse_duration("1.5s"), 1500ms);
  EXPECT_EQ(parse_duration("1.001s"), 1001ms);
  EXPECT_EQ(parse_duration("0.250h"), 15min);
}

TEST(Duration, RefusesAnythingElse) {
  for (const char* text : {"", "2", "s", "-1s", "1 s", "1S", "1us", "1s1m", "1s1s", "1m30", "1.s",
                           ".5s", "1.2.3s", "1,5s", "0.5ms", "1.0001s", "0x10s"}) {
    EXPECT_FALSE(parse_duration(text)) << text;
  }
}

TEST(Duration, RefusesOverflow) {
  for (const char* text : {"18446744073709551616ms", "999999999y", "1s9223372036854775807ms"}) {
    EXPECT_FALSE(parse_duration(text)) << text;
  }
}

}  // namespace
}  // namespace topdown
