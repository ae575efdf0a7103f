#pragma once

#include <chrono>
#include <string>

#include "account/snapshot.h"

namespace topdown {

// What systemd is told. Without NOTIFY_SOCKET, nothing is sent.
class Supervisor {
 public:
  using Clock = std::chrono::steady_clock;

  Supervisor();

  // Only the collecting thread may call this, so that the watchdog bites when that is stuck.
  // Returns when the next call is due.
  Clock::time_point keep_alive();

  // Call once the snapshot is being served. The first one, and that after a reload, mean ready.
  void served(const Snapshot& snapshot);

  void reloading();
  static void stopping();

 private:
  Clock::duration ping_period_{};
  Clock::time_point next_ping_ = Clock::time_point::max();
  bool is_ready_ = false;
  std::string status_;
};

// One line: what is measured, and whatever is amiss.
std::string status_line(const Snapshot& snapshot);

}  // namespace topdown
