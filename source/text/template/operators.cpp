#include "text/template/operators.h"

#include <algorithm>
#include <cmath>

#include "text/template/printing.h"
#include "text/template/strings.h"
#include "text/unicode.h"

namespace linnet::text {
namespace {

Value refuse(Evaluation& evaluation, std::string_view name, const Value& left, const Value& right) {
  return evaluation.fail("cannot apply {} to {} and {}", name, describe(left), describe(right));
}

bool are_equal(Evaluation& evaluation, const Value& left, const Value& right) {
  // Keys that are in another order are searched for.
  const uint64_t searches = left.depth() > 0 && right.depth() > 0 ? 8 + left.keys().size() / 8 : 1;
  return evaluation.spend_bytes(std::min(left.weight(), right.weight()) * searches) && left == right;
}

// The position of `wanted`, or the size.
size_t find_value(Evaluation& evaluation, std::span<const Value> values, const Value& wanted) {
  size_t index = 0;
  while (index < values.size() && evaluation.ok() && !are_equal(evaluation, values[index], wanted)) ++index;
  return evaluation.ok() ? index : values.size();
}

bool is_less(Evaluation& evaluation, const Value& left, const Value& right) {
  if (left.is_whole() && right.is_whole()) return left.integer() < right.integer();
  if (left.is_number() && right.is_number()) return left.real() < right.real();
  if (!left.is(Kind::kText) || !right.is(Kind::kText)) refuse(evaluation, "<", left, right);
  return evaluation.spend_bytes(std::min(left.weight(), right.weight())) && left.text() < right.text();
}

bool contains(Evaluation& evaluation, const Value& whole, const Value& part) {
  if (whole.is(Kind::kText) && part.is(Kind::kText))
    return evaluation.spend_bytes(whole.weight()) &&
           find_text(whole.text(), part.text()) != std::string::npos;
  if (!whole.is_list() && !whole.is(Kind::kDict) && !whole.is(Kind::kUndefined))
    refuse(evaluation, "in", part, whole);
  const std::span<const Value> values = whole.is_list() ? whole.items() : whole.keys();
  return find_value(evaluation, values, part) < values.size();
}

Value whole_arithmetic(Evaluation& evaluation, std::string_view name, int64_t left, int64_t right) {
  int64_t result = 1;
  bool overflows = false;
  if (name == "+") {
    overflows = __builtin_add_overflow(left, right, &result);
  } else if (name == "-") {
    overflows = __builtin_sub_overflow(left, right, &result);
  } else if (name == "*") {
    overflows = __builtin_mul_overflow(left, right, &result);
  } else if (name == "**") {
    for (; right > 0 && !overflows && evaluation.spend(); --right)
      overflows = __builtin_mul_overflow(result, left, &result);
  } else if (left == INT64_MIN && right == -1) {
    overflows = true;
  } else {
    const bool rounds_down = left % right != 0 && (left < 0) != (right < 0);
    result = name == "%" ? left % right + (rounds_down ? right : 0) : left / right - (rounds_down ? 1 : 0);
  }
  return overflows ? evaluation.fail("a whole number overflows") : Value::integer(result);
}

Value arithmetic(Evaluation& evaluation, std::string_view name, const Value& left, const Value& right) {
  const double a = left.real(), b = right.real();
  if (b == 0 && (name[0] == '/' || name == "%")) return evaluation.fail("division by zero");
  if (left.is_whole() && right.is_whole() && name != "/" && (name != "**" || b >= 0))
    return whole_arithmetic(evaluation, name, left.integer(), right.integer());
  if (name == "+") return Value::real(a + b);
  if (name == "-") return Value::real(a - b);
  if (name == "*") return Value::real(a * b);
  if (name == "/") return Value::real(a / b);
  if (name == "**") return Value::real(std::pow(a, b));
  const double rest = std::fmod(a, b);
  const double remainder = rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
  return Value::real(name == "%" ? remainder : std::round((a - remainder) / b));
}

// `count` copies of `first` and then `last`, which are both texts or both lists.
Value concatenate(Evaluation& evaluation, const Value& first, int64_t count, const Value& last) {
  MarkedText text;
  std::vector<Value> items;
  for (; count >= 0; --count) {
    const Value& part = count > 0 ? first : last;
    text.append(part.marked());
    items.insert(items.end(), part.items().begin(), part.items().end());
  }
  return evaluation.made(first.is_list() ? Value::list(std::move(items), first.kind())
                                         : Value::text(std::move(text)));
}

Value repeat(Evaluation& evaluation, const Value& part, int64_t times) {
  const int64_t count = std::clamp<int64_t>(times, 0, Evaluation::kMostSteps);
  return evaluation.spend_bytes(part.weight() * count) ? concatenate(evaluation, part, count, {}) : Value();
}

bool is_sequence(const Value& value) { return value.is_list() || value.is(Kind::kText); }

// Where each character starts, and then where the last ends. For a list, nothing.
std::vector<uint32_t> character_starts(Evaluation& evaluation, const Value& value) {
  if (!value.is(Kind::kText)) return {};
  const std::string_view text = evaluation.spend_bytes(value.text().size() * 4) ? value.text() : "";
  std::vector<uint32_t> starts{0};
  while (starts.back() < text.size())
    starts.push_back(starts.back() + static_cast<uint32_t>(character_at(text, starts.back()).size));
  return starts;
}

int64_t length_of(const Value& sequence, const std::vector<uint32_t>& starts) {
  return static_cast<int64_t>(sequence.is_list() ? sequence.items().size() : starts.size() - 1);
}

}  // namespace

const char* describe(const Value& value) {
  constexpr const char* kNames[] = {"an undefined value", "none",        "a boolean", "a whole number",
                                    "a number",           "a text",      "a list",    "a tuple",
                                    "a dictionary",       "a namespace", "a macro",   "a function"};
  return kNames[static_cast<int>(value.kind())];
}

Value apply_operator(Evaluation& evaluation, std::string_view name, const Value& left, const Value& right) {
  if (name == "==" || name == "!=")
    return Value::boolean(are_equal(evaluation, left, right) == (name == "=="));
  if (name == "in") return Value::boolean(contains(evaluation, right, left));
  if (name[0] == '<' || name[0] == '>') {
    const bool holds = name[0] == '<' ? is_less(evaluation, left, right) : is_less(evaluation, right, left);
    return Value::boolean(holds || (name.ends_with('=') && are_equal(evaluation, left, right)));
  }
  if (name == "~") return concatenate(evaluation, as_text(evaluation, left), 1, as_text(evaluation, right));
  if (left.is_number() && right.is_number()) return arithmetic(evaluation, name, left, right);
  if (name == "+" && is_sequence(left) && left.kind() == right.kind())
    return concatenate(evaluation, left, 1, right);
  if (name == "*" && is_sequence(left) && right.is_whole()) return repeat(evaluation, left, right.integer());
  if (name == "*" && is_sequence(right) && left.is_whole()) return repeat(evaluation, right, left.integer());
  return refuse(evaluation, name, left, right);
}

Value item_of(Evaluation& evaluation, const Value& object, const Value& key) {
  if (object.is(Kind::kUndefined)) {
    return evaluation.fail("cannot take {} from an undefined value",
                           key.is(Kind::kText) ? MessageArgument(Quoted{key.text()}) : "an item");
  }
  if (object.is(Kind::kDict) && key.is(Kind::kText)) {
    evaluation.spend(object.keys().size() * key.weight() / 256);
    return object[key.text()];
  }
  if (object.is(Kind::kDict)) {
    const size_t index = find_value(evaluation, object.keys(), key);
    return index < object.keys().size() ? object.items()[index] : Value();
  }
  if (!is_sequence(object) || !key.is_whole()) return {};
  const std::vector<uint32_t> starts = character_starts(evaluation, object);
  const int64_t length = length_of(object, starts), index = key.integer() + (key.integer() < 0 ? length : 0);
  if (index < 0 || index >= length) return {};
  return object.is_list() ? object.items()[index]
                          : substring(evaluation, object.marked(), starts[index], starts[index + 1]);
}

Value slice_of(Evaluation& evaluation, const Value& object, const Value& start, const Value& stop,
               const Value& step) {
  if (!is_sequence(object)) return evaluation.fail("cannot slice {}", describe(object));
  for (const Value* bound : {&start, &stop, &step}) {
    if (bound->is_given() && !bound->is_whole())
      return evaluation.fail("cannot slice by {}", describe(*bound));
  }
  const std::vector<uint32_t> starts = character_starts(evaluation, object);
  const int64_t length = length_of(object, starts);
  const int64_t stride = step.is_given() ? std::clamp(step.integer(), -length - 1, length + 1) : 1;
  if (stride == 0) return evaluation.fail("a slice's step is 0");
  const int64_t lowest = stride > 0 ? 0 : -1, highest = lowest + length;
  const auto position = [&](const Value& bound, bool is_low) {
    if (!bound.is_given()) return is_low ? lowest : highest;
    return std::clamp(bound.integer() + (bound.integer() < 0 ? length : 0), lowest, highest);
  };

  MarkedText text;
  std::vector<Value> items;
  for (int64_t i = position(start, stride > 0), end = position(stop, stride < 0);
       stride > 0 ? i < end : i > end; i += stride) {
    if (object.is_list()) {
      items.push_back(object.items()[i]);
    } else {
      text.append(object.marked(), starts[i], starts[i + 1] - starts[i]);
    }
  }
  return evaluation.made(object.is_list() ? Value::list(std::move(items), object.kind())
                                          : Value::text(std::move(text)));
}

Value as_list(Evaluation& evaluation, const Value& value) {
  if (value.is(Kind::kList)) return value;
  if (!is_sequence(value) && !value.is(Kind::kDict) && !value.is(Kind::kUndefined))
    return evaluation.fail("cannot go through {}", describe(value));
  const std::span<const Value> given = value.is_list() ? value.items() : value.keys();
  std::vector<Value> items(given.begin(), given.end());
  const std::vector<uint32_t> starts = character_starts(evaluation, value);
  for (size_t i = 1; i < starts.size() && evaluation.ok(); ++i)
    items.push_back(substring(evaluation, value.marked(), starts[i - 1], starts[i]));
  return evaluation.made(Value::list(std::move(items)));
}

Value make_dict(Evaluation& evaluation, std::span<const Value> keys, std::span<const Value> items) {
  std::vector<Value> kept_keys, kept_items;
  for (size_t i = 0; i < keys.size() && evaluation.ok(); ++i) {
    const size_t index = find_value(evaluation, kept_keys, keys[i]);
    if (index == kept_keys.size()) {
      kept_keys.push_back(keys[i]);
      kept_items.emplace_back();
    }
    kept_items[index] = items[i];
  }
  return evaluation.made(Value::dict(std::move(kept_keys), std::move(kept_items)));
}

// By insertion, which stays in bounds whatever the comparisons say. The lists of templates are short.
std::vector<size_t> sorted_order(Evaluation& evaluation, std::span<const Value> keys) {
  std::vector<size_t> order(keys.size());
  for (size_t next = 0; next < keys.size(); ++next) {
    size_t place = next;
    for (; place > 0 && evaluation.spend() && is_less(evaluation, keys[next], keys[order[place - 1]]);
         --place)
      order[place] = order[place - 1];
    order[place] = next;
  }
  return order;
}

}  // namespace linnet::text
