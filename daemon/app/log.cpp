#include "app/log.h"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/text.h"

namespace topdown {
namespace {

// A child of a service inherits the variable, though its stderr may lead elsewhere.
bool stderr_is_journal() {
  const char* const stream = ::secure_getenv("JOURNAL_STREAM");
  struct stat file {};
  return stream != nullptr && ::fstat(STDERR_FILENO, &file) == 0 &&
         stream == fmt::format("{}:{}", file.st_dev, file.st_ino);
}

// The journal adds the time, and takes each line's priority from its start.
class JournalFormatter final : public spdlog::formatter {
 public:
  void format(const spdlog::details::log_msg& message, spdlog::memory_buf_t& out) override {
    constexpr std::array<int, spdlog::level::n_levels> kPriorities = {
        LOG_DEBUG, LOG_DEBUG, LOG_INFO, LOG_WARNING, LOG_ERR, LOG_CRIT, LOG_INFO};
    for (const auto line : split({message.payload.data(), message.payload.size()}, '\n')) {
      fmt::format_to(std::back_inserter(out), "<{}>{}\n", kPriorities[message.level], line);
    }
  }

  std::unique_ptr<formatter> clone() const override { return std::make_unique<JournalFormatter>(); }
};

std::string without_numbers(std::string_view text) {
  std::string kind;
  std::copy_if(text.begin(), text.end(), std::back_inserter(kind),
               [](char c) { return c < '0' || c > '9'; });
  return kind;
}

}  // namespace

RepeatLimiter::RepeatLimiter(spdlog::sink_ptr out, std::function<double()> clock)
    : out_(std::move(out)), clock_(std::move(clock)), window_start_(clock_()) {}

void RepeatLimiter::sink_it_(const spdlog::details::log_msg& message) {
  flush_();
  const std::string_view text(message.payload.data(), message.payload.size());
  auto& kinds = kinds_[message.level];
  std::string key = without_numbers(text).substr(0, kKeptBytes);
  if (kinds.size() >= kKindsPerLevel && !kinds.contains(key)) key.clear();
  Kind& kind = kinds[key];
  if (++kind.seen <= kBurst) return out_->log(message);
  kind.latest = text.substr(0, kKeptBytes);
}

void RepeatLimiter::flush_() {
  if (clock_() >= window_start_ + kWindowSeconds) tell_counts();
}

void RepeatLimiter::end_window() {
  const std::lock_guard lock(mutex_);
  tell_counts();
}

void RepeatLimiter::tell_counts() {
  for (std::size_t level = 0; level < kinds_.size(); ++level) {
    for (const auto& [key, kind] : std::exchange(kinds_[level], {})) {
      if (kind.seen <= kBurst) continue;
      out_->log({"topdownd", static_cast<spdlog::level::level_enum>(level),
                 fmt::format("suppressed {} more, the last of them: {}", kind.seen - kBurst,
                             kind.latest)});
    }
  }
  window_start_ = clock_();
}

Log::Log(std::function<double()> clock) {
  const auto out = std::make_shared<spdlog::sinks::stderr_sink_mt>();
  if (stderr_is_journal()) {
    out->set_formatter(std::make_unique<JournalFormatter>());
  } else {
    out->set_pattern("%Y-%m-%dT%T.%e%z %l: %v");
  }
  limiter_ = std::make_shared<RepeatLimiter>(out, std::move(clock));
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("topdownd", limiter_));
}

}  // namespace topdown
