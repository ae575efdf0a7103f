#include "config/yaml_document.h"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>

#include <sstream>
#include <vector>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "config/yaml_text.h"

namespace topdown {
namespace {

using YAML::anchor_t;
using YAML::Mark;
using Style = YAML::EmitterStyle::value;

[[noreturn]] void fail_on_line(const std::filesystem::path& file, std::size_t index,
                               std::string_view message) {
  Mark mark;
  mark.line = static_cast<int>(index);
  fail_at(file, mark, message);
}

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  for (std::size_t start = 0; start < text.size(); start += lines.back().size() + 1) {
    lines.push_back(text.substr(start, text.find('\n', start) - start));
  }
  return lines;
}

// Refuses deep nesting, list entries that run together, and a second document. YAML::Load() ignores
// the last, and YAML::LoadAll() never returns from a stray comma.
class ShapeCheck : public YAML::EventHandler {
 public:
  ShapeCheck(const std::filesystem::path& file, std::span<const std::string_view> lines)
      : file_(file), lines_(lines) {}

  void OnDocumentStart(const Mark& mark) override {
    if (++documents_ > 1)
      fail_at(file_, mark, "expected one YAML document, but another starts here");
  }
  void OnSequenceStart(const Mark& mark, const std::string&, anchor_t, Style) override {
    descend(mark, true);
  }
  void OnMapStart(const Mark& mark, const std::string&, anchor_t, Style) override {
    descend(mark, false);
  }
  void OnSequenceEnd() override { is_list_.pop_back(); }
  void OnMapEnd() override { is_list_.pop_back(); }
  void OnDocumentEnd() override {}
  void OnNull(const Mark&, anchor_t) override {}
  void OnAlias(const Mark&, anchor_t) override {}
  void OnScalar(const Mark& mark, const std::string& tag, anchor_t,
                const std::string& value) override {
    if (tag == kUnquotedTag && !is_list_.empty() && is_list_.back()) check_entry(mark, value);
  }

 private:
  // To YAML, a line that is indented deeper than an entry is more of its text.
  void check_entry(const Mark& mark, const std::string& value) const {
    const auto first = static_cast<std::size_t>(mark.line);
    if (first + 1 >= lines_.size() || value.find_first_of(" \n") == std::string::npos) return;
    const std::string_view line = lines_[first];
    if (line.find(value, mark.column) != std::string_view::npos) return;
    // The conditions of one pattern may be wrapped.
    if (trim(line).ends_with(',') && value.find(" - ") == std::string::npos) return;
    std::size_t next = first + 1;
    while (next + 1 < lines_.size() && trim(lines_[next]).empty()) ++next;
    fail_on_line(file_, next,
                 fmt::format("this line continues the list entry of line {}; indent all entries "
                             "alike, and give each its dash, or its comma within brackets",
                             first + 1));
  }

  void descend(const Mark& mark, bool is_list) {
    is_list_.push_back(is_list);
    if (std::ssize(is_list_) > kMaxYamlDepth) {
      fail_at(file_, mark, fmt::format("expected at most {} levels of nesting", kMaxYamlDepth));
    }
  }

  const std::filesystem::path& file_;
  std::span<const std::string_view> lines_;
  int documents_ = 0;
  std::vector<bool> is_list_;  // for each open level
};

}  // namespace

YAML::Node load_yaml_document(const std::filesystem::path& file) {
  const std::string text = plain_yaml_text(read_file(file, kMaxYamlBytes));
  const auto lines = lines_of(text);
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (const auto space = find_false_space(lines[i])) {
      fail_on_line(file, i, fmt::format("expected a plain space, got {}; retype it", *space));
    }
  }
  try {
    std::istringstream input(text);
    YAML::Parser parser(input);
    ShapeCheck check(file, lines);
    while (parser.HandleNextDocument(check)) {
    }
    return YAML::Load(text);
  } catch (const YAML::Exception& error) {
    fail_at(file, error.mark,
            fmt::format("invalid YAML: {}; indent with spaces, and quote a value with punctuation",
                        printable(error.msg)));
  }
}

void fail_at(const std::filesystem::path& file, const Mark& mark, std::string_view message) {
  throw Error(fmt::format("{}:{}: {}", file.string(), mark.line + 1, message));
}

}  // namespace topdown
