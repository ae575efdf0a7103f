#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace boost::json {
class value;
}

namespace topdown::capture {

// A view of a value in a parsed line. What is absent or of another type throws an Error that names
// the member.
class Json {
 public:
  Json(const boost::json::value& value, std::string_view name) : value_(&value), name_(name) {}

  bool contains(std::string_view key) const { return find(key).has_value(); }
  std::optional<Json> find(std::string_view key) const;
  Json at(std::string_view key) const;
  Json at(std::size_t position) const;
  std::vector<Json> elements() const;
  std::vector<std::pair<std::string, Json>> members() const;

  std::string_view text() const;
  bool flag() const;
  std::size_t whole() const;
  double amount() const;  // from 0 to what a counter can hold

 private:
  [[noreturn]] void refuse(std::string_view wanted) const;

  const boost::json::value* value_;
  std::string_view name_;
};

// Boost.JSON with one reused buffer, since a recording has millions of lines.
class JsonParser {
 public:
  JsonParser();
  ~JsonParser();

  // Valid until the next call. Nothing if the line is not JSON.
  std::optional<Json> parse(std::string_view line);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace topdown::capture
