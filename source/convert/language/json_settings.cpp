// Flattens JSON into Settings.
#include "convert/language/settings.h"
#include "text/json.h"

namespace linnet::language {
namespace {

using text::Value;

constexpr size_t kMostBytes = size_t{16} << 20;
// Each key repeats those around it, so without these a short text could fill any amount of memory.
constexpr size_t kMostKeys = size_t{1} << 18;
constexpr size_t kLongestKey = 1024;

void add_item(const Value& item, Setting& setting) {
  if (item.is_number()) setting.numbers.push_back(item.real());
  if (item.is(Value::Kind::kText)) setting.texts.emplace_back(item.text());
}

Status add_members(const Value& object, const std::string& prefix, Settings::Entries& entries) {
  for (size_t i = 0; i < object.keys().size(); ++i) {
    const std::string key = prefix + std::string(object.keys()[i].text());
    const Value& value = object.items()[i];
    if (key.size() > kLongestKey)
      return fail(ErrorCode::kInvalidModel, "a key is longer than {} bytes", kLongestKey);
    if (value.is(Value::Kind::kDict)) {
      LINNET_TRY(add_members(value, key + '.', entries));
    } else if (value.is_given()) {
      Setting& setting = entries[key] = {};
      for (const Value& item : value.is_list() ? value.items() : std::span(&value, 1))
        add_item(item, setting);
    }
    if (entries.size() > kMostKeys)
      return fail(ErrorCode::kInvalidModel, "it has more than {} keys", kMostKeys);
  }
  return {};
}

}  // namespace

Result<Settings> settings_of_json(std::span<const std::byte> bytes) {
  if (bytes.size() > kMostBytes)
    return fail(ErrorCode::kInvalidModel, "it is longer than {} bytes", kMostBytes);
  LINNET_ASSIGN(Value document,
                text::parse_json({reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
  if (!document.is(Value::Kind::kDict)) return fail(ErrorCode::kInvalidModel, "it is not a JSON object");
  Settings::Entries entries;
  const auto owner = std::make_shared<const Value>(std::move(document));
  LINNET_TRY(add_members(*owner, "", entries));
  return Settings(std::move(entries), owner);
}

}  // namespace linnet::language
