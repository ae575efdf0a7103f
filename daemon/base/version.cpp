#include "base/version.h"

#include "commit.inc"

namespace topdown {

std::string_view version() {
  return TOPDOWND_VERSION;
}

std::string_view commit() {
  return TOPDOWND_COMMIT;
}

std::string version_and_commit() {
  return TOPDOWND_VERSION " (commit " TOPDOWND_COMMIT ")";
}

}  // namespace topdown
