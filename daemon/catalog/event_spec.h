#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/contract.h"
#include "pmu/encoding.h"

namespace topdown {

// An event as perf writes it: NAME, r01c2 or PMU/TERMS/, with :u or :k if wanted.
struct EventSpec {
  std::string pmu;          // empty for any core PMU
  std::vector<Term> terms;  // a term without a value is an event's name or a format's flag
  std::optional<Mode> mode;
  std::string label;        // in lower case and without the mode, or what a term name= says
  bool is_renamed = false;  // by such a term

  // The name, if there is nothing else but a mode. Otherwise empty.
  std::string plain_name() const;
};

// Throws Error.
EventSpec parse_event_spec(std::string_view text);

// The config word of "r01c2".
std::optional<std::uint64_t> raw_code(std::string_view name);

// ":u", ":k", ":uk" or "".
std::string_view mode_suffix(std::optional<Mode> mode);

// Whether the kernel gives this name to the PMU of a core, on any machine.
bool is_core_pmu_name(std::string_view name);

}  // namespace topdown
