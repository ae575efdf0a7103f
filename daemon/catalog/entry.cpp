#include "catalog/entry.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace topdown {
namespace {

nlohmann::json parse_json(std::string_view text, const std::string& file) {
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view message = error.what();  // after a tag such as "[json.exception.101] "
    throw Error(fmt::format("{}: {}", file, printable(message.substr(message.find(' ') + 1))));
  }
}

}  // namespace

std::string_view Entry::get(std::string_view field) const {
  const auto found = fields.find(field);
  return found == fields.end() ? std::string_view() : found->second;
}

std::vector<std::string> Entry::list(std::string_view field) const {
  std::vector<std::string> items;
  for (const auto item : split(get(field), ';')) {
    if (!trim(item).empty()) items.push_back(to_lower(trim(item)));
  }
  return items;
}

std::string Entry::origin() const {
  for (const std::string kind : {"Metric", "Event", "Recipe", "Group"}) {
    const auto name = get(kind + "Name");
    if (!name.empty()) return fmt::format("{}: {} {}", file, to_lower(kind), printable(name));
  }
  return fmt::format("{}: entry {}", file, number);
}

std::vector<Entry> parse_entries(std::string_view json, const std::string& file) {
  auto array = parse_json(json, file);
  if (!array.is_array()) throw Error(file + ": expected an array of entries, [{...}, {...}]");
  std::vector<Entry> entries;
  for (auto& object : array) {
    Entry& entry = entries.emplace_back(Entry{file, entries.size() + 1});
    if (!object.is_object()) throw entry.error("expected an object, {...}");
    for (auto& [field, value] : object.get_ref<nlohmann::json::object_t&>()) {
      if (value.is_string()) {
        entry.fields[field] = std::move(value.get_ref<std::string&>());
      } else if (value.is_number() || value.is_boolean()) {
        entry.fields[field] = value.dump();
      } else {
        throw entry.error(printable(field) + " must be a string");
      }
    }
  }
  return entries;
}

}  // namespace topdown
