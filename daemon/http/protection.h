#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <thread>

#include "base/web_config.h"

namespace topdown {

class TlsContext;

// What guards TCP: a web configuration, ready for use. The default one lets everyone in.
struct Protection {
  Protection() = default;
  // Throws Error if a certificate or key cannot be used.
  explicit Protection(WebConfig settings);

  // What it does less than, or other than, its author may think. Each names the file.
  std::vector<std::string> cautions() const;
  // Whether the clients that `earlier` let in would surely be let in again.
  bool admits_all_of(const Protection& earlier) const;

  WebConfig config;
  std::shared_ptr<const TlsContext> tls;
};

// Where a server's protection comes from.
struct WebSource {
  std::function<WebConfig()> read;  // throws if its files are unusable; empty for no protection
  std::chrono::milliseconds interval = std::chrono::seconds(1);
};

// Follows the files of a protection. It reads them, since their names can come to mean others
// through any link, and on a thread of its own, since a file system can hang.
class Renewal {
 public:
  // Its thread calls `renewed` with each change that is whole and switches nothing off.
  Renewal(WebSource source, WebConfig in_force, std::function<void(Protection)> renewed);

 private:
  // What the files hold, or why they are unusable.
  struct Reading {
    WebConfig config;
    std::string failure;

    bool operator==(const Reading&) const = default;
  };

  void follow(const std::stop_token& stop);
  Reading read() const;
  void take(const Reading& reading);

  WebSource source_;
  WebConfig in_force_;
  std::function<void(Protection)> renewed_;
  std::jthread thread_;
};

}  // namespace topdown
