#include <gmock/gmock.h>

#include "pmu/encoding.h"
#include "pmu/event_group.h"
#include "pmu/permission.h"
#include "support/fake_host.h"

namespace topdown {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using testing::FakeHost;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

TEST(CpuList, ReadsAndWritesTheKernelsNotation) {
  EXPECT_THAT(parse_cpu_list("0,2-4,7"), ElementsAre(0, 2, 3, 4, 7));
  EXPECT_THAT(parse_cpu_list(""), ElementsAre());
  EXPECT_EQ(format_cpu_list({0, 2, 3, 4, 7}), "0,2-4,7");
  for (const char* bad : {"3-1", "a", "1-", "0-99999999", "2,1", "0-65535,0-65535"}) {
    EXPECT_THROW(parse_cpu_list(bad), Error) << bad;
  }
}

TEST(Encoding, ARefusalShowsControlCharactersAsText) {
  const Pmu pmu{.name = "cpu", .formats = {{"event", "config:0-7"}}};
  EXPECT_THAT([&] { encode(pmu, "a\x1b=1"); }, ThrowsMessage<Error>(HasSubstr(R"('a\x1b')")));
  EXPECT_THAT([&] { encode(pmu, "event=\x1b"); }, ThrowsMessage<Error>(HasSubstr(R"(=\x1b)")));
}

TEST(Host, AnX86IdentityIsHexadecimalAfterTheFamily) {
  FakeHost fake;
  fake.add_sapphire_rapids();
  fake.identify_x86("AuthenticAMD", 25, 17, true);
  const Host host = discover_host(fake.paths(), "");
  EXPECT_EQ(host.pmus.at(0).cpuid, "AuthenticAMD-25-11-A");
  EXPECT_EQ(host.virtualized, true);
  EXPECT_EQ(discover_host(fake.paths(), "GenuineIntel-6-55-7").pmus.at(0).cpuid,
            "GenuineIntel-6-55-7");
}

TEST(Host, EachArmPmuHasTheIdentityOfItsOwnCpus) {
  FakeHost fake("0-3");
  fake.add_arm("big", {.type = 8, .cpus = {2, 3}}, 0x410fd490, {});
  fake.add_arm("little", {.type = 9, .cpus = {0, 1}}, 0x410fd034, {});
  fake.folder().write("sys/bus/event_source/devices/big/caps/slots", "0x00000005\n");
  const Host host = discover_host(fake.paths(), "");
  ASSERT_EQ(host.pmus.size(), 2U);
  EXPECT_EQ(host.pmus[0].cpuid, "0x00000000410fd490");
  EXPECT_EQ(host.pmus[0].slots, 5U);
  EXPECT_EQ(host.pmus[1].cpuid, "0x00000000410fd034");
  EXPECT_EQ(host.virtualized, std::nullopt);
}

TEST(Host, UncorePmusAndThoseWithoutAnOnlineCpuAreSkipped) {
  FakeHost fake;
  fake.add_alder_lake();
  fake.write_cpu("online", "0");
  fake.folder().write("sys/bus/event_source/devices/uncore_imc/type", "20");
  fake.folder().write("sys/bus/event_source/devices/uncore_imc/cpumask", "0");
  const Host host = discover_host(fake.paths(), "");
  ASSERT_EQ(host.pmus.size(), 1U);
  EXPECT_EQ(host.pmus[0].name, "cpu_core");
}

TEST(Host, AnAliasKeepsItsScale) {
  FakeHost fake;
  fake.add_pmu("cpu", {}, {{"events/Total", "event=0x3c"}, {"events/Total.scale", "4"}});
  EXPECT_THAT(discover_host(fake.paths(), "").pmus.at(0).aliases,
              ElementsAre(std::pair<const std::string, Alias>("total", {"event=0x3c", 4})));
}

class Group : public ::testing::Test {
 protected:
  Group() {
    fake_.add_sapphire_rapids();
    fake_.kernel.in_trial = false;
  }

  FakeHost fake_;
  GroupSpec spec_{.type = PERF_TYPE_RAW,
                  .events = {{.name = "a", .config = {0x3c}}, {.name = "b", .config = {0xc0}}}};
  std::array<Count, 2> gains_;
};

TEST_F(Group, GivesEachIntervalsOwnGainAndTimes) {
  EventGroup group(fake_.kernel, spec_, Target::whole_cpu(1));
  group.start();
  for (const double duty : {0.5, 0.25}) {
    fake_.kernel.run(
        {.cpu = 1, .seconds = 2, .rates = {{0xc0, 100}}, .duty = [=](int) { return duty; }});
    ASSERT_TRUE(group.read_gain(gains_));
    EXPECT_DOUBLE_EQ(gains_[1].value, 200 * duty);
    EXPECT_DOUBLE_EQ(gains_[1].enabled, 2);
    EXPECT_DOUBLE_EQ(gains_[1].running, 2 * duty);
  }
}

TEST_F(Group, KnowsThatHotplugKilledIt) {
  EventGroup group(fake_.kernel, spec_, Target::whole_cpu(1));
  fake_.kernel.set_online(1, false);
  fake_.kernel.set_online(1, true);
  EXPECT_FALSE(group.read_gain(gains_));
}

TEST_F(Group, PinsNothingAndOpensOnlyTheLeaderDisabled) {
  spec_.mode = Mode::kKernel;
  spec_.events[1].mode = Mode::kUser;
  const EventGroup group(fake_.kernel, spec_, Target::whole_cpu(0));
  const perf_event_attr& leader = fake_.kernel.events().at(group.fds()[0]).attr;
  const perf_event_attr& member = fake_.kernel.events().at(group.fds()[1]).attr;
  EXPECT_TRUE(leader.disabled && !member.disabled && !leader.pinned && !leader.exclude_guest);
  EXPECT_TRUE(leader.exclude_user && !leader.exclude_kernel);
  EXPECT_TRUE(!member.exclude_user && member.exclude_kernel);
}

TEST_F(Group, AFailureNamesEventCpuAndCauseAndLeaksNothing) {
  fake_.kernel.most_descriptors = 1;
  EXPECT_THAT([&] { EventGroup(fake_.kernel, spec_, Target::whole_cpu(1)).start(); },
              ThrowsMessage<Error>("cannot open b (0xc0) on CPU 1: Too many open files"));
  EXPECT_TRUE(fake_.kernel.events().empty());
}

TEST(Permission, DebiansLevelDemandsSysAdmin) {
  FakeHost fake;
  fake.kernel.open_error = EACCES;
  fake.folder().write("proc/sys/kernel/perf_event_paranoid", "3\n");
  fake.folder().write("proc/self/status", "CapEff:\t000000c000000000\nSeccomp:\t2\n");
  EXPECT_THAT([&] { demand_permission(fake.kernel, fake.paths()); },
              ThrowsMessage<Error>(AllOf(HasSubstr("perf_event_paranoid is 3"),
                                         HasSubstr("lacks CAP_SYS_ADMIN."),
                                         HasSubstr("seccomp profile must allow"))));
}

TEST(Permission, TheUpstreamLevelDoesNot) {
  const FakeHost fake;
  fake.folder().write("proc/sys/kernel/perf_event_paranoid", "2\n");
  fake.folder().write("proc/self/status", "CapEff:\t0000000000000000\nSeccomp:\t0\n");
  EXPECT_THAT(explain_denial(fake.paths()),
              AllOf(HasSubstr("lacks CAP_PERFMON CAP_BPF."), Not(HasSubstr("CAP_SYS_ADMIN"))));
}

}  // namespace
}  // namespace topdown
