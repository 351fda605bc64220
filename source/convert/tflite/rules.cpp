#include "convert/tflite/rules.h"

#include "convert/tflite/translate.h"

namespace linnet::tflite {
namespace {

const std::map<std::string_view, Rule>& all_rules() {
  static const auto rules = [] {
    std::map<std::string_view, Rule> by_type;
    for (const std::span<const Rule> table :
         {arithmetic_rules(), control_rules(), detection_rules(), indexing_rules(), layer_rules(),
          movement_rules(), recurrent_rules()}) {
      for (const Rule& rule : table) by_type.emplace(rule.type, rule);
    }
    return by_type;
  }();
  return rules;
}

void keep_custom(SourceNode& node) {
  std::vector<ValueId> inputs;
  for (int index = 0; index < node.input_count(); ++index) {
    if (node.has_input(index)) inputs.push_back(node.input(index));
  }
  node.set_outputs("Custom", std::move(inputs),
                   {{"name", node.source().type}, {"options", node.options().bytes}});
}

}  // namespace

void direct(SourceNode& node, std::string_view target) { node.set_output(node.op(target, node.inputs())); }

void apply_rule(SourceNode& node) {
  const auto found = all_rules().find(node.source().type);
  if (found != all_rules().end() && found->second.custom == node.source().custom) {
    found->second.translate(node, found->second.target);
  } else if (node.source().custom) {
    keep_custom(node);
  } else {
    node.refuse(ErrorCode::kUnsupported, "this operator is not supported");
  }
}

std::vector<std::string_view> operator_names() {
  std::vector<std::string_view> names;
  for (const auto& [type, rule] : all_rules()) names.push_back(type);
  return names;
}

}  // namespace linnet::tflite
