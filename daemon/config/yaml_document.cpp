#include "config/yaml_document.h"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>

#include <algorithm>
#include <sstream>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace topdown {
namespace {

using YAML::anchor_t;
using YAML::Mark;
using Style = YAML::EmitterStyle::value;

// Refuses deep nesting and a second document. YAML::Load() ignores the latter, and YAML::LoadAll()
// never returns from a stray comma.
class ShapeCheck : public YAML::EventHandler {
 public:
  explicit ShapeCheck(const std::filesystem::path& file) : file_(file) {}

  void OnDocumentStart(const Mark& mark) override {
    if (++documents_ > 1)
      fail_at(file_, mark, "expected one YAML document, but another starts here");
  }
  void OnSequenceStart(const Mark& mark, const std::string&, anchor_t, Style) override {
    descend(mark);
  }
  void OnMapStart(const Mark& mark, const std::string&, anchor_t, Style) override { descend(mark); }
  void OnSequenceEnd() override { --depth_; }
  void OnMapEnd() override { --depth_; }
  void OnDocumentEnd() override {}
  void OnNull(const Mark&, anchor_t) override {}
  void OnAlias(const Mark&, anchor_t) override {}
  void OnScalar(const Mark&, const std::string&, anchor_t, const std::string&) override {}

 private:
  void descend(const Mark& mark) {
    if (++depth_ > kMaxYamlDepth) {
      fail_at(file_, mark, fmt::format("expected at most {} levels of nesting", kMaxYamlDepth));
    }
  }

  const std::filesystem::path& file_;
  int documents_ = 0;
  int depth_ = 0;
};

}  // namespace

YAML::Node load_yaml_document(const std::filesystem::path& file) {
  std::string text = read_file(file, kMaxYamlBytes);
  // yaml-cpp ends no line at a lone CR, so a first comment would hide the whole file.
  if (text.find('\n') == std::string::npos) std::replace(text.begin(), text.end(), '\r', '\n');
  try {
    std::istringstream input(text);
    YAML::Parser parser(input);
    ShapeCheck check(file);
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
