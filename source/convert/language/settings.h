// What a language model's files say about it, as one flat list of keys: the metadata of a GGUF file, or a
// JSON object with its nested keys joined by dots.
//
// Errors are sticky, so that a reader can ask for one setting after another and look at status() once. After
// an error, calls still return values that are in range.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"

namespace linnet::language {

// A number, a text, or a list of either. A truth value is the number 0 or 1.
struct Setting {
  std::vector<double> numbers{};
  std::vector<std::string_view> texts{};
};

class Settings {
 public:
  using Entries = std::map<std::string, Setting, std::less<>>;

  // Past this, a size of a model is taken for damage.
  static constexpr int64_t kLargestSize = int64_t{1} << 24;

  Settings() = default;
  // `owner` keeps the texts alive.
  Settings(Entries entries, std::shared_ptr<const void> owner)
      : entries_(std::move(entries)), owner_(std::move(owner)) {}

  const Entries& entries() const { return entries_; }

  const Status& status() const { return status_; }
  // Keeps the error unless there is an earlier one.
  void set_error(Error error);
  // The error for a setting that is valid but asks for what Linnet lacks.
  void refuse(std::string_view key, std::string_view what);

  // The keys that are asked for from now on follow this.
  void set_prefix(std::string prefix) { prefix_ = std::move(prefix); }

  bool has(std::string_view key) const { return entries_.contains(full(key)); }
  // Whether any key starts so.
  bool has_any(std::string_view start) const;

  // A setting without a fallback must be present.
  int64_t integer(std::string_view key, int64_t lowest, int64_t highest,
                  std::optional<int64_t> fallback = {});
  int64_t size(std::string_view key, std::optional<int64_t> fallback = {}) {
    return integer(key, 1, kLargestSize, fallback);
  }
  double number(std::string_view key, std::optional<double> fallback = {});
  double positive(std::string_view key, std::optional<double> fallback = {});
  bool flag(std::string_view key, bool fallback) { return integer(key, 0, 1, fallback) != 0; }
  std::string_view text(std::string_view key, std::optional<std::string_view> fallback = {});

  // A list that is absent is empty.
  std::span<const double> numbers(std::string_view key);
  std::vector<int64_t> integers(std::string_view key, int64_t lowest, int64_t highest);
  std::span<const std::string_view> texts(std::string_view key);

 private:
  std::string full(std::string_view key) const { return prefix_ + std::string(key); }
  const Setting* find(std::string_view key, bool is_required);
  int64_t as_integer(std::string_view key, double value, int64_t lowest, int64_t highest);
  void expected(std::string_view key, std::string_view what);

  Entries entries_;
  std::shared_ptr<const void> owner_;
  std::string prefix_;
  Status status_;
};

// Reads a JSON object. What is null is left out.
Result<Settings> settings_of_json(std::span<const std::byte> bytes);

}  // namespace linnet::language
