#pragma once

#include <gmock/gmock.h>

#include <cstdlib>

#include "config/command_line.h"
#include "support/temp_dir.h"

namespace topdown::testing {

// Reads flags and files without the host's own configuration.
class ConfigFixture : public ::testing::Test {
 protected:
  using Arguments = std::vector<std::string>;

  ConfigFixture() { ::unsetenv("PERF_CPUID"); }

  Invocation invoke(const Arguments& arguments) const { return read_invocation(arguments, file_); }

  Config load(std::string_view yaml, const Arguments& arguments = {}) const {
    folder_.write(file_.filename(), yaml);
    return invoke(arguments).config;
  }

  std::string failure(const Arguments& arguments) const {
    try {
      invoke(arguments);
    } catch (const Error& error) {
      return error.what();
    }
    return "accepted";
  }

  // The message after the file's name.
  std::string failure_of_file(std::string_view yaml) const {
    folder_.write(file_.filename(), yaml);
    const std::string message = failure({});
    return message.starts_with(file_.string() + ":") ? message.substr(file_.native().size() + 1)
                                                     : "without the file's name: " + message;
  }

  TempDir folder_;
  const std::filesystem::path file_ = folder_.path() / "default.yaml";
};

}  // namespace topdown::testing
