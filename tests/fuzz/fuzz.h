#pragma once

#include <string_view>

#include "base/error.h"

namespace topdown::fuzz {

// Each target defines this. An exception that leaves it is a finding.
void try_input(std::string_view input);

// Ends the process unless the property holds, so that libFuzzer saves the input.
void demand(bool holds, std::string_view property, std::string_view subject = "");

// Valid UTF-8 without control characters, which a scrape and a terminal can take.
void demand_text(std::string_view text);

// Whether `step` ends without an Error. A refusal must be fit to print.
template <typename Step>
bool accepts(const Step& step) {
  try {
    step();
    return true;
  } catch (const Error& error) {
    demand(*error.what() != '\0', "a refusal gives a reason");
    demand_text(error.what());
    return false;
  }
}

}  // namespace topdown::fuzz
