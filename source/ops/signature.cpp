#include "ops/signature.h"

#include <algorithm>

#include "base/block_types.h"
#include "base/data_types.h"

namespace linnet {
namespace {

// One `name:type` of a signature, with the marks that follow it.
struct Field {
  bool has(char mark) const { return marks.find(mark) != std::string_view::npos; }
  bool optional() const { return has('?') || has('*'); }
  // Whether its type is one that operands share.
  bool is_group() const { return type.size() == 1; }

  std::string_view name;
  std::string_view type;
  std::string_view marks;
};

using Fields = std::vector<Field>;

std::string_view take_until(std::string_view& text, std::string_view separator) {
  const size_t end = std::min(text.find(separator), text.size());
  const std::string_view head = text.substr(0, end);
  text.remove_prefix(std::min(end + separator.size(), text.size()));
  return head;
}

Fields parse_fields(std::string_view text) {
  Fields fields;
  while (!text.empty()) {
    std::string_view word = take_until(text, " ");
    if (word.empty()) continue;
    const std::string_view name = take_until(word, ":");
    const size_t marks = std::ranges::find_first_of(word, std::string_view("?*!#")) - word.begin();
    fields.push_back({name, word.substr(0, marks), word.substr(marks)});
  }
  return fields;
}

struct ParsedSignature {
  explicit ParsedSignature(std::string_view text)
      : inputs(parse_fields(take_until(text, "->"))),
        outputs(parse_fields(take_until(text, ";"))),
        attributes(parse_fields(text)) {}

  Fields inputs;
  Fields outputs;
  Fields attributes;
};

// The field that describes operand `index`, or null if there are not that many.
const Field* field_of(const Fields& fields, size_t index) {
  if (index < fields.size()) return &fields[index];
  return !fields.empty() && fields.back().has('*') ? &fields.back() : nullptr;
}

DataType compute_type(const ValueType& type) {
  return type.quantized() ? DataType::kFloat32 : ElementType(type.data).compute_type();
}

// What a field needs, in words, or nothing if `type` will do.
std::string_view unmet_need(const Field& field, const ValueType& type) {
  const DataType computed = compute_type(type);
  if (field.type == "any" || field.type == "T") return {};
  if (field.type == "N") return is_float(computed) || is_integer(computed) ? "" : "a number";
  if (field.type == "R" || field.type == "real") return is_float(computed) ? "" : "float or quantized";
  if (field.type == "I")
    return is_integer(computed) || computed == DataType::kBool ? "" : "an integer or bool";
  if (field.type == "index") {
    return computed == DataType::kInt32 || computed == DataType::kInt64 ? "" : "int32 or int64";
  }
  return field.type == to_string(type.data) && !type.quantized() ? "" : field.type;
}

class OperandChecker {
 public:
  explicit OperandChecker(const Graph& graph) : graph_(graph) {}

  Status check(const Fields& fields, const std::vector<ValueId>& ids, std::string_view role) {
    if (!ids.empty() && field_of(fields, ids.size() - 1) == nullptr) {
      return fail(ErrorCode::kOperandCount, "has {} {}s, but takes at most {}", ids.size(), role,
                  fields.size());
    }
    for (size_t index = 0; index < std::max(ids.size(), fields.size()); ++index) {
      const Field& field = *field_of(fields, index);
      if (index < ids.size() && ids[index] != kNoValue) {
        LINNET_TRY(check_type(field, graph_.values[ids[index]], role));
      } else if (!field.optional() || (field.has('*') && index < ids.size() && role == "input")) {
        return fail(ErrorCode::kOperandCount, "{} {} ({}) is missing", role, index, field.name);
      }
    }
    return {};
  }

 private:
  Status check_type(const Field& field, const Value& value, std::string_view role) {
    if (const std::string_view need = unmet_need(field, value.type); !need.empty()) {
      return fail(ErrorCode::kType, "{} {} must be {}, but {} is {}", role, field.name, need,
                  Quoted{value.name}, value.type.data);
    }
    if (!field.is_group()) return {};
    const Value*& first = first_of_group_[field.type[0] - 'A'];
    if (first == nullptr) first = &value;
    if (compute_type(first->type) == compute_type(value.type)) return {};
    return fail(ErrorCode::kType, "{} {} must agree in type with {}, which is {}, but {} is {}", role,
                field.name, Quoted{first->name}, first->type.data, Quoted{value.name}, value.type.data);
  }

  const Graph& graph_;
  std::array<const Value*, 'Z' - 'A' + 1> first_of_group_{};
};

Status check_attributes(const Fields& fields, const Attributes& attributes) {
  constexpr std::string_view kKindNames[] = {"int", "float", "string", "ints", "floats"};
  for (const Attribute& attribute : attributes) {
    const auto field = std::ranges::find(fields, attribute.name, &Field::name);
    if (field == fields.end())
      return fail(ErrorCode::kAttribute, "takes no attribute {}", Quoted{attribute.name});
    const std::string_view kind = kKindNames[static_cast<int>(attribute.kind)];
    if (kind != field->type) {
      return fail(ErrorCode::kAttribute, "attribute {} must be {}, not {}", field->name, field->type, kind);
    }
  }
  for (const Field& field : fields) {
    if (!field.optional() && !attributes.has(field.name)) {
      return fail(ErrorCode::kAttribute, "attribute {} is missing", field.name);
    }
  }
  return {};
}

}  // namespace

Status check_node(const OpDef& op, const Graph& graph, const Node& node) {
  const ParsedSignature signature(op.signature);
  OperandChecker operands(graph);
  LINNET_TRY(operands.check(signature.inputs, node.inputs, "input"));
  LINNET_TRY(operands.check(signature.outputs, node.outputs, "output"));
  return check_attributes(signature.attributes, node.attributes);
}

ValueType default_output_type(const OpDef& op, const Graph& graph, std::span<const ValueId> inputs,
                              int index) {
  const ParsedSignature signature(op.signature);
  const Field* output = field_of(signature.outputs, index);
  if (output == nullptr) return {};
  if (output->type == "index") return {DataType::kInt64};
  if (const std::optional<DataType> named = data_type_named(output->type)) return {*named};
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Field* input = field_of(signature.inputs, i);
    if (input == nullptr || inputs[i] == kNoValue || input->type != output->type) continue;
    const ValueType& type = graph.values[inputs[i]].type;
    return type.has_many_scales() || is_block_type(type.data) ? ValueType{} : type;
  }
  return {};
}

InputUse input_use(const OpDef& op, int index) {
  const std::string_view text = op.signature.substr(0, op.signature.find("->"));
  if (std::ranges::none_of(text, [](char c) { return c == '!' || c == '#'; })) return InputUse::kData;
  const Fields inputs = parse_fields(text);
  const Field* field = field_of(inputs, index);
  if (field != nullptr && field->has('!')) return InputUse::kElements;
  return field != nullptr && field->has('#') ? InputUse::kShape : InputUse::kData;
}

}  // namespace linnet
