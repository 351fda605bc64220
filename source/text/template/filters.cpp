#include <algorithm>
#include <cmath>

#include "text/json.h"
#include "text/template/builtins.h"
#include "text/template/operators.h"
#include "text/template/printing.h"
#include "text/template/strings.h"

namespace linnet::text {
namespace {

// Follows a path such as "function.name". With no path, it gives the item itself.
Value follow(Evaluation& evaluation, Value item, const Value& path) {
  if (!path.is(Kind::kText)) return path.is_given() ? item_of(evaluation, item, path) : item;
  const Value keys = split(evaluation, path.marked(), Value::text("."), -1);
  for (const Value& key : keys.items()) item = item_of(evaluation, item, key);
  return item;
}

Value followed(Evaluation& evaluation, const Value& operand, const Value& path) {
  const Value list = as_list(evaluation, operand);
  std::vector<Value> items;
  for (size_t i = 0; i < list.items().size() && evaluation.ok(); ++i)
    items.push_back(follow(evaluation, list.items()[i], path));
  return evaluation.made(Value::list(std::move(items)));
}

// The arguments after the first `count`, for a filter or test that another applies.
Call passed_on(const Call& call, size_t count) {
  const auto first =
      call.positional.begin() + static_cast<ptrdiff_t>(std::min(count, call.positional.size()));
  return {call.evaluation, {first, call.positional.end()}, call.named};
}

// A margin is a text, or a number of spaces.
Value margin_of(Evaluation& evaluation, const Value& width) {
  return width.is(Kind::kText) ? width : apply_operator(evaluation, "*", Value::text(" "), width);
}

Value to_json(const Value& operand, const Call& call) {
  JsonStyle style{.only_ascii = call.argument(0, "ensure_ascii").is_true(),
                  .sorts_keys = call.argument(3, "sort_keys").is_true()};
  if (const Value width = call.argument(1, "indent"); width.is_given()) {
    style.indent = margin_of(call.evaluation, width).text();
    style.after_item = ",";
  }
  const Value separators = call.argument(2, "separators");
  if (separators.items().size() == 2) {
    style.after_item = separators.items()[0].text();
    style.after_key = separators.items()[1].text();
  }
  return as_json(call.evaluation, operand, style);
}

Value length(Evaluation& evaluation, const Value& operand) {
  if (operand.is(Kind::kText) && evaluation.spend_bytes(operand.weight()))
    return Value::integer(static_cast<int64_t>(count_characters(operand.text())));
  return Value::integer(static_cast<int64_t>(as_list(evaluation, operand).items().size()));
}

Value to_number(const Value& operand, bool is_whole, const Call& call) {
  Value number = operand;
  if (operand.is(Kind::kText) && call.evaluation.spend_bytes(operand.weight() * 8)) {
    std::string_view digits = operand.text().substr(stripped_start(operand.text()));
    if (digits.starts_with('+')) digits.remove_prefix(1);
    while (digits.size() > 1 && digits[0] == '0' && digits[1] >= '0' && digits[1] <= '9')
      digits.remove_prefix(1);
    if (const Result<Value> parsed = parse_json(digits); parsed && !parsed->is(Kind::kBool)) number = *parsed;
  }
  if (!number.is_number()) {
    const Value otherwise = call.argument(0, "default");
    return !otherwise.is(Kind::kUndefined) ? otherwise : is_whole ? Value::integer(0) : Value::real(0);
  }
  if (!is_whole) return Value::real(number.real());
  if (number.is_whole()) return Value::integer(number.integer());
  if (!(std::abs(number.real()) < 0x1p63)) return call.evaluation.fail("a whole number overflows");
  return Value::integer(static_cast<int64_t>(number.real()));
}

// select, reject, selectattr and rejectattr.
Value select(std::string_view name, const Value& operand, const Call& call) {
  const size_t test_at = name.ends_with("attr") ? 1 : 0;
  const Value list = as_list(call.evaluation, operand.is_true() ? operand : Value()),
              test = call.argument(test_at);
  const Call arguments = passed_on(call, test_at + 1);
  std::vector<Value> kept;
  for (const Value& item : list.items()) {
    if (!call.evaluation.spend()) break;
    const Value tested = test_at == 1 ? follow(call.evaluation, item, call.argument(0)) : item;
    const bool passes = test.is_given() ? apply_test(test.text(), tested, arguments) : tested.is_true();
    if (passes == name.starts_with("select")) kept.push_back(item);
  }
  return call.evaluation.made(Value::list(std::move(kept)));
}

Value map(const Value& operand, const Call& call) {
  const Value filter = call.argument(0), otherwise = call.named["default"];
  if (filter.text() == "map") return call.evaluation.unsupported("use of map with", filter.text());
  const Value list = followed(call.evaluation, operand.is_true() ? operand : Value(),
                              filter.is_given() ? Value() : call.named["attribute"]);
  const Call arguments = passed_on(call, 1);
  std::vector<Value> items;
  for (const Value& item : list.items()) {
    if (!call.evaluation.spend()) break;
    items.push_back(filter.is_given()           ? apply_filter(filter.text(), item, arguments)
                    : item.is(Kind::kUndefined) ? otherwise
                                                : item);
  }
  return call.evaluation.made(Value::list(std::move(items)));
}

// What items are sorted or told apart by.
std::vector<Value> keys_of(Evaluation& evaluation, const Value& list, const Value& path,
                           const Value& minds_case) {
  const Value found = followed(evaluation, list, path);
  std::vector<Value> keys(found.items().begin(), found.items().end());
  for (Value& key : keys) {
    if (key.is(Kind::kText) && !minds_case.is_true() && evaluation.ok())
      key = in_case(evaluation, key.marked(), LetterCase::kLower);
  }
  return keys;
}

Value reversed(Evaluation& evaluation, const Value& sequence) {
  return slice_of(evaluation, sequence, {}, {}, Value::integer(-1));
}

Value sort(Evaluation& evaluation, const Value& operand, const Value& path, const Value& minds_case,
           bool falls) {
  // Reversing before and after keeps equal items in their order.
  const Value given = as_list(evaluation, operand), list = falls ? reversed(evaluation, given) : given;
  std::vector<Value> items;
  for (const size_t index : sorted_order(evaluation, keys_of(evaluation, list, path, minds_case)))
    items.push_back(list.items()[index]);
  const Value rising = evaluation.made(Value::list(std::move(items)));
  return falls ? reversed(evaluation, rising) : rising;
}

Value unique(const Value& operand, const Call& call) {
  Evaluation& evaluation = call.evaluation;
  const Value list = as_list(evaluation, operand);
  const std::vector<Value> keys =
      keys_of(evaluation, list, call.argument(1, "attribute"), call.argument(0, "case_sensitive"));
  std::vector<Value> kept;
  for (size_t i = 0; i < keys.size() && evaluation.ok(); ++i) {
    const auto is_same = [&](const Value& key) {
      return apply_operator(evaluation, "==", key, keys[i]).is_true();
    };
    if (std::ranges::none_of(std::span(keys).first(i), is_same)) kept.push_back(list.items()[i]);
  }
  return evaluation.made(Value::list(std::move(kept)));
}

Value text_filter(std::string_view name, const Value& text, const Call& call) {
  Evaluation& evaluation = call.evaluation;
  if (name == "string" || name == "safe") return text;
  if (name == "trim") return call_method("strip", text, call);
  if (name != "indent") return call_method(name, text, call);
  const Value width = call.argument(0, "width");
  return indent(evaluation, text.marked(),
                margin_of(evaluation, width.is_given() ? width : Value::integer(4)).text(),
                call.argument(1, "first").is_true(), call.argument(2, "blank").is_true());
}

constexpr std::string_view kTextFilters[] = {"string", "safe",  "trim",       "indent", "replace",
                                             "lower",  "upper", "capitalize", "title"};

}  // namespace

Value apply_filter(std::string_view name, const Value& operand, const Call& call) {
  Evaluation& evaluation = call.evaluation;
  if (std::ranges::count(kTextFilters, name) != 0)
    return text_filter(name, as_text(evaluation, operand), call);
  if (name == "length" || name == "count") return length(evaluation, operand);
  if (name == "tojson") return to_json(operand, call);
  if (name == "default" || name == "d") {
    if (call.argument(1, "boolean").is_true() ? operand.is_true() : !operand.is(Kind::kUndefined))
      return operand;
    return call.positional.empty() && call.named.keys().empty() ? Value::text("")
                                                                : call.argument(0, "default_value");
  }
  if (name == "int" || name == "float") return to_number(operand, name == "int", call);
  if (name == "abs")
    return apply_operator(evaluation, operand.real() < 0 ? "-" : "+", Value::integer(0), operand);
  if (name == "list") return as_list(evaluation, operand);
  if (name == "first" || name == "last")
    return item_of(evaluation, as_list(evaluation, operand), Value::integer(name == "first" ? 0 : -1));
  if (name == "reverse")
    return reversed(evaluation, operand.is(Kind::kText) ? operand : as_list(evaluation, operand));
  if (name == "join") {
    return join(evaluation, followed(evaluation, operand, call.argument(1, "attribute")).items(),
                as_text(evaluation, call.argument(0, "d")).marked());
  }
  if (name == "items")
    return operand.is(Kind::kUndefined) ? Value::list({}) : call_method(name, operand, call);
  if (name == "select" || name == "reject" || name == "selectattr" || name == "rejectattr")
    return select(name, operand, call);
  if (name == "map") return map(operand, call);
  if (name == "unique") return unique(operand, call);
  if (name == "sort") {
    return sort(evaluation, operand, call.argument(2, "attribute"), call.argument(1, "case_sensitive"),
                call.argument(0, "reverse").is_true());
  }
  if (name == "dictsort") {
    return sort(evaluation, call_method("items", operand, call),
                Value::integer(call.argument(1, "by").text() == "value" ? 1 : 0),
                call.argument(0, "case_sensitive"), call.argument(2, "reverse").is_true());
  }
  if (name == "min" || name == "max") {
    const Value sorted = sort(evaluation, operand, call.argument(1, "attribute"),
                              call.argument(0, "case_sensitive"), name == "max");
    return item_of(evaluation, sorted, Value::integer(0));
  }
  return evaluation.unsupported("filter", name);
}

}  // namespace linnet::text
