#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "catalog/event_spec.h"

namespace topdown::capture {

// An event as perf prints it, such as "cpu_core/slots:u/" or "cycles:uH [cpu]".
struct EventName {
  std::string pmu;  // empty if perf named none
  Mode mode = Mode::kAll;
  EventSpec spec;  // without a mode; its PMU is to be replaced
};

// Nothing for what no formula can use: tracepoints, counts of guests alone, and other text.
std::optional<EventName> parse_event_name(std::string_view printed);

}  // namespace topdown::capture
