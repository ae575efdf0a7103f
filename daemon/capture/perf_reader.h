#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "capture/line_reader.h"
#include "capture/numbers.h"
#include "capture/perf_line.h"
#include "capture/table.h"

namespace topdown::capture {

// Finds perf's output among the lines of a file, and gathers it interval by interval.
class PerfReader {
 public:
  static constexpr std::size_t kMostEvents = 2'000;
  static constexpr std::size_t kMostCgroups = 5'000;
  static constexpr std::size_t kMostLines =
      50'000;  // cgroups times places, each under up to two spellings
  static constexpr std::size_t kMostCells = 500'000;

  explicit PerfReader(LineReader lines) : lines_(std::move(lines)) {}

  // Fills table() with the next interval or run. Throws Error, also if there is not even one.
  bool advance();
  void rewind();

  const Table& table() const { return table_; }
  const LineReader& lines() const { return lines_; }

 private:
  enum class Layout : std::uint8_t { kUnknown, kDefault, kCsv, kJson };
  enum class Step : std::uint8_t { kGoOn, kTableIsFull };

  // The last count, whose percentage may be yet to come.
  struct Pending {
    std::size_t line = 0;
    std::size_t event = 0;
    Cell::State state = Cell::State::kCounted;
    double value = 0;
    double running_seconds = 0;
    double percent = 100;
  };

  Step read_line(std::string_view text);
  Step read_header(std::string_view text);
  bool read_footer(const PerfLine& line);
  std::optional<PerfLine> parse(std::string_view text);
  void settle_layout(Layout layout);
  Step read_count(const PerfLine& line);
  void add(const PerfLine& line);
  std::size_t event_of(const PerfLine& line);
  std::size_t line_of(const PerfLine& line);
  void flush();
  void check_run();

  LineReader lines_;
  CountReader counts_;
  Table table_;
  std::map<std::string, std::size_t, std::less<>> event_positions_;
  std::map<std::string, std::size_t, std::less<>> line_positions_;  // by cgroup and place
  std::set<std::string> cgroups_;
  std::string key_;
  std::size_t cells_ = 0;

  // Until the layout is known, what looks like a count may be a program's output. It is kept, with
  // its first fault, in case nothing better follows.
  Layout layout_ = Layout::kUnknown;
  char separator_ = ',';
  std::optional<Error> fault_;

  struct Progress {
    bool is_filled = false;
    bool starts_run = true;
    bool is_past_footer = false;
    double time = 0;
    std::size_t first_line = 0;
  } progress_;
  std::optional<Pending> pending_;
  std::set<std::size_t> first_events_;
};

}  // namespace topdown::capture
