#include "page/page.h"

namespace topdown {
namespace {

struct PageFile {
  std::string_view path;
  std::string_view content_type;
  std::string_view text;
};

// NOLINTNEXTLINE(modernize-avoid-c-arrays): the build decides the length
constexpr PageFile kFiles[] = {
#include "page_files.inc"  // written by cmake/page.cmake
};

// Anyone who can make a cgroup chooses text that the page shows. With Trusted Types and no
// policy, the browser refuses to turn any string into markup.
constexpr const char* kPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

}  // namespace

std::optional<Response> page_response(std::string_view path) {
  for (const PageFile& file : kFiles) {
    if (file.path != path) continue;
    return Response{.content_type = std::string(file.content_type),
                    .headers = {{"Content-Security-Policy", kPolicy},
                                {"X-Content-Type-Options", "nosniff"},
                                // So that an upgrade never mixes old modules with new ones.
                                {"Cache-Control", "no-cache"}},
                    .body = std::make_shared<const std::string>(file.text)};
  }
  return std::nullopt;
}

}  // namespace topdown
