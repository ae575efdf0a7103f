#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "account/snapshot.h"

namespace topdown {

// Plays a capture or a recording for ever, one of its intervals at a time. Counters keep rising.
class Replay {
 public:
  // Reads the whole file once, and throws Error at its first fault. `cpuid` may be empty.
  Replay(const std::filesystem::path& file, const std::string& cpuid, std::optional<bool> smt,
         int level);
  Replay(Replay&& other) noexcept;
  Replay& operator=(Replay&& other) noexcept;
  ~Replay();

  // The next interval, stretched to `seconds`. Sets the time, and of the status the source, the
  // host and the CPUs. Throws Error only if the file has changed.
  Snapshot next(double uptime, double seconds);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace topdown
