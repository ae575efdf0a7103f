#pragma once

#include <stdexcept>
#include <string>
#include <system_error>

namespace topdown {

// A failure whose message is ready for an operator: what was tried, and why it failed.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, int code = 0)
      : std::runtime_error(message), code_(code) {}

  static Error from_errno(int code, const std::string& what) {
    return Error(what + ": " + std::generic_category().message(code), code);
  }

  // The errno behind the failure, or 0.
  int code() const { return code_; }

 private:
  int code_;
};

}  // namespace topdown
