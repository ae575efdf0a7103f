#include "app/log.h"

#include <gmock/gmock.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/ostream_sink.h>

#include <sstream>

#include "base/text.h"

namespace topdown {
namespace {

using ::testing::ElementsAre;

class Repeats : public ::testing::Test {
 protected:
  Repeats() { out_->set_pattern("%l: %v"); }

  std::vector<std::string> take_lines() {
    const std::string text = text_.str();
    text_.str("");
    const auto lines = split(text, '\n');
    return {lines.begin(), lines.end()};
  }

  double now_ = 0;
  std::ostringstream text_;
  spdlog::sink_ptr out_ = std::make_shared<spdlog::sinks::ostream_sink_st>(text_);
  spdlog::logger log_{"test", std::make_shared<RepeatLimiter>(out_, [this] { return now_; })};
};

TEST_F(Repeats, AreCountedAndToldOfWhenTheMinuteEnds) {
  for (int cpu = 0; cpu < 500; ++cpu) log_.error("CPU {} failed", cpu);
  EXPECT_EQ(take_lines().size(), 10);
  log_.error("something else");
  now_ = 59;
  log_.flush();
  EXPECT_THAT(take_lines(), ElementsAre("error: something else"));
  now_ = 60;
  log_.flush();
  log_.error("CPU 7 failed");
  EXPECT_THAT(take_lines(),
              ElementsAre("error: suppressed 490 more, the last of them: CPU 499 failed",
                          "error: CPU 7 failed"));
}

TEST_F(Repeats, AFloodOfDifferentMessagesIsBoundedAndHidesNoGraverOne) {
  for (std::size_t i = 0; i < 2500; ++i) {
    log_.warn("{}a{}", std::string(i / 50 + 1, 'x'), std::string(i % 50, 'y'));
  }
  EXPECT_EQ(take_lines().size(), 110);
  log_.error("grave");
  now_ = 60;
  log_.flush();
  EXPECT_THAT(take_lines(),
              ElementsAre("error: grave", ::testing::StartsWith("warning: suppressed 2390 more")));
}

}  // namespace
}  // namespace topdown
