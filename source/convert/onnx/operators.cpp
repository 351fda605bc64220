#include "convert/onnx/operators.h"

#include <map>

#include "convert/onnx/node_context.h"

namespace linnet::onnx {
namespace {

using OperatorIndex = std::map<std::string_view, const Operator*>;

const OperatorIndex& operators_by_name() {
  static const OperatorIndex index = [] {
    OperatorIndex all;
    for (const std::span<const Operator> table :
         {attention_operators(), control_flow_operators(), elementwise_operators(), generator_operators(),
          image_operators(), indexing_operators(), layer_operators(), microsoft_operators(),
          movement_operators(), normalization_operators(), quantized_operators(), recurrent_operators(),
          reduction_operators(), sequence_operators(), signal_operators()}) {
      for (const Operator& known : table) all.emplace(known.name, &known);
    }
    return all;
  }();
  return index;
}

// Exporters give a model the oldest opset that its operators need, and these have not changed since the
// first.
bool is_as_old_as_onnx(std::string_view op_type) {
  return op_type == "Not" || op_type == "Softsign" || op_type == "Softplus" || op_type == "Identity";
}

}  // namespace

const Operator* find_operator(std::string_view domain, std::string_view op_type) {
  const std::string name = domain.empty() ? std::string(op_type) : message("{}.{}", domain, op_type);
  const auto found = operators_by_name().find(name);
  return found != operators_by_name().end() ? found->second : nullptr;
}

std::vector<const Operator*> all_operators() {
  std::vector<const Operator*> all;
  for (const auto& [name, known] : operators_by_name()) all.push_back(known);
  return all;
}

void translate_operator(const Operator& known, NodeContext& node) {
  const NodeProto& proto = node.proto();
  if (proto.domain.empty() && node.opset() < kOldestOpset && !is_as_old_as_onnx(proto.op_type)) {
    node.refuse(ErrorCode::kUnsupported,
                "opset {} is older than {}; onnx.version_converter can update the model", node.opset(),
                kOldestOpset);
    return;
  }
  const Term first = known.translate(node);
  if (node.wants_output(0) && !node.output(0)) node.set_output(0, first);
}

Term same_operator(NodeContext& node) { return op(node.proto().op_type, node.inputs()); }

}  // namespace linnet::onnx
