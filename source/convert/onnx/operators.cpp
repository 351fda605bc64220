#include "convert/onnx/operators.h"

#include <map>

#include "convert/onnx/node_context.h"

namespace linnet::onnx {
namespace {

using OperatorIndex = std::map<std::string_view, const Operator*>;

const OperatorIndex& operators_by_name() {
  static const OperatorIndex index = [] {
    OperatorIndex all;
    for (const std::span<const Operator> table : {attention_operators(),
                                                  block_weight_operators(),
                                                  control_flow_operators(),
                                                  conversion_operators(),
                                                  elementwise_operators(),
                                                  feature_operators(),
                                                  fused_operators(),
                                                  fused_attention_operators(),
                                                  fused_norm_operators(),
                                                  generator_operators(),
                                                  grouped_attention_operators(),
                                                  image_operators(),
                                                  indexing_operators(),
                                                  layer_operators(),
                                                  microsoft_operators(),
                                                  movement_operators(),
                                                  normalization_operators(),
                                                  predictor_operators(),
                                                  quantized_operators(),
                                                  recurrent_operators(),
                                                  reduction_operators(),
                                                  rotary_operators(),
                                                  sequence_operators(),
                                                  signal_operators(),
                                                  tree_operators(),
                                                  withdrawn_operators()}) {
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

std::string qualified(std::string_view domain, std::string_view op_type) {
  return domain.empty() ? std::string(op_type) : message("{}.{}", domain, op_type);
}

constexpr Omission kOmissions[] = {
    {"RegexFullMatch StringConcat StringNormalizer StringSplit TfIdfVectorizer",
     "Turn text into numbers in the application, and export the rest of the model."},
    {"ai.onnx.ml.CastMap ai.onnx.ml.DictVectorizer",
     "Turn maps into tensors in the application, and export the rest of the model."},
    {"com.microsoft.nchwc.",
     "ONNX Runtime wrote it for one processor. Use the original model, or save it with ORT_ENABLE_EXTENDED."},
};

}  // namespace

std::span<const Omission> omissions() { return kOmissions; }

std::string_view advice_for(std::string_view domain, std::string_view op_type) {
  for (const auto& [names, advice] : kOmissions) {
    const std::string listed = message(" {} ", names);
    for (const std::string& name : {qualified(domain, op_type), qualified(domain, "")}) {
      if (listed.find(message(" {} ", name)) != std::string::npos) return advice;
    }
  }
  return {};
}

const Operator* find_operator(std::string_view domain, std::string_view op_type) {
  const auto found = operators_by_name().find(qualified(domain, op_type));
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
