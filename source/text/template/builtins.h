// Jinja's filters, tests and functions, and Python's methods.
#pragma once

#include "text/template/evaluation.h"

namespace linnet::text {

// The arguments of a call.
struct Call {
  // The one at that position or with that name, or an undefined value.
  Value argument(size_t position, std::string_view name = {}) const;
  // The same, if it must be a text.
  Value text_argument(size_t position, std::string_view name = {}) const;
  int64_t whole_argument(size_t position, std::string_view name, int64_t otherwise) const;

  Evaluation& evaluation;
  std::vector<Value> positional{};
  // A dictionary.
  Value named{};
};

Value apply_filter(std::string_view name, const Value& operand, const Call& call);
bool apply_test(std::string_view name, const Value& operand, const Call& call);
Value call_method(std::string_view name, const Value& object, const Call& call);

// The functions that every template has. A value of kind kFunction is a position here.
inline constexpr std::string_view kFunctions[] = {"namespace", "dict", "range", "raise_exception",
                                                  "strftime_now"};
// For "namespace", it gives a dictionary of the first attributes.
Value call_function(std::string_view name, const Call& call);

}  // namespace linnet::text
