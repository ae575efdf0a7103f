#pragma once

// One line of `perf stat`, in each of its layouts, as pieces of text.
// The layouts are those of tools/perf/util/stat-display.c in Linux 6.12.

#include <optional>
#include <string_view>

namespace topdown::capture {

struct PerfLine {
  std::optional<double> time;  // with -I
  std::string_view place;      // with -A or --per-core and its like: "CPU3", "S0-D0-C1"
  std::string_view count;      // a number, "<not counted>" or "<not supported>"
  std::string_view unit;
  std::string_view event;
  std::string_view cgroup;
  std::optional<double> running_seconds;
  std::optional<double> running_percent;
  bool is_per_thread = false;
};

// Each of these gives nothing for a line that holds no count.

std::optional<PerfLine> parse_default_line(std::string_view text);

// Also takes a line that ends after its event. That has no running_percent.
std::optional<PerfLine> parse_csv_line(std::string_view text, char separator);

std::optional<PerfLine> parse_json_line(std::string_view text);

// In the default layout, an event's percentage follows the last of its metrics, which can be on a
// later line. Whether `line` is such a further line, and the percentage that ends a line.
bool continues_default_line(std::string_view line);
std::optional<double> trailing_percent(std::string_view line);

// Whether `text` starts with `lower_case`, in any letter case.
bool starts_like(std::string_view text, std::string_view lower_case);

}  // namespace topdown::capture
