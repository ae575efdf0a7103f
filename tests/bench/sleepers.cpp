// Puts a task in each cgroup folder on its input, up to an empty line, and prints "ready". Each
// task wakes once a second until the input is closed.

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <iostream>
#include <string>

int main() {
  constexpr int kPeriodMs = 1000;
  int count = 0;
  for (std::string folder; std::getline(std::cin, folder) && !folder.empty(); ++count) {
    const pid_t sleeper = ::fork();
    if (sleeper == 0) {
      pollfd closed = {.fd = STDIN_FILENO};
      for (int ms = count % kPeriodMs; ::poll(&closed, 1, ms) == 0;) ms = kPeriodMs;
      ::_exit(0);
    }
    if (sleeper < 0 || !(std::ofstream(folder + "/cgroup.procs") << sleeper << std::flush)) {
      std::perror(folder.c_str());
      return 1;
    }
  }
  std::cout << "ready" << std::endl;
  while (count-- > 0) ::wait(nullptr);
}
