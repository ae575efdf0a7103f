#include "fuzz/fuzz.h"

#include <sys/time.h>

#include <clocale>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cwchar>

#include "base/text.h"

namespace topdown::fuzz {

void demand(bool holds, std::string_view property, std::string_view subject) {
  if (holds) return;
  std::fprintf(stderr, "This does not hold: %s [%s]\n", std::string(property).c_str(),
               printable(subject).c_str());
  std::abort();
}

// By the C library, which shares nothing with printable().
void demand_text(std::string_view text) {
  static const locale_t utf8 = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = ::uselocale(utf8);
  for (std::string_view rest = text; !rest.empty();) {
    wchar_t code = 0;
    std::mbstate_t state{};
    const std::size_t length = std::mbrtowc(&code, rest.data(), rest.size(), &state);
    demand(length <= rest.size() && code <= 0x10ffff, "text is valid UTF-8", text);
    demand(code >= 0xa0 || (code >= 0x20 && code < 0x7f), "text has no control characters", text);
    rest.remove_prefix(length);
  }
  ::uselocale(before);
}

}  // namespace topdown::fuzz

// libFuzzer's own limits are of the wall clock, which says little on a busy machine.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  std::signal(SIGXCPU, [](int) { std::raise(SIGUSR1); });  // libFuzzer then ends in good order
  std::signal(SIGPROF, [](int) { std::abort(); });
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  constexpr itimerval kMostCpuTime = {.it_value = {.tv_sec = 20}};
  ::setitimer(ITIMER_PROF, &kMostCpuTime, nullptr);
  topdown::fuzz::try_input({reinterpret_cast<const char*>(data), size});
  return 0;
}
