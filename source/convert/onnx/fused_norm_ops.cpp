// The norms that ONNX Runtime's transformer optimiser fuses with the sum before them.
#include "convert/onnx/operators.h"
#include "convert/onnx/quantized.h"

namespace linnet::onnx {
namespace {

double epsilon_of(NodeContext& node) { return node.get_float("epsilon", 1e-12F); }

Term normalized(NodeContext& node, std::string_view norm, Term x, Term scale, Term shift) {
  return op(norm, {x, scale, shift}, {{"axis", -1}, {"epsilon", epsilon_of(node)}});
}

Term skip_norm(NodeContext& node, bool centered) {
  enum Input { kX, kSkip, kScale, kShift };
  enum Output { kMean = 1, kInverseDeviation, kSum };
  // The bias is added first, so that it can fold into the layer that makes x.
  const Term x = node.input(kX);
  const Term bias = node.optional_input(centered ? kShift + 1 : kShift);
  const Term sum = node.set_output(kSum, (bias ? x + bias : x) + node.input(kSkip));
  if (node.wants_output(kMean) || node.wants_output(kInverseDeviation)) {
    const auto mean_of = [&](Term rows) { return reduce("ReduceMean", rows, node.integers({-1})); };
    const Term mean = centered ? mean_of(sum) : filled(sum, 0, list(sum, {sizes_of(sum, 0, -1), 1}));
    const Term variance = mean_of(op("Square", {sum - mean}));
    node.set_output(kMean, cast(mean, DataType::kFloat32));
    node.set_output(kInverseDeviation, cast(op("Rsqrt", {variance + epsilon_of(node)}), DataType::kFloat32));
  }
  return normalized(node, centered ? "LayerNorm" : "RmsNorm", sum, node.input(kScale),
                    centered ? node.optional_input(kShift) : Term{});
}

Term skip_layer_norm(NodeContext& node) { return skip_norm(node, true); }
Term skip_rms_norm(NodeContext& node) { return skip_norm(node, false); }

enum EmbedInput { kWordIds, kSegmentIds, kWords, kPositions, kSegments, kScale, kShift, kMask, kPositionIds };

// `weights` gives the real numbers of the inputs from kWords to kShift.
Term embed(NodeContext& node, Term position_ids, DataType type, FunctionRef<Term(EmbedInput)> weights) {
  enum Output { kLengths = 1, kSum };
  const auto rows = [&](EmbedInput table, Term ids) { return cast(gather(weights(table), ids), type); };
  const Term ids = node.input(kWordIds);
  Term sum = rows(kWords, ids) + rows(kPositions, position_ids ? position_ids : iota(size_of(ids, 1)));
  if (node.has_input(kSegmentIds)) sum = sum + rows(kSegments, node.input(kSegmentIds));
  node.set_output(kSum, sum);
  node.set_output(kLengths, node.has_input(kMask)
                                ? sum_along(cast(equal(node.input(kMask), 1), DataType::kInt32), 1)
                                : broadcast(node.scalar(DataType::kInt32, 0), {size_of(ids, 0)}));
  return normalized(node, "LayerNorm", sum, cast(weights(kScale), type), cast(weights(kShift), type));
}

Term embed_layer_norm(NodeContext& node) {
  return embed(node, node.optional_input(kPositionIds), node.input(kWords).data_type(),
               [&](EmbedInput index) { return node.input(index); });
}

// The mask is followed by a scale for each of the five weights, and then by a zero point for each.
Term quantized_embed_layer_norm(NodeContext& node) {
  constexpr size_t kWeightCount = kShift - kWords + 1;
  return embed(node, {}, DataType::kFloat32, [&](EmbedInput index) {
    const size_t scale = kMask + 1 + (index - kWords);
    return real_valued(node, node.input(index),
                       {node.input(scale), node.optional_input(scale + kWeightCount)});
  });
}

constexpr Operator kOperators[] = {
    {"com.microsoft.EmbedLayerNormalization", embed_layer_norm},
    {"com.microsoft.QEmbedLayerNormalization", quantized_embed_layer_norm},
    {"com.microsoft.SkipLayerNormalization", skip_layer_norm},
    {"com.microsoft.SkipSimplifiedLayerNormalization", skip_rms_norm},
};

}  // namespace

std::span<const Operator> fused_norm_operators() { return kOperators; }

}  // namespace linnet::onnx
