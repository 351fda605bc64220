#include "cli/support/json.h"

#include <nlohmann/json.hpp>

namespace linnet::cli {

struct Json::Value {
  nlohmann::ordered_json json;
};

Json::Json() : value_(std::make_shared<Value>()) {}
Json::Json(bool value) : Json() { value_->json = value; }
Json::Json(int64_t value) : Json() { value_->json = value; }
Json::Json(double value) : Json() { value_->json = value; }
Json::Json(std::string_view text) : Json() { value_->json = text; }

Json Json::object(std::initializer_list<std::pair<std::string_view, Json>> members) {
  Json result;
  result.value_->json = nlohmann::ordered_json::object();
  for (const auto& [key, value] : members) result.set(key, value);
  return result;
}

Json Json::array() {
  Json result;
  result.value_->json = nlohmann::ordered_json::array();
  return result;
}

void Json::set(std::string_view key, const Json& value) {
  value_->json[std::string(key)] = value.value_->json;
}

void Json::push_back(const Json& item) { value_->json.push_back(item.value_->json); }

std::string Json::text() const {
  constexpr int kIndent = 2;
  return value_->json.dump(kIndent, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace);
}

}  // namespace linnet::cli
