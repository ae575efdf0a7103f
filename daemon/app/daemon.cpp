#include "app/daemon.h"

#include <poll.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include <array>
#include <csignal>

#include "app/monitor.h"
#include "base/version.h"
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

// Must come before any thread starts, since threads inherit the mask.
Fd take_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);  // a log reader that goes away must not end the daemon
  Fd fd(::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd) throw Error::from_errno(errno, "cannot wait for signals");
  return fd;
}

int pending_signal(const Fd& signals) {
  signalfd_siginfo info{};
  return ::read(signals.get(), &info, sizeof info) > 0 ? static_cast<int>(info.ssi_signo) : 0;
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

// Follows cgroups until the deadline, and returns 0; or until a signal, and returns that.
int wait_until(Clock::time_point deadline, const Fd& signals, Monitor& monitor) {
  std::array<pollfd, 2> sources{{{signals.get(), POLLIN}, {monitor.cgroup_changes_fd(), POLLIN}}};
  do {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    const int timeout = static_cast<int>(std::max<std::int64_t>(left.count(), 0));
    if (::poll(sources.data(), sources.size(), timeout) <= 0) continue;
    if (sources[0].revents != 0) return pending_signal(signals);
    monitor.follow_cgroups();
  } while (Clock::now() < deadline);
  return 0;
}

}  // namespace

void run_daemon(const Config& config, const std::function<Config()>& reread) {
  const Fd signals = take_signals();
  spdlog::set_default_logger(spdlog::stderr_logger_mt("topdownd"));
  spdlog::set_pattern("%Y-%m-%dT%T.%e%z %l: %v");
  spdlog::set_level(spdlog::level::from_str(config.log_level));
  raise_descriptor_limit();
  // Before the socket, whose folder an unprivileged user cannot make either.
  demand_permission(linux_syscalls(), host_paths(config));

  Routes routes;
  HttpServer server(config.web.listen_addresses, config.socket,
                    [&](const Request& request) { return routes.answer(request); });
  spdlog::info("topdownd {}", version());
  Monitor monitor(config, choose_hierarchy(config), linux_syscalls(), steady_seconds);

  auto deadline = Clock::now() + kFirstInterval;
  for (bool ready = false;; ready = true) {
    const int signal = wait_until(deadline, signals, monitor);
    if (signal == SIGTERM || signal == SIGINT) break;
    if (signal == SIGHUP) {
      monitor.reload(reread);
      spdlog::set_level(spdlog::level::from_str(monitor.config().log_level));
      deadline = Clock::now();
    }
    routes.publish(std::make_shared<const Snapshot>(monitor.collect()));
    server.wake();
    if (!ready) {
      for (const auto& address : server.addresses()) spdlog::info("serving {}", url_of(address));
      spdlog::info("serving the socket {}", config.socket.string());
    }
    // After a stall, missed intervals are not made up for.
    deadline += monitor.config().interval;
    if (deadline < Clock::now()) deadline = Clock::now() + monitor.config().interval;
  }
  spdlog::info("stopping");
}

}  // namespace topdown
