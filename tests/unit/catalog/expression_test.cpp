#include "catalog/expression.h"

#include <cmath>
#include <random>

#include "catalog/compiler.h"
#include "unit/catalog/consult.h"

namespace topdown::testing {
namespace {

// Events are raw codes here, such as r1.
Formula compile(const std::string& text, const Host& host = sapphire_rapids()) {
  const Model empty;
  const Model operators;
  Compiler compiler(host, host.pmus[0], {empty, empty, operators});
  return compiler.metric("m", {Expression(text, "test")}, {{&empty}}).formula;
}

double value(const std::string& text) {
  return value_of(compile(text), {{1, 10}, {2, 4}});
}

std::string fault(const std::string& text) {
  try {
    compile(text);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(Expression, FollowsPerfsPrecedence) {
  const std::map<std::string, double> cases = {
      {"r1 + r2 * 2", 18},
      {"r1 - r2 - 1", 5},
      {"r1 / r2 / 5", 0.5},
      {"-r1 + -(-r2)", -6},
      {"r1 % r2", 2},
      {"10.9 % 4.9", 2},
      {"r1 > r2 + 7", 0},
      {"r2 < r1 & r1 > 5", 1},
      {"1 | 1 ^ 1", 1},
      {"1 ^ 1 & 0", 1},
      {"r2 & 2", 1},
      {"r1 + 1 if r2 > 5 else r2 + 2", 6},
      {"1 if 0 else 2 if r1 else 3", 2},
      {"min(r1, r2) + max(r1, 1 if r2 else 50)", 14},
      {"d_ratio(r1, r2) + d_ratio(r1, r3)", 2.5},
      {"1e3*r2 - 5e-1 + .25 + 2.", 4001.75},
      {"#SMT_on + #core_wide + #num_cpus_online", 3},
      {"source_count(r1) * duration_time", 1},
      {"has_event(slots) + 2 * has_event(no.such)", 1},
      {"cpu@event\\=1@ + cpu@r2@", 14},
      {"strcmp_cpuid_str(GenuineIntel\\-6\\-8F) + 2 * strcmp_cpuid_str(0x410fd490)", 1},
      {" r1\r\n\t+ r2 ", 14}};
  for (const auto& [text, expected] : cases) EXPECT_DOUBLE_EQ(value(text), expected) << text;
}

TEST(Expression, NeverTurnsAnUnmeasuredValueIntoANumber) {
  for (const auto* text : {"r1 / r3", "max(r1 / r3, 0)", "max(0, r1 / r3)", "min(r3 / r3, 1)",
                           "1 if r1 / r3 else 2", "r1 / r3 > 1", "0 * (r1 / r3)", "r1 % r3",
                           "d_ratio(r1 / r3, r3)", "r1 + NaN", "r1 * 1e308"}) {
    EXPECT_TRUE(std::isnan(value(text))) << text;
  }
  EXPECT_EQ(value("r1 / r3 if r3 > 0 else r2"), 4);
  EXPECT_TRUE(std::isnan(Formula().evaluate({}, 1)));
}

TEST(Expression, NamesThePositionOfAFault) {
  const std::map<std::string, std::string> cases = {
      {"", "test, position 1: expected a number, a name or '(', found the end"},
      {"r1 $ r2", "position 4: expected an operator, found '$'"},
      {"r1 <= r2", "position 5: expected a number, a name or '(', found '='"},
      {"(r1 + r2", "position 9: expected ')', found the end"},
      {"r1 if r2", "position 9: expected 'else'"},
      {"min(r1)", "position 7: expected ','"},
      {"1 + mn(r1, 2)", "position 5: unknown function mn; did you mean min"},
      {"#smt_om", "position 1: unknown literal #smt_om; did you mean #smt_on"},
      {"1e999", "position 1: the number is out of range"},
      {"strcmp_cpuid_str(0xzz)", "position 1: '0xzz' is not a MIDR"}};
  for (const auto& [text, message] : cases) EXPECT_THAT(fault(text), HasSubstr(message)) << text;
}

TEST(Expression, HasLimits) {
  EXPECT_EQ(value(std::string(100, '(') + "r1" + std::string(100, ')')), 10);
  EXPECT_THAT(fault(std::string(8000, '(')), HasSubstr("limit of 128 levels"));
  EXPECT_THAT(fault(std::string(8000, '-')), HasSubstr("limit of 128 levels"));
  std::string sum = "1";
  for (int i = 0; i < 4000; ++i) sum += "+1";
  EXPECT_THAT(fault(sum), HasSubstr("limit of 128 levels"));
  EXPECT_THAT(fault(sum + sum), HasSubstr("limit of 8192 characters"));
}

TEST(Expression, RandomTextIsAFormulaOrAFaultWithAPosition) {
  const std::vector<std::string> pieces = {"r1",     "r2", "2",  " ",    "+", "-",
                                           "/",      "(",  ")",  "min(", ",", " if ",
                                           " else ", "#",  "\\", ".",    "e", "\xff"};
  std::mt19937 random(1);
  int parsed = 0;
  for (int i = 0; i < 5000; ++i) {
    std::string text;
    for (auto length = random() % 8; length > 0; --length) text += pieces[random() % pieces.size()];
    try {
      parsed += static_cast<int>(!Expression(text, "test").nodes().empty());
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), ::testing::StartsWith("test, position ")) << text;
    }
  }
  EXPECT_GT(parsed, 100);
}

TEST(Formula, CountsOnlyWhatItNeeds) {
  EXPECT_THAT(names_of(compile("r1 + r01 if #smt_on else no.such").inputs()), ElementsAre("r1"));
  EXPECT_THAT(names_of(compile("r2 * has_event(r1)").inputs()), ElementsAre("r2"));
  // perf's way of pulling an event into a group.
  EXPECT_THAT(names_of(compile("r1 + 0 * r2").inputs()), ElementsAre("r1", "r2"));
}

TEST(Formula, AppliesTheScaleOfSysfs) {
  const Host host = host_with(intel_pmu("55-7", bubble_aliases(1, false)));
  EXPECT_EQ(value_of(compile("topdown\\-total\\-slots", host), {{0x3c, 100}}), 400);
}

TEST(Formula, TakesItsInputsInAnotherOrder) {
  const Formula formula = compile("r1 - r2");
  const auto events = compile("r3 + r2 + r1").inputs();
  EXPECT_EQ(formula.over(events).evaluate(std::vector<double>{100, 4, 10}, 1), 6);
  EXPECT_THROW(formula.over({events[0], events[1]}), Error);
}

TEST(Formula, ListsTheEventsOfEachRatio) {
  const auto ratios = compile("(r1 + r2) / r3 - r4 / 2 + d_ratio(r5, r1)").ratios();
  ASSERT_EQ(ratios.size(), 2);
  EXPECT_THAT(names_of(ratios[0]), ElementsAre("r1", "r2", "r3"));
  EXPECT_THAT(names_of(ratios[1]), ElementsAre("r1", "r5"));
}

TEST(Formula, IsLinearOnlyIfItsResultsAddUp) {
  for (const auto* text : {"r1", "r1 - 2 * r2", "-(r1 + r2) / (2 + 2)", "r1 if #smt_on else 3"}) {
    EXPECT_TRUE(compile(text).is_linear()) << text;
  }
  for (const auto* text : {"r1 + 1", "r1 * r2", "r1 / r2", "1 / r1", "max(r1, 0)", "3",
                           "r1 / duration_time", "r1 + duration_time", "r1 if r2 else r3"}) {
    EXPECT_FALSE(compile(text).is_linear()) << text;
  }
}

}  // namespace
}  // namespace topdown::testing
