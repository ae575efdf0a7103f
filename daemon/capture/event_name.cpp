#include "capture/event_name.h"

#include "base/error.h"
#include "base/text.h"

namespace topdown::capture {

std::optional<EventName> parse_event_name(std::string_view printed) {
  std::string text = to_lower(printed);
  EventName name;
  if (const std::size_t open = text.find('['); open != std::string::npos && text.ends_with(']')) {
    name.pmu = text.substr(open + 1, text.size() - open - 2);
    text = std::string(trim(text.substr(0, open)));
  }
  std::string modifiers;
  if (const std::size_t open = text.find('/'); open != std::string::npos) {
    const std::size_t close = text.find('/', open + 1);
    if (close == std::string::npos) return std::nullopt;
    name.pmu = text.substr(0, open);
    modifiers = text.substr(close + 1);
    text = text.substr(open + 1, close - open - 1);
  }
  if (const std::size_t colon = text.find(':'); colon != std::string::npos) {
    modifiers += text.substr(colon);
    text.erase(colon);
  }
  // The others say how an event is scheduled or read, or leave out a hypervisor or guests.
  if (modifiers.find_first_not_of(":ukhpsdweb") != std::string::npos) return std::nullopt;
  const bool user = modifiers.find('u') != std::string::npos;
  const bool kernel = modifiers.find('k') != std::string::npos;
  if (user != kernel) name.mode = user ? Mode::kUser : Mode::kKernel;

  std::string terms;
  for (const auto term : split(text, ',')) {
    const auto key = term.substr(0, term.find('='));
    if (key == "period" || key == "metric-id" || key == "name") continue;
    terms.append(terms.empty() ? "" : ",").append(term);
  }
  try {
    name.spec = parse_event_spec("cpu/" + terms + "/");
  } catch (const Error&) {
    return std::nullopt;
  }
  return name;
}

}  // namespace topdown::capture
