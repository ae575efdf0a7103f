#pragma once

// Every name that can be asked for on a host, for people to browse.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "pmu/event.h"
#include "pmu/host.h"

namespace topdown {

enum class ListedKind : std::uint8_t { kGroup, kMetric, kEvent };
template <>
inline constexpr auto kNames<ListedKind> = std::to_array<std::string_view>({"group", "metric",
                                                                            "event"});

struct Listed {
  ListedKind kind = ListedKind::kEvent;
  std::string name;
  std::string description;
  std::vector<std::string> groups;   // that a metric is in
  std::vector<std::string> members;  // of a group: its subgroups, or else its metrics
  std::vector<Event> events;         // what a metric or an event opens
  Quality quality = Quality::kExact;
  std::string unavailable;  // why this PMU cannot count it
};

struct Listing {
  std::string pmu;  // empty on a host without one
  std::string microarchitecture;
  std::vector<Listed> entries;  // by kind, then by name
};

// One listing for each PMU. A host without any gets one of the names that all CPUs share, none of
// them available. Throws Error for a broken catalog.
std::vector<Listing> list_catalog(const Host& host,
                                  const std::optional<std::filesystem::path>& further_catalog);

}  // namespace topdown
