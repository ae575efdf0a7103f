#include <fmt/core.h>

#include "base/files.h"
#include "base/text.h"
#include "config/settings.h"
#include "unit/config/config_fixture.h"

namespace topdown::testing {
namespace {

using ::testing::HasSubstr;

class ConfigDocumentation : public ConfigFixture {
 protected:
  const std::string example_ = read_attribute(TOPDOWND_SOURCE_DIR "/config/topdownd.yaml").value();
  const std::string manual_ = read_attribute(TOPDOWND_SOURCE_DIR "/docs/configuration.md").value();
};

TEST_F(ConfigDocumentation, TheExampleHoldsTheDefaults) {
  EXPECT_EQ(load(example_), Config{});
}

TEST_F(ConfigDocumentation, HelpStatesTheRealDefaults) {
  for (const Setting& setting : settings()) {
    if (setting.preset.empty()) continue;
    EXPECT_EQ(invoke({fmt::format("{}={}", setting.flag, setting.preset)}).config, Config{})
        << setting.flag;
  }
}

TEST_F(ConfigDocumentation, TheExampleAndTheManualMentionEverySetting) {
  for (const Setting& setting : settings()) {
    EXPECT_THAT(manual_, HasSubstr(fmt::format("| `{}` |", setting.key)));
    EXPECT_THAT(example_, ::testing::ContainsRegex(
                              fmt::format("\n[ #]*{}:", split(setting.key, '.').back())));
    if (setting.flag.empty()) continue;
    EXPECT_THAT(manual_, HasSubstr(fmt::format("| `{}` | `{}` |", setting.key, setting.flag)));
    EXPECT_THAT(example_, HasSubstr(fmt::format("# {}", setting.flag)));
  }
}

TEST_F(ConfigDocumentation, TheManualMentionsTheOtherFlagsAndEveryFamily) {
  for (const char* flag : {"--config", "--check-config", "--version", "--help"}) {
    EXPECT_THAT(manual_, HasSubstr(fmt::format("`{}", flag)));
  }
  for (const auto family : kNames<Family>) {
    EXPECT_THAT(manual_, HasSubstr(fmt::format("`{}`", family)));
  }
}

}  // namespace
}  // namespace topdown::testing
