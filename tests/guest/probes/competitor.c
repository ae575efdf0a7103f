// usage: competitor GROUPS|pinned
// Wants every counter of every CPU, as another profiler might: in groups that take turns with
// everyone else's, or in one that never gives way. Once they are open, it goes into the background
// and prints its pid.

#include <err.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { kGeneralCounters = 6, kInstRetired = 0x08, kCpuCycles = 0x11 };

static int open_event(int event, int cpu, int leader, bool pinned) {
  struct perf_event_attr attr = {
      .size = sizeof attr, .type = PERF_TYPE_RAW, .config = event, .pinned = pinned};
  const int fd = syscall(SYS_perf_event_open, &attr, -1, cpu, leader, 0);
  if (fd < 0) err(1, "cannot open event %#x on CPU %d", event, cpu);
  return fd;
}

// Cycles have a counter of their own beside the general ones.
static void open_full_group(int cpu, bool pinned) {
  const int leader = open_event(kCpuCycles, cpu, -1, pinned);
  for (int i = 0; i < kGeneralCounters; ++i) open_event(kInstRetired, cpu, leader, false);
}

int main(int argc, char** argv) {
  const bool pinned = argc == 2 && strcmp(argv[1], "pinned") == 0;
  const long groups = pinned ? 1 : argc == 2 ? strtol(argv[1], NULL, 10) : 0;
  if (groups < 1) errx(2, "usage: competitor GROUPS|pinned");
  for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); ++cpu) {
    for (long i = 0; i < groups; ++i) open_full_group(cpu, pinned);
  }
  const pid_t child = fork();
  if (child < 0) err(1, "cannot fork");
  if (child > 0) return printf("%d\n", child) < 0;
  close(STDOUT_FILENO);
  pause();
}
