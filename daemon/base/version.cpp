#include "base/version.h"

namespace topdown {

std::string_view version() {
  return TOPDOWND_VERSION;
}

}  // namespace topdown
