// The attention layers that ONNX Runtime's transformer optimiser and its quantizer write.
#include <algorithm>
#include <limits>

#include "convert/onnx/attention.h"
#include "convert/onnx/dynamic_quantization.h"
#include "convert/onnx/operators.h"
#include "convert/onnx/quantized.h"

namespace linnet::onnx {
namespace {

Term by_head(NodeContext& node, Term x) {
  return swap_steps_and_heads(split_heads(x, node.get_int("num_heads")));
}

// A list holds the end of each sequence. If it has twice as many entries as there are sequences, their starts
// follow.
Term keys_between_bounds(Term bounds, Term key) {
  const Term batch = size_of(key, 0);
  const auto column = [&](Term numbers) {
    return reshape(cast(numbers, DataType::kInt64), {batch, 1, 1, 1});
  };
  const Term keys = iota(size_of(key, 2));
  const Term starts = slice(bounds, 0, batch, where(equal(size_of(bounds, 0), batch * 2), batch * 2, batch));
  return binary("And", keys < column(slice(bounds, 0, 0, batch)), column(fit(starts, 0, batch)) <= keys);
}

// Which keys a mask keeps, shaped to broadcast with the scores. Its rank tells its form.
Term kept_keys(NodeContext& node, Term mask, const Attending& attending, Term past_length) {
  switch (mask.known_rank().value_or(0)) {
    case 1: return keys_between_bounds(mask, attending.key);
    case 2: return unsqueeze(mask, {1, 2}) > 0;
    case 3: return unsqueeze(mask, {1}) > 0;
    case 4: {
      // It is a square for the longest sequence.
      const Term length = size_of(attending.key, 2);
      return slice(slice(mask, 2, past_length, length), 3, 0, length) > 0;
    }
    default: return node.refuse(ErrorCode::kUnsupported, "its mask must be known to have one to four axes");
  }
}

// Completes `attending` from the node. The keys include `past_length` earlier ones.
void add_masks(NodeContext& node, Attending& attending, Term mask, Term bias, Term past_length) {
  if (const double scale = node.get_float("scale", 0); scale != 0) attending.scale = scale;
  attending.bias = bias ? widened(bias) : bias;
  attending.causal = node.get_flag("unidirectional");
  if (mask) {
    // Padding on the left sees only itself. A NaN there would reach the real tokens in the next layer.
    const double least = attending.causal ? std::numeric_limits<float>::lowest() : -kInfinity;
    const Term penalty =
        number_like(attending.query, std::max<double>(node.get_float("mask_filter_value", -10000), least));
    const Term padding = where(kept_keys(node, mask, attending, past_length), 0, penalty);
    attending.bias = bias ? attending.bias + padding : padding;
  }
  // A lone query sees every key.
  attending.position =
      as_scalar(where(equal(size_of(attending.query, 2), 1), size_of(attending.key, 2), past_length));
}

// `projected` holds queries, keys and values side by side. `past` and the second output hold keys and values
// stacked.
Term attend_to_self(NodeContext& node, Term projected, Term mask, Term past, Term bias) {
  for (const std::string_view flag : {"do_rotary", "past_present_share_buffer"}) {
    if (node.get_flag(flag)) return node.refuse(ErrorCode::kUnsupported, "{} is not supported", flag);
  }
  const std::vector<int64_t> widths = node.get_ints("qkv_hidden_sizes");
  const std::vector<Term> parts = split(projected, 2, 3, widths.empty() ? Term{} : node.integers(widths));
  Attending attending{by_head(node, widened(parts[0])), by_head(node, parts[1]), by_head(node, parts[2])};
  if (past || node.wants_output(1)) {
    const Term latest = concat({unsqueeze(attending.key, {0}), unsqueeze(attending.value, {0})}, 0);
    const Term present = node.set_output(1, past ? concat({past, latest}, 3) : latest);
    attending.key = gather(present, 0);
    attending.value = gather(present, 1);
  }
  add_masks(node, attending, mask, bias, past ? size_of(past, 3) : node.integers({0}));
  return cast(join_heads(swap_steps_and_heads(attend(attending))), projected.data_type());
}

Term attention(NodeContext& node) {
  enum Input { kX, kWeights, kBias, kMask, kPast, kScoreBias };
  const Term projected = op("MatMul", {node.input(kX), node.input(kWeights), node.optional_input(kBias)});
  return attend_to_self(node, projected, node.optional_input(kMask), node.optional_input(kPast),
                        node.optional_input(kScoreBias));
}

Term quantized_attention(NodeContext& node) {
  enum Input { kX, kWeights, kBias, kXScale, kWeightScale, kMask, kXZero, kWeightZero, kPast };
  const Term weights = real_valued(node, node.input(kWeights),
                                   {node.input(kWeightScale), node.optional_input(kWeightZero), -1});
  const Term projected = multiply_quantized(node, {kX, kXScale, kXZero}, weights, widened(node.input(kBias)));
  return attend_to_self(node, cast(projected, node.input(kBias).data_type()), node.optional_input(kMask),
                        node.optional_input(kPast), {});
}

enum MultiHeadInput {
  kQuery,
  kKey,
  kValue,
  kBias,
  kMask,
  kScoreBias,
  kPastKey,
  kPastValue,
  kPastLength,
  kCacheIndirection
};

// The query, key and value, each with its part of the bias and as [batch, heads, steps, width].
std::vector<Term> multi_head_operands(NodeContext& node) {
  const Term key = node.has_input(kValue) ? node.input(kKey) : node.optional_input(kKey);
  std::vector<Term> operands{node.input(kQuery), key, node.optional_input(kValue)};
  if (!operands[kValue]) {
    // The last one that is there is [batch, steps, heads, parts, width], and holds those that follow it too.
    const int64_t first = operands[kKey] ? kKey : kQuery;
    const Term packed = operands[first];
    for (int64_t part = first; part <= kValue; ++part)
      operands[part] = join_heads(gather(packed, part - first, 3));
  }
  const Term width = size_of(operands[kQuery], 2);
  const std::vector<Term> biases = node.has_input(kBias)
                                       ? split(node.input(kBias), 0, 3, list(width, {width, width, -1}))
                                       : std::vector<Term>(3);
  for (size_t part = 0; part < operands.size(); ++part) {
    // Keys and values of four axes are an earlier run's, and have their bias already.
    if (part != kQuery && operands[part].known_rank() == 4) continue;
    operands[part] = by_head(node, biases[part] ? operands[part] + biases[part] : operands[part]);
  }
  return operands;
}

Term multi_head_attention(NodeContext& node) {
  enum Output { kScores = 3 };
  if (node.has_input(kCacheIndirection))
    return node.refuse(ErrorCode::kUnsupported, "cache_indirection is not supported");
  std::vector<Term> operands = multi_head_operands(node);
  const bool has_past = node.has_input(kPastKey);
  // The past is then a buffer for the longest sequence.
  const bool fills_buffer = has_past && node.has_input(kPastLength);
  const Term past_length = fills_buffer ? as_list(node.input(kPastLength))
                           : has_past   ? size_of(node.input(kPastKey), 2)
                                        : node.integers({0});
  for (const size_t part : {kKey, kValue}) {
    const Term latest = operands[part];
    const Term past = has_past ? node.input(kPastKey + part - kKey) : Term{};
    const Term present = fills_buffer ? with_rows_at(past, latest, as_scalar(past_length))
                         : has_past   ? concat({past, latest}, 2)
                                      : latest;
    node.set_output(part, present);
    operands[part] = fills_buffer ? slice(present, 2, 0, past_length + size_of(latest, 2)) : present;
  }

  Attending attending{widened(operands[kQuery]), operands[kKey], operands[kValue]};
  add_masks(node, attending, node.optional_input(kMask), node.optional_input(kScoreBias), past_length);
  const DataType type = operands[kQuery].data_type();
  if (!node.wants_output(kScores)) return cast(join_heads(swap_steps_and_heads(attend(attending))), type);
  const AttentionStages stages = stages_of(attending);
  node.set_output(kScores, cast(max(stages.biased, std::numeric_limits<float>::lowest()), type));
  return cast(join_heads(swap_steps_and_heads(stages.result)), type);
}

constexpr std::string_view kSelfAttentionLimits = "No `do_rotary` or `past_present_share_buffer`.";

constexpr Operator kOperators[] = {
    {"com.microsoft.Attention", attention, kSelfAttentionLimits},
    {"com.microsoft.MultiHeadAttention", multi_head_attention, "No `cache_indirection`."},
    {"com.microsoft.QAttention", quantized_attention, kSelfAttentionLimits},
};

}  // namespace

std::span<const Operator> fused_attention_operators() { return kOperators; }

}  // namespace linnet::onnx
