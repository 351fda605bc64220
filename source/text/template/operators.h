// What Python's operators do to values. Whole numbers have 64 bits, and overflow is an error.
#pragma once

#include "text/template/evaluation.h"

namespace linnet::text {

// Its kind, for errors: "a list".
const char* describe(const Value& value);

// Arithmetic, `~`, comparisons and `in`.
Value apply_operator(Evaluation& evaluation, std::string_view name, const Value& left, const Value& right);

// What is missing is undefined, but looking into what is undefined is an error.
Value item_of(Evaluation& evaluation, const Value& object, const Value& key);
Value slice_of(Evaluation& evaluation, const Value& object, const Value& start, const Value& stop,
               const Value& step);

// The list that a loop would go through: items, keys or characters.
Value as_list(Evaluation& evaluation, const Value& value);
// Of entries with the same key, the last gives the value and the first the place.
Value make_dict(Evaluation& evaluation, std::span<const Value> keys, std::span<const Value> items);

// The positions of `keys` in rising order. Equal ones keep theirs.
std::vector<size_t> sorted_order(Evaluation& evaluation, std::span<const Value> keys);

}  // namespace linnet::text
