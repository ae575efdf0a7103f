#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "base/error.h"
#include "catalog/core_catalog.h"
#include "unit/catalog/evaluation.h"
#include "unit/catalog/sysfs_pmus.h"

namespace topdown::testing {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

inline Host sapphire_rapids() {
  return host_with(intel_pmu("8F", perf_metrics_aliases(8)), true);
}

inline std::vector<Extra> extras_on(const Host& host, const CatalogRequest& request) {
  return consult_catalog(host, request).at(0).extras;
}

// The message of the Error that the request ends in, or "".
inline std::string error_of(const CatalogRequest& request, const Host& host = sapphire_rapids()) {
  try {
    consult_catalog(host, request);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

template <typename Named>
std::vector<std::string> names_of(const std::vector<Named>& things) {
  std::vector<std::string> names;
  names.reserve(things.size());
  for (const auto& thing : things) names.push_back(thing.name);
  return names;
}

}  // namespace topdown::testing
