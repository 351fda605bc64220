#include "convert/onnx/custom_node.h"

#include <flatbuffers/flexbuffers.h>

#include <set>

#include "convert/onnx/node_context.h"

namespace linnet::onnx {
namespace {

// A tensor is a map of its "type" by name, its "shape" and its "data" as a blob.
void add_tensor(flexbuffers::Builder& options, const Value& tensor) {
  if (!tensor.constant) return options.Null();
  options.Map([&] {
    options.String("type", std::string(to_string(tensor.type.data)));
    options.Vector("shape", [&] {
      for (const int64_t size : *tensor.shape) options.Int(size);
    });
    options.Key("data");
    options.Blob(tensor.constant->data(), tensor.constant->size());
  });
}

void add_option(flexbuffers::Builder& options, NodeContext& node, std::string_view name) {
  using enum AttributeProto::Type;
  const AttributeProto& attribute = *node.attribute(name);
  const auto add_each = [&](const auto& values, const auto& add) {
    options.Vector([&] {
      for (const auto& value : values) add(value);
    });
  };
  const auto add_text = [&](std::string_view text) { options.String(std::string(text)); };
  switch (attribute.type) {
    case kFloat: options.Float(attribute.real); break;
    case kInt: options.Int(attribute.integer); break;
    case kString: add_text(attribute.text); break;
    case kFloats: add_each(attribute.reals, [&](float value) { options.Float(value); }); break;
    case kInts: add_each(attribute.integers, [&](int64_t value) { options.Int(value); }); break;
    case kStrings: add_each(attribute.texts, add_text); break;
    case kTensor:
    case kSparseTensor: add_tensor(options, node.get_tensor(name).value()); break;
    default:
      node.refuse(ErrorCode::kUnsupported, "attribute {} is of a kind that a custom operator cannot take",
                  Quoted{name});
      options.Null();
  }
}

std::string options_of(NodeContext& node) {
  constexpr size_t kMaxAttributes = 1024;
  const std::vector<AttributeProto>& attributes = node.proto().attributes;
  if (attributes.size() > kMaxAttributes) {
    node.refuse(ErrorCode::kAttribute, "has more than {} attributes", kMaxAttributes);
    return {};
  }
  flexbuffers::Builder options;
  std::set<std::string_view> keys;
  options.Map([&] {
    for (const AttributeProto& attribute : attributes) {
      // FlexBuffer keys are C strings, and the builder asserts that they differ.
      if (attribute.name.find('\0') != std::string_view::npos || !keys.insert(attribute.name).second) {
        node.refuse(ErrorCode::kAttribute, "attribute {} is repeated or badly named", Quoted{attribute.name});
      } else if (node.has(attribute.name)) {
        options.Key(std::string(attribute.name));
        add_option(options, node, attribute.name);
      }
    }
  });
  options.Finish();
  return {options.GetBuffer().begin(), options.GetBuffer().end()};
}

}  // namespace

void translate_custom(NodeContext& node) {
  std::vector<Term> inputs;
  inputs.reserve(node.input_count());
  for (size_t index = 0; index < node.input_count(); ++index) inputs.push_back(node.optional_input(index));
  const DataType usual = node.optional_input(0) ? node.input(0).data_type() : DataType::kFloat32;
  std::vector<ValueType> types;
  bool has_guessed_types = false;
  for (const std::string_view name : node.proto().outputs) {
    const std::optional<DataType> declared = node.scope().declared_type(name);
    types.push_back({declared.value_or(usual)});
    if (!declared && !name.empty()) has_guessed_types = true;
  }
  node.scope().import().diagnosis.add_custom(node.qualified_op(), node.name(), has_guessed_types);
  const Attributes attributes{{"name", node.qualified_op()}, {"options", options_of(node)}};
  node.set_outputs(op_with_types(node.draft(), "Custom", types, inputs, attributes));
}

}  // namespace linnet::onnx
