#include "ctl/command.h"

namespace topdown::ctl {

// Each is defined in the file of its name.

const std::vector<Command>& commands() {
  // clang-format off
  static const std::vector<Command> all = {
  };
  // clang-format on
  return all;
}

}  // namespace topdown::ctl
