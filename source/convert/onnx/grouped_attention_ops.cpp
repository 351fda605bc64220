// GroupQueryAttention, in which ONNX Runtime's exports of decoders keep their cache.
//
// Each sequence of a batch has a length of its own, which is data. Its new keys and values follow its own
// past, and the rest of the cache is zeros.
#include <array>

#include "base/data_types.h"
#include "convert/onnx/attention.h"
#include "convert/onnx/node_context.h"
#include "convert/onnx/operators.h"
#include "convert/onnx/rotary.h"

namespace linnet::onnx {
namespace {

enum Input {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastPositions,
  kTotalLength,
  kCosines,
  kSines,
  kPositions,
  kScoreBias,
  kSink,
  kKeyScale,
  kValueScale,
  kQueryNorm,
  kKeyNorm,
  kQueryLengths,
};

// The query, key and value as [batch, steps, heads, width]. Without a key, the first input holds all three.
std::vector<Term> operands_of(NodeContext& node) {
  const int64_t heads = node.get_int("num_heads");
  const int64_t key_heads = node.get_int("kv_num_heads");
  if (key_heads <= 0 || heads <= 0 || heads > INT32_MAX || heads % key_heads != 0) {
    return std::vector(
        3, node.refuse(ErrorCode::kAttribute, "num_heads is {}, which is no multiple of kv_num_heads, {}",
                       heads, key_heads));
  }
  const Term query = widened(node.input(kQuery));
  if (!node.has_input(kKey))
    return split(split_heads(query, heads + 2 * key_heads), 2, 3,
                 node.integers({heads, key_heads, key_heads}));
  return {split_heads(query, heads), split_heads(widened(node.input(kKey)), key_heads),
          split_heads(node.input(kValue), key_heads)};
}

Term normalized(NodeContext& node, Term x, Input weights, std::string_view own_epsilon) {
  if (!node.has_input(weights)) return x;
  const double epsilon = node.get_float(node.has(own_epsilon) ? own_epsilon : "qk_norm_epsilon", 1e-6F);
  return op("RmsNorm", {x, node.input(weights)}, {{"axis", -1}, {"epsilon", epsilon}});
}

// [batch, steps]: the rows of the rotary tables.
Term rotary_positions(NodeContext& node, Term steps, Term past_lengths) {
  if (!node.has_input(kPositions)) return past_lengths + iota(steps);
  const Term given = node.input(kPositions);
  if (node.has_input(kQueryLengths)) return given;
  // A first prompt counts on from the first of them all.
  const Term is_prompt = equal(as_list(node.input(kTotalLength)), steps);
  return where(is_prompt, slice(flattened(given), 0, 0, 1) + iota(steps), given);
}

// The present keys and values.
std::array<Term, 2> extended_caches(NodeContext& node, std::array<Term, 2> latest, Term past_lengths) {
  std::array past{node.optional_input(kPastKey), node.optional_input(kPastValue)};
  for (size_t i = 0; i < past.size(); ++i) {
    latest[i] = swap_steps_and_heads(cast(latest[i], node.input(kQuery).data_type()));
    if (!past[i]) past[i] = slice(latest[i], 2, 0, 0);
  }
  const Term held = size_of(past[0], 2);
  const Term is_kept = unsqueeze(iota(held), {1}) < unsqueeze(past_lengths, {2, 3});
  const Term added = max(as_list(node.input(kTotalLength)) - held, node.integers({0}));
  const auto extended = [&, pads = list(held, {0, added})](size_t i) {
    return with_rows_at(op("Pad", {where(is_kept, past[i], 0), pads, {}, node.integers({2})}), latest[i],
                        past_lengths);
  };
  return {extended(0), extended(1)};
}

Term group_query_attention(NodeContext& node) {
  enum Output { kPresentKey = 1, kPresentValue, kScores };
  if (node.get_flag("sliding_window_cache"))
    return node.refuse(ErrorCode::kUnsupported, "sliding_window_cache is not supported");
  if (node.has_input(kKeyScale) || (node.has_input(kPastKey) && !is_float(node.input(kPastKey).data_type())))
    return node.refuse(ErrorCode::kUnsupported, "a quantized cache is not supported");

  const std::vector<Term> operands = operands_of(node);
  Term query = normalized(node, operands[kQuery], kQueryNorm, "q_norm_epsilon");
  Term key = normalized(node, operands[kKey], kKeyNorm, "k_norm_epsilon");
  const auto column = [&](Input index) {
    return reshape(cast(node.input(index), DataType::kInt64), {-1, 1});
  };
  const Term steps = size_of(query, 1);
  const Term lengths = column(kLastPositions) + 1;
  // A prompt that is shorter than the others is padded at its end.
  const Term first = lengths - (node.has_input(kQueryLengths) ? column(kQueryLengths) : min(steps, lengths));
  if (node.get_flag("do_rotary")) {
    const Term positions = unsqueeze(rotary_positions(node, steps, first), {2});
    const auto turned = [&](Term x) {
      const auto table = [&](Input index) {
        return widened(gather(node.input(index), slice(positions, 1, 0, size_of(x, 1))));
      };
      return rotated(x, table(kCosines), table(kSines), node.get_flag("rotary_interleaved"));
    };
    query = turned(query);
    key = turned(key);
  }

  // A layer that shares another's cache brings no keys, and finds its own in the past.
  const Term past_lengths = where(equal(size_of(key, 1), 0), lengths, first);
  const auto [keys, values] = extended_caches(node, {key, operands[kValue]}, past_lengths);
  Attending attending{.query = swap_steps_and_heads(query),
                      .key = node.set_output(kPresentKey, keys),
                      .value = node.set_output(kPresentValue, values),
                      .softcap = node.get_float("softcap", 0),
                      .length = lengths,
                      .position = first,
                      .causal = node.get_flag("causal", true),
                      .window = node.get_int("local_window_size", -1)};
  if (const double scale = node.get_float("scale", 0); scale != 0) attending.scale = scale;
  if (node.has_input(kScoreBias))
    attending.bias = fit(widened(node.input(kScoreBias)), -1, size_of(attending.key, 2));
  attending.sink = node.optional_input(kSink);
  if (!attending.sink && node.get_int("smooth_softmax", 0) == 1) attending.sink = number_like(query, 0);

  const DataType type = node.input(kQuery).data_type();
  // With the query's own sizes, later layers are known to have them too.
  const auto joined = [&](Term heads) {
    const Term width = size_of(operands[kQuery], 2) * size_of(operands[kValue], 3);
    return cast(reshape(swap_steps_and_heads(heads), {size_of(query, 0), steps, width}), type);
  };
  if (!node.wants_output(kScores)) return joined(attend(attending));
  const AttentionStages stages = stages_of(attending);
  const Term scores =
      node.get_int("qk_output", 0) == 2 ? stages.weights : where(visible_keys(attending), stages.biased, 0);
  node.set_output(kScores, cast(slice(scores, -1, 0, as_list(node.input(kTotalLength))), type));
  return joined(stages.result);
}

constexpr Operator kOperators[] = {
    {"com.microsoft.GroupQueryAttention", group_query_attention,
     "No quantized cache or `sliding_window_cache`."},
};

}  // namespace

std::span<const Operator> grouped_attention_operators() { return kOperators; }

}  // namespace linnet::onnx
