#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace topdown {

// One object of a catalog's JSON file, with every value as text.
struct Entry {
  std::string file;
  std::size_t number = 0;  // in its file, from 1
  std::map<std::string, std::string, std::less<>> fields;

  bool has(std::string_view field) const { return fields.contains(field); }

  // Empty if it is absent.
  std::string_view get(std::string_view field) const;

  // The items of a field such as "a;B", in lower case.
  std::vector<std::string> list(std::string_view field) const;

  // "cache.json: metric l2_misses"
  std::string origin() const;

  Error error(const std::string& problem) const { return Error(origin() + ": " + problem); }
};

// Throws Error unless `json` is an array of flat objects.
std::vector<Entry> parse_entries(std::string_view json, const std::string& file);

}  // namespace topdown
