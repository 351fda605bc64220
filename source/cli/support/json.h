// A JSON value to print. nlohmann's library does the work, but is slow to compile, so only json.cpp
// includes it.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace linnet::cli {

// Copies share one value.
class Json {
 public:
  // null.
  Json();
  Json(bool value);
  Json(int64_t value);
  template <std::integral T>
  Json(T value) : Json(static_cast<int64_t>(value)) {}
  Json(double value);
  Json(std::string_view text);
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}

  static Json object(std::initializer_list<std::pair<std::string_view, Json>> members = {});
  static Json array();
  // An array of what `convert` makes of each item.
  template <typename Items, typename Convert = Json (*)(const Json&)>
  static Json array_of(const Items& items, Convert convert = [](const Json& item) -> Json { return item; }) {
    Json list = array();
    for (const auto& item : items) list.push_back(convert(item));
    return list;
  }

  void set(std::string_view key, const Json& value);
  void push_back(const Json& item);

  // In ASCII, with U+FFFD for bytes that are not UTF-8.
  std::string text() const;

 private:
  struct Value;
  std::shared_ptr<Value> value_;
};

}  // namespace linnet::cli
