#include "app/daemon.h"

#include <poll.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <array>

#include "app/inbox.h"
#include "app/monitor.h"
#include "base/version.h"
#include "capture/replay.h"
#include "http/server.h"
#include "pmu/permission.h"
#include "serve/routes.h"

namespace topdown {
namespace {

using Clock = std::chrono::steady_clock;

// The first interval is short, so that the daemon is ready at once whatever --interval says.
constexpr std::chrono::milliseconds kFirstInterval{100};

double steady_seconds() {
  return std::chrono::duration<double>(Clock::now().time_since_epoch()).count();
}

// Each event on each CPU is a descriptor, and the usual soft limit is 1,024.
void raise_descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

std::string url_of(const ListenAddress& address) {
  const bool anywhere = address.host.empty() || address.host == "::" || address.host == "0.0.0.0";
  const std::string host = anywhere                                      ? "localhost"
                           : address.host.find(':') != std::string::npos ? "[" + address.host + "]"
                                                                         : address.host;
  return fmt::format("http://{}:{}/metrics", host, address.port);
}

// The server, and the rhythm in which snapshots reach it.
class Publisher {
 public:
  Publisher(const Config& config, Orders orders)
      : socket_(config.socket),
        routes_(std::move(orders)),
        server_(config.web.listen_addresses, config.socket,
                [this](const Request& request) { return routes_.answer(request); }) {}

  // Returns whether a descriptor became readable before the interval ended.
  bool wait(std::span<pollfd> sources) {
    if (deadline_ == Clock::time_point()) deadline_ = Clock::now() + kFirstInterval;
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - Clock::now());
    return left.count() > 0 &&
           ::poll(sources.data(), sources.size(), static_cast<int>(left.count())) != 0;
  }

  void publish(Snapshot snapshot, Config::Duration interval) {
    routes_.publish(std::make_shared<const Snapshot>(std::move(snapshot)));
    server_.wake();
    if (!std::exchange(ready_, true)) {
      for (const auto& address : server_.addresses()) spdlog::info("serving {}", url_of(address));
      spdlog::info("serving the socket {}", socket_.string());
    }
    // An interval that was cut short begins the rhythm anew, and missed ones are not made up for.
    const auto now = Clock::now();
    deadline_ =
        deadline_ <= now && now < deadline_ + interval ? deadline_ + interval : now + interval;
  }

 private:
  std::filesystem::path socket_;
  Routes routes_;
  HttpServer server_;
  Clock::time_point deadline_;
  bool ready_ = false;
};

void count(const Config& config, const std::function<Config()>& reread, Inbox& inbox) {
  raise_descriptor_limit();
  // Before the socket, whose folder an unprivileged user cannot make either.
  demand_permission(linux_syscalls(), host_paths(config));
  Publisher publisher(config, inbox.orders());
  Monitor monitor(config, choose_hierarchy(config), linux_syscalls(), steady_seconds);

  std::array<pollfd, 2> sources{{{inbox.fd(), POLLIN}, {monitor.cgroup_changes_fd(), POLLIN}}};
  for (;;) {
    while (publisher.wait(sources) && sources[0].revents == 0) monitor.follow_cgroups();
    const Inbox::Mail mail = inbox.take();
    if (mail.stop) return;
    if (mail.reload) {
      monitor.reload(reread);
      spdlog::set_level(spdlog::level::from_str(monitor.config().log_level));
    }
    if (mail.focus) monitor.focus(mail.focus->cgroup, mail.focus->metrics, mail.focus->seconds);
    publisher.publish(monitor.collect(), monitor.config().interval);
  }
}

void replay(const Config& config, Inbox& inbox) {
  Replay player(*config.replay, config.cpuid, config.smt, config.level);
  Publisher publisher(config, {});
  spdlog::warn("replaying {}: nothing of this host is measured", config.replay->string());
  const double start = steady_seconds();
  pollfd source{inbox.fd(), POLLIN};
  for (double last = 0;;) {
    while (publisher.wait({&source, 1})) {
      if (inbox.take().stop) return;
    }
    if (inbox.take().stop) return;
    const double uptime = steady_seconds() - start;
    Snapshot snapshot = player.next(uptime, uptime - std::exchange(last, uptime));
    put_settings(snapshot.status, config);
    publisher.publish(std::move(snapshot), config.interval);
  }
}

}  // namespace

void run_daemon(const Config& config, const std::function<Config()>& reread) {
  Inbox inbox;
  spdlog::set_default_logger(spdlog::stderr_logger_mt("topdownd"));
  spdlog::set_pattern("%Y-%m-%dT%T.%e%z %l: %v");
  spdlog::set_level(spdlog::level::from_str(config.log_level));
  spdlog::info("topdownd {}", version());
  if (config.replay) {
    replay(config, inbox);
  } else {
    count(config, reread, inbox);
  }
  spdlog::info("stopping");
}

}  // namespace topdown
