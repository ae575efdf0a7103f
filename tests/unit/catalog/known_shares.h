#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <vector>

#include "unit/catalog/cpu_cases.h"
#include "unit/catalog/evaluation.h"

namespace topdown::testing {

inline void expect_level1(const Each<Category, std::optional<Formula>>& shares,
                          const Workload& workload, const Reading& reading) {
  const double own = 1 - reading.contention;
  const Each<Category, double> truth = {own * workload.retiring, own * workload.bad,
                                        own * workload.frontend, own * workload.backend,
                                        reading.contention};
  for (std::size_t i = 0; i < truth.size(); ++i) {
    EXPECT_NEAR(shares[i] ? value_of(*shares[i], reading.counts) : 0, truth[i], 1e-9)
        << kNames<Category>[i];
  }
}

inline void expect_level2(const Each<Subcategory, std::optional<Formula>>& weights,
                          const CpuCase& cpu, const Workload& w, const Reading& reading) {
  const Each<Subcategory, double> truth = {w.heavy,           1 - w.heavy,  w.mispredicts,
                                           1 - w.mispredicts, w.latency,    1 - w.latency,
                                           w.memory,          1 - w.memory, w.memory};
  const auto parts = parts_of_parents(weights, reading.counts);
  std::set<Category> parents;
  for (std::size_t i = 0; i < truth.size(); ++i) {
    if (!weights[i]) continue;
    parents.insert(kParents[i]);
    EXPECT_NEAR(parts[i], truth[i], 1e-9) << kNames<Subcategory>[i];
  }
  EXPECT_EQ(parents, cpu.level2);
}

// So that a test's name shows its CPU.
inline std::string case_name(const ::testing::TestParamInfo<CpuCase>& info) {
  std::string name = info.param.name();
  std::replace_if(
      name.begin(), name.end(), [](char c) { return c == ' ' || c == '-'; }, '_');
  return name;
}

inline void PrintTo(const CpuCase& cpu, std::ostream* out) {
  *out << cpu.pmu.cpuid;
}

}  // namespace topdown::testing
