#include "ctl/command.h"

namespace topdown::ctl {

// Each is defined in the file of its name.
Command top_command();
Command stat_command();
Command focus_command();
Command doctor_command();
Command list_command();
Command plan_command();
Command analyze_command();
Command record_command();
Command fleet_command();

const std::vector<Command>& commands() {
  // clang-format off
  static const std::vector<Command> all = {
      top_command(),
      stat_command(),
      focus_command(),
      doctor_command(),
      list_command(),
      plan_command(),
      analyze_command(),
      record_command(),
      fleet_command(),
  };
  // clang-format on
  return all;
}

}  // namespace topdown::ctl
