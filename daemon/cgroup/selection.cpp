#include "cgroup/selection.h"

#include <algorithm>

#include "base/text.h"

namespace topdown {
namespace {

constexpr auto kNowhere = std::string_view::npos;

std::string_view without_suffix(std::string_view name, std::string_view suffix) {
  return name.ends_with(suffix) ? name.substr(0, name.size() - suffix.size()) : name;
}

bool is_system_service(std::string_view path) {
  return path.ends_with(".service") && path.find("/system.slice/") != kNowhere;
}

// "podUID" or "kubepods-QOS-podUID.slice". Static pods' UIDs have no dashes.
bool is_pod(std::string_view name) {
  name = without_suffix(name, ".slice");
  const auto start = name.rfind("pod");
  if (start == kNowhere || (start > 0 && name[start - 1] != '-')) return false;
  const auto uid = name.substr(start + 3);
  return (uid.size() == 32 || uid.size() == 36) &&
         uid.find_first_not_of("0123456789abcdef-_") == kNowhere;
}

// "ID", "RUNTIME-ID" or "RUNTIME-ID.scope", with 64 hexadecimal digits. conmon only supervises one.
bool is_container(std::string_view name) {
  name = without_suffix(name, ".scope");
  const auto id = name.substr(name.rfind('-') + 1);
  return id.size() == 64 && id.find_first_not_of("0123456789abcdef") == kNowhere &&
         name.find("-conmon-") == kNowhere;
}

}  // namespace

bool Selection::selects(std::string_view path) const {
  const auto name = path.substr(path.rfind('/') + 1);
  return path == "/" || std::count(path.begin(), path.end(), '/') <= depth ||
         (services && is_system_service(path)) || (pods && is_pod(name)) ||
         (containers && is_container(name));
}

std::string_view unit_of(std::string_view path) {
  std::string_view unit;
  for (const auto name : split(path, '/')) {
    if (name.ends_with(".service")) unit = name;
  }
  return unit;
}

}  // namespace topdown
