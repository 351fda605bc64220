// The ONNX operators that Linnet translates: one table for each file of translations.
#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace linnet {
class Term;
}  // namespace linnet

namespace linnet::onnx {

class NodeContext;

// The versions of the default domain that the translations follow.
inline constexpr int kOldestOpset = 7;
inline constexpr int kNewestOpset = 29;

struct Operator {
  // Outside the default domain, "domain.OpType".
  std::string_view name;
  // Returns the node's first output, and sets any others on the node.
  Term (*translate)(NodeContext& node);
  // For docs/operators.md: what the translation refuses.
  std::string_view limits{};
};

// Null if there is no translation.
const Operator* find_operator(std::string_view domain, std::string_view op_type);
// In order of name.
std::vector<const Operator*> all_operators();

// Operators that are left out on purpose.
struct Omission {
  // Separated by spaces. One that ends in a dot stands for a whole domain.
  std::string_view names;
  // What the user can do instead.
  std::string_view advice;
};
std::span<const Omission> omissions();
// Empty unless the operator is among them.
std::string_view advice_for(std::string_view domain, std::string_view op_type);

void translate_operator(const Operator& known, NodeContext& node);

// Linnet's operator of the same name, on the same inputs.
Term same_operator(NodeContext& node);

std::span<const Operator> attention_operators();
std::span<const Operator> block_weight_operators();
std::span<const Operator> control_flow_operators();
std::span<const Operator> conversion_operators();
std::span<const Operator> elementwise_operators();
std::span<const Operator> feature_operators();
std::span<const Operator> fused_operators();
std::span<const Operator> fused_attention_operators();
std::span<const Operator> fused_norm_operators();
std::span<const Operator> generator_operators();
std::span<const Operator> grouped_attention_operators();
std::span<const Operator> image_operators();
std::span<const Operator> indexing_operators();
std::span<const Operator> layer_operators();
std::span<const Operator> microsoft_operators();
std::span<const Operator> movement_operators();
std::span<const Operator> normalization_operators();
std::span<const Operator> predictor_operators();
std::span<const Operator> quantized_operators();
std::span<const Operator> recurrent_operators();
std::span<const Operator> reduction_operators();
std::span<const Operator> rotary_operators();
std::span<const Operator> sequence_operators();
std::span<const Operator> signal_operators();
std::span<const Operator> tree_operators();
std::span<const Operator> withdrawn_operators();

}  // namespace linnet::onnx
