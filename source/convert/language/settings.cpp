#include "convert/language/settings.h"

#include <cmath>

namespace linnet::language {

void Settings::set_error(Error error) {
  if (status_) status_ = std::move(error);
}

void Settings::refuse(std::string_view key, std::string_view what) {
  set_error(fail(ErrorCode::kUnsupported, "the setting {} asks for {}, which Linnet does not support",
                 Quoted{full(key)}, what));
}

bool Settings::has_any(std::string_view start) const {
  const auto first = entries_.lower_bound(full(start));
  return first != entries_.end() && first->first.starts_with(full(start));
}

int64_t Settings::integer(std::string_view key, int64_t lowest, int64_t highest,
                          std::optional<int64_t> fallback) {
  return fallback && !has(key) ? *fallback : as_integer(key, number(key), lowest, highest);
}

double Settings::number(std::string_view key, std::optional<double> fallback) {
  const Setting* setting = find(key, !fallback);
  if (setting == nullptr) return fallback.value_or(1);
  if (setting->numbers.size() == 1 && std::isfinite(setting->numbers[0])) return setting->numbers[0];
  expected(key, "one finite number");
  return 1;
}

double Settings::positive(std::string_view key, std::optional<double> fallback) {
  const double value = number(key, fallback);
  if (value > 0) return value;
  expected(key, message("above 0, not {}", value));
  return 1;
}

std::string_view Settings::text(std::string_view key, std::optional<std::string_view> fallback) {
  const Setting* setting = find(key, !fallback);
  if (setting == nullptr) return fallback.value_or("");
  if (setting->texts.size() == 1) return setting->texts[0];
  expected(key, "one text");
  return {};
}

std::span<const double> Settings::numbers(std::string_view key) {
  const Setting* setting = find(key, false);
  if (setting == nullptr) return {};
  if (!setting->texts.empty()) expected(key, "a list of numbers");
  return setting->numbers;
}

std::vector<int64_t> Settings::integers(std::string_view key, int64_t lowest, int64_t highest) {
  const std::span<const double> values = numbers(key);
  std::vector<int64_t> list(values.size(), lowest);
  for (size_t i = 0; i < list.size() && status_; ++i) list[i] = as_integer(key, values[i], lowest, highest);
  return list;
}

std::span<const std::string_view> Settings::texts(std::string_view key) {
  const Setting* setting = find(key, false);
  if (setting == nullptr) return {};
  if (!setting->numbers.empty()) expected(key, "a list of texts");
  return setting->texts;
}

const Setting* Settings::find(std::string_view key, bool is_required) {
  const auto found = entries_.find(full(key));
  if (found != entries_.end()) return &found->second;
  if (is_required) set_error(fail(ErrorCode::kInvalidModel, "the setting {} is missing", Quoted{full(key)}));
  return nullptr;
}

int64_t Settings::as_integer(std::string_view key, double value, int64_t lowest, int64_t highest) {
  if (value == std::floor(value) && value >= static_cast<double>(lowest) &&
      value <= static_cast<double>(highest))
    return static_cast<int64_t>(value);
  expected(key, message("whole and from {} to {}, not {}", lowest, highest, value));
  return lowest;
}

void Settings::expected(std::string_view key, std::string_view what) {
  set_error(fail(ErrorCode::kInvalidModel, "the setting {} must be {}", Quoted{full(key)}, what));
}

}  // namespace linnet::language
