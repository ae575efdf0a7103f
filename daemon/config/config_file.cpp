#include "config/config_file.h"

#include <fmt/format.h>

#include <map>

#include "base/error.h"
#include "base/text.h"
#include "config/settings.h"
#include "config/yaml_document.h"

namespace topdown {
namespace {

using YAML::Node;

const Setting* find_setting(std::string_view key) {
  for (const Setting& setting : settings()) {
    if (setting.key == key) return &setting;
  }
  return nullptr;
}

// The names that may follow `prefix`, which is empty or a section and its dot.
std::vector<std::string> names_under(std::string_view prefix) {
  std::vector<std::string> names;
  for (const Setting& setting : settings()) {
    if (!setting.key.starts_with(prefix)) continue;
    const auto name = split(setting.key.substr(prefix.size()), '.').front();
    if (names.empty() || names.back() != name) names.emplace_back(name);
  }
  return names;
}

std::string advice_for_unknown(const std::string& prefix, const std::string& name) {
  // A known name in the wrong place is most likely indented wrongly.
  for (const Setting& setting : settings()) {
    if (split(setting.key, '.').back() == name) {
      return fmt::format("; did you mean {}? Check the indentation, which must be spaces",
                         setting.key);
    }
  }
  const auto names = names_under(prefix);
  std::string advice = did_you_mean(name, names);
  return advice.empty() ? fmt::format("; expected one of {}", fmt::join(names, ", ")) : advice;
}

std::string describe(const Node& node) {
  constexpr std::size_t kShownBytes = 80;
  if (node.IsMap()) return "a map";
  if (node.IsSequence()) return "a list";
  if (node.IsNull()) return "nothing";
  return fmt::format("\"{}\"", printable(node.Scalar().substr(0, kShownBytes)));
}

// Follows the table of settings, not the document, so aliases cannot make it loop or go deep.
class FileReader {
 public:
  explicit FileReader(const std::filesystem::path& file) : file_(file) {}

  Config read() {
    const Node root = load_yaml_document(file_);
    read_section("", {"the file", root.Mark()}, root);
    return config_;
  }

 private:
  // What a message points at. A value's own mark is elsewhere if it is empty or an alias.
  struct Place {
    std::string key;
    YAML::Mark mark;
  };

  [[noreturn]] void fail(const Place& place, std::string_view message) const {
    fail_at(file_, place.mark, fmt::format("{}: {}", printable(place.key), message));
  }

  void expect_map(const Place& place, const Node& node) const {
    if (node.IsMap() || node.IsNull()) return;
    fail(place, "expected lines of \"key: value\", got " + describe(node));
  }

  Place enter_key(const std::string& prefix, const Node& name) {
    if (!name.IsScalar()) fail_at(file_, name.Mark(), "expected a key, got " + describe(name));
    Place place{prefix + name.Scalar(), name.Mark()};
    const auto [first, is_new] = lines_.emplace(place.key, place.mark.line + 1);
    if (!is_new) fail(place, fmt::format("duplicate key, first set on line {}", first->second));
    return place;
  }

  void read_section(const std::string& prefix, const Place& section, const Node& node) {
    expect_map(section, node);
    for (const auto& entry : node) {
      const Place place = enter_key(prefix, entry.first);
      if (const Setting* setting = find_setting(place.key)) {
        read_setting(*setting, place, entry.second);
      } else if (!names_under(place.key + ".").empty()) {
        read_section(place.key + ".", place, entry.second);
      } else {
        fail(place, "unknown key" + advice_for_unknown(prefix, entry.first.Scalar()));
      }
    }
  }

  void read_setting(const Setting& setting, const Place& place, const Node& node) {
    if (setting.is_map()) return read_map(setting, place, node);
    if (setting.is_list()) return read_list(setting, place, node);
    read_value(setting, place, node);
  }

  void read_list(const Setting& setting, const Place& place, const Node& node) {
    if (node.IsNull()) return;
    if (node.IsMap()) fail(place, "expected a list, got a map");
    if (node.Tag() == kUnquotedTag && node.Scalar().find(" - ") != std::string::npos) {
      fail(place, "the value takes in a list entry; start each on a line of its own, with a dash");
    }
    setting.clear(config_);
    if (node.IsScalar()) return read_value(setting, place, node);
    if (node.size() > kMaxListEntries) {
      fail(place, fmt::format("expected at most {} entries", kMaxListEntries));
    }
    for (const Node& item : node) {
      read_value(setting, {place.key, item.IsNull() ? place.mark : item.Mark()}, item);
    }
  }

  void read_map(const Setting& setting, const Place& map, const Node& node) {
    expect_map(map, node);
    for (const auto& entry : node) {
      const Place place = enter_key(map.key + ".", entry.first);
      const std::string& text = scalar(place, entry.second);
      try {
        setting.put(config_, Value(entry.first.Scalar()), Value(text));
      } catch (const Error& error) {
        fail(place, error.what());
      }
    }
  }

  void read_value(const Setting& setting, const Place& place, const Node& node) {
    const std::string& text = scalar(place, node);
    // yaml-cpp lets an unclosed quote swallow the rest of the file, up to its last line break.
    if (text.ends_with(' ') || text.ends_with('\n')) {
      fail(place, "the value ends in white space; is a closing quote missing?");
    }
    try {
      setting.set(config_, Value(text, file_.parent_path()));
    } catch (const Error& error) {
      fail(place, error.what());
    }
  }

  const std::string& scalar(const Place& place, const Node& node) const {
    if (!node.IsScalar()) fail(place, "expected a single value, got " + describe(node));
    return node.Scalar();
  }

  const std::filesystem::path& file_;
  Config config_;
  std::map<std::string, int> lines_;  // of the keys so far
};

}  // namespace

Config read_config_file(const std::filesystem::path& file) {
  return FileReader(file).read();
}

}  // namespace topdown
