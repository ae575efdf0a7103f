// usage: switch_load CPU CGROUP_FOLDER
// Passes a byte to and fro with a partner in that cgroup, both on that CPU. For each number of
// seconds on its input it runs that long, and prints two figures for each batch: the nanoseconds of
// a switch, and those of the same calls without one.

#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

namespace {

constexpr int kRoundTrips = 150;  // in a batch

void demand(bool done, const char* what) {
  if (done) return;
  std::perror(what);
  ::_exit(1);
}

double nanoseconds(clockid_t clock) {
  timespec now{};
  ::clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) * 1e9 + static_cast<double>(now.tv_nsec);
}

void pass(int to, int from, int times) {
  for (char byte = 0; times > 0; --times) {
    demand(::write(to, &byte, 1) == 1 && ::read(from, &byte, 1) == 1, "no partner");
  }
}

// How fast the machine is just now. The median leaves out cold caches and interrupts.
double gauge(const std::array<int, 2>& loop) {
  constexpr int kPasses = 12;
  std::array<double, 3> times{};
  for (double& time : times) {
    const double began = nanoseconds(CLOCK_MONOTONIC);
    pass(loop[1], loop[0], kPasses);
    time = (nanoseconds(CLOCK_MONOTONIC) - began) / kPasses;
  }
  std::sort(times.begin(), times.end());
  return times[1];
}

// In real time, no third task gets in between, and every round trip is the same two switches.
void take_turns_on(int cpu) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(cpu, &cpus);
  demand(::sched_setaffinity(0, sizeof cpus, &cpus) == 0, "cannot pin to the CPU");
  const sched_param priority = {.sched_priority = 1};
  demand(::sched_setscheduler(0, SCHED_FIFO, &priority) == 0, "cannot run in real time");
}

}  // namespace

int main(int argc, char** argv) {
  errno = EINVAL;
  demand(argc == 3, "usage: switch_load CPU CGROUP_FOLDER");
  take_turns_on(std::atoi(argv[1]));
  std::array<int, 2> ping{};
  std::array<int, 2> pong{};
  std::array<int, 2> loop{};
  for (auto* ends : {&ping, &pong, &loop}) demand(::pipe(ends->data()) == 0, "cannot make a pipe");
  const pid_t partner = ::fork();
  demand(partner >= 0, "cannot fork");
  if (partner == 0) {
    ::close(ping[1]);
    for (char byte = 0; ::read(ping[0], &byte, 1) == 1;) {
      demand(::write(pong[1], &byte, 1) == 1, "no partner");
    }
    return 0;
  }
  ::close(pong[1]);
  demand((std::ofstream(std::string(argv[2]) + "/cgroup.procs") << partner << std::flush).good(),
         "cannot enter the cgroup");
  clockid_t partners_clock = 0;
  demand(::clock_getcpuclockid(partner, &partners_clock) == 0, "cannot read the partner's clock");
  // CPU time has all of both tasks' switches, and nothing of other tasks or of the hypervisor.
  const auto spent = [&] {
    return nanoseconds(CLOCK_THREAD_CPUTIME_ID) + nanoseconds(partners_clock);
  };

  for (double seconds = 0; std::cin >> seconds;) {
    std::vector<double> figures;
    for (double all = 0; all < seconds * 1e9;) {
      const double began = spent();
      pass(ping[1], pong[0], kRoundTrips);
      const double batch = spent() - began;
      all += batch;
      figures.insert(figures.end(), {batch / (2 * kRoundTrips), gauge(loop)});
    }
    for (const double figure : figures) std::cout << figure << ' ';
    std::cout << std::endl;
  }
  ::close(ping[1]);
  ::wait(nullptr);
}
