#include "capture/json_value.h"

#include <fmt/core.h>

#include <array>
#include <boost/json/src.hpp>

#include "base/error.h"
#include "base/text.h"

namespace topdown::capture {

void Json::refuse(std::string_view wanted) const {
  throw Error(fmt::format("'{}' needs {}", printable(name_), wanted));
}

std::optional<Json> Json::find(std::string_view key) const {
  const auto* const object = value_->if_object();
  if (object == nullptr) return std::nullopt;
  const auto* const found = object->find(key);
  if (found == object->end()) return std::nullopt;
  return Json(found->value(), found->key());
}

Json Json::at(std::string_view key) const {
  if (const auto found = find(key)) return *found;
  throw Error(fmt::format("'{}' is missing", key));
}

Json Json::at(std::size_t position) const {
  const auto* const array = value_->if_array();
  if (array == nullptr || position >= array->size()) {
    refuse(fmt::format("a list with an element at position {}", position));
  }
  return {(*array)[position], name_};
}

std::vector<Json> Json::elements() const {
  if (!value_->is_array()) refuse("a list");
  std::vector<Json> all;
  for (const auto& element : value_->get_array()) all.emplace_back(element, name_);
  return all;
}

std::vector<std::pair<std::string, Json>> Json::members() const {
  if (!value_->is_object()) refuse("an object");
  std::vector<std::pair<std::string, Json>> all;
  for (const auto& member : value_->get_object()) {
    all.emplace_back(member.key(), Json(member.value(), member.key()));
  }
  return all;
}

std::string_view Json::text() const {
  if (!value_->is_string()) refuse("a text");
  return value_->get_string();
}

bool Json::flag() const {
  if (!value_->is_bool()) refuse("true or false");
  return value_->get_bool();
}

std::size_t Json::whole() const {
  if (!value_->is_int64() || value_->get_int64() < 0) refuse("a whole number");
  return static_cast<std::size_t>(value_->get_int64());
}

double Json::amount() const {
  const double value = value_->is_number() ? value_->to_number<double>() : -1;
  if (!(value >= 0 && value <= 0x1p64)) refuse("a count or a time");
  return value;
}

struct JsonParser::State {
  std::array<unsigned char, 16 << 10> buffer{};  // a longer line takes more from the heap
  boost::json::monotonic_resource memory{buffer.data(), buffer.size()};
  boost::json::parser parser;
  std::optional<boost::json::value> value;
};

JsonParser::JsonParser() : state_(std::make_unique<State>()) {}
JsonParser::~JsonParser() = default;

std::optional<Json> JsonParser::parse(std::string_view line) {
  state_->value.reset();
  state_->parser.reset(&state_->memory);
  state_->memory.release();
  boost::json::error_code error;
  state_->parser.write(line, error);
  if (error) return std::nullopt;
  return Json(state_->value.emplace(state_->parser.release()), "the line");
}

}  // namespace topdown::capture
