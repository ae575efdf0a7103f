#pragma once

#include <mutex>
#include <optional>

#include "base/fd.h"
#include "serve/orders.h"

namespace topdown {

// Signals, and orders from the server's thread, for the thread that counts.
class Inbox {
 public:
  struct Mail {
    bool stop = false;
    bool reload = false;
    std::optional<FocusOrder> focus;  // the latest
  };

  // Must come before any thread starts, since threads inherit the mask of signals.
  Inbox();

  Orders orders();

  // Readable when there is mail.
  int fd() const { return signals_.get(); }
  Mail take();

 private:
  Fd signals_;
  std::mutex mutex_;
  std::optional<FocusOrder> focus_;
  bool wants_reload_ = false;
  std::uint64_t reloads_ = 0;  // that have been taken
};

}  // namespace topdown
