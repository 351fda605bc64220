// Writes values as Python's str and json.dumps do.
#pragma once

#include <optional>

#include "text/template/evaluation.h"

namespace linnet::text {

// Text keeps its trust. Nothing else that these write is trusted.
void print(Evaluation& evaluation, const Value& value, MarkedText& to);
Value as_text(Evaluation& evaluation, const Value& value);

struct JsonStyle {
  // With this, each item has a line of its own.
  std::optional<std::string> indent{};
  std::string_view after_item = ", ";
  std::string_view after_key = ": ";
  bool only_ascii = false;
  bool sorts_keys = false;
};
Value as_json(Evaluation& evaluation, const Value& value, const JsonStyle& style);

}  // namespace linnet::text
