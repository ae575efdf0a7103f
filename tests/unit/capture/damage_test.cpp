// Damaged files that once gave a wrong result.

#include <gmock/gmock.h>

#include "capture/analysis.h"
#include "support/temp_dir.h"

namespace topdown::capture {
namespace {

using ::testing::HasSubstr;

std::string refusal_of(const std::string& text) {
  const testing::TempDir folder;
  try {
    analyze(folder.write("capture", text), {"GenuineIntel-6-8F-8", true});
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(DamagedCapture, ARunTimeBeyondACounterIsRefused) {
  const auto line = [](const std::string& time) { return "5,,cycles," + time + ",100.00,,\n"; };
  EXPECT_EQ(refusal_of(line("18446744073709551615")), "");
  EXPECT_THAT(refusal_of(line(std::string(99, '9'))), HasSubstr("line 1: the run time is more"));
}

}  // namespace
}  // namespace topdown::capture
