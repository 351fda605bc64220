// ONNX's Attention, and its linear form.
#include "base/arithmetic.h"
#include "convert/onnx/attention.h"
#include "convert/onnx/node_context.h"
#include "convert/onnx/operators.h"

namespace linnet::onnx {
namespace {

enum AttentionInput { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kKeyLengths };
enum AttentionOutput { kResult, kPresentKey, kPresentValue, kScores };

// Sets which keys each query may see by its position, but for a limit on the right.
void set_horizon(NodeContext& node, Attending& attending) {
  if (node.has_input(kKeyLengths)) attending.length = reshape(node.input(kKeyLengths), {-1, 1});
  attending.position = node.has_input(kPastKey) ? as_scalar(size_of(node.input(kPastKey), 2))
                       : attending.length       ? attending.length - size_of(attending.query, 2)
                                                : node.integer(0);
  attending.causal = node.get_flag("is_causal");
  attending.window = std::min(node.get_int("left_window_size", -1), kMaxElements) + 1;
}

// What to add to the scores, or absent if nothing.
Term score_bias(NodeContext& node, const Attending& attending) {
  Attending masked = attending;
  if (const Term mask = node.optional_input(kMask)) {
    const Term hidden = number_like(attending.query, -kInfinity);
    masked.bias =
        mask.data_type() == DataType::kBool ? where(mask, 0, hidden) : cast(mask, hidden.data_type());
    // A mask may stop short of the last keys, which are then hidden.
    masked.bias = fit(masked.bias, -1, size_of(attending.key, 2), hidden);
  }
  const int64_t right = attending.causal ? -1 : node.get_int("right_window_size", -1);
  return bias_hiding(masked, right >= 0 ? distances(attending) >= node.integer(-right) : Term{});
}

Term attend_with_scores(NodeContext& node, const Attending& attending) {
  const auto [products, capped, biased, weights, result] = stages_of(attending);
  const std::array choices{products, capped, biased, weights};
  const int64_t mode = node.get_int("qk_matmul_output_mode", 0);
  if (mode < 0 || mode >= std::ssize(choices))
    return node.refuse(ErrorCode::kAttribute, "qk_matmul_output_mode cannot be {}", mode);
  node.set_output(kScores, choices[mode]);
  return result;
}

Term attention(NodeContext& node) {
  // Heads that are packed into the last axis have their number in an attribute.
  const bool packed =
      node.input(kQuery).known_rank().value_or(node.get_int("q_num_heads", 0) != 0 ? 3 : 4) == 3;
  const auto by_head = [&](Term x, std::string_view heads) {
    return packed ? swap_steps_and_heads(split_heads(x, node.get_int(heads))) : x;
  };
  const auto with_past = [&](AttentionInput present, AttentionInput past, AttentionOutput output) {
    const Term x = by_head(node.input(present), "kv_num_heads");
    return node.set_output(output, node.optional_input(past) ? concat({node.input(past), x}, 2) : x);
  };
  // The outputs of the cache keep their own types, so they are set before any input is widened.
  const Term key = with_past(kKey, kPastKey, kPresentKey);
  const Term value = with_past(kValue, kPastValue, kPresentValue);
  const Term query = by_head(node.wide_input(kQuery), "q_num_heads");
  Attending attending{query, key, cast(value, query.data_type())};
  if (node.has("scale")) attending.scale = node.get_float("scale");
  attending.softcap = node.get_float("softcap", 0);
  set_horizon(node, attending);
  attending.bias = score_bias(node, attending);

  Term y = node.wants_output(kScores) ? attend_with_scores(node, attending) : attend(attending);
  // A query that sees no key gives zeros.
  if (attending.bias) y = where(sees_nothing(bias_hiding(attending, visible_keys(attending))), 0, y);
  return packed ? join_heads(swap_steps_and_heads(y)) : y;
}

// Each head of [batch, steps, heads, width], as many times over as makes `heads`.
Term repeat_heads(Term x, int64_t heads) {
  const Term times = list(x, {heads}) / size_of(x, 2);
  return gather(x, iota(list(x, {heads})) / times, 2);
}

// A loop over the steps, whose state is [batch, heads, key width, value width].
Term linear_attention(NodeContext& node) {
  enum Input { kPastState = 3, kDecay, kRate };
  const auto real = [&](size_t index) { return cast(node.input(index), DataType::kFloat32); };
  const size_t rule = node.get_choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
  const int64_t key_heads = node.get_int("kv_num_heads");
  const int64_t heads = node.get_int("v_num_heads", 0) > 0 ? node.get_int("v_num_heads") : key_heads;
  const int64_t query_heads = node.get_int("q_num_heads");
  const int64_t output_heads = std::max(heads, query_heads);

  Term query = repeat_heads(split_heads(real(kQuery), query_heads), output_heads);
  query = query * (node.get_float("scale", 0) != 0 ? number_like(query, node.get_float("scale"))
                                                   : usual_scale(query));
  query = reshape(query,
                  {sizes_of(query, 0, 2), heads, size_of(query, 2) / node.integer(heads), size_of(query, 3)});
  const Term key = unsqueeze(repeat_heads(split_heads(real(kKey), key_heads), heads), {4});
  const Term value = unsqueeze(split_heads(real(kValue), heads), {3});
  const Term decay =
      rule == 0 || rule == 1 ? op("Exp", {unsqueeze(split_heads(real(kDecay), heads), {4})}) : Term{};
  const Term rate = rule == 0 || rule == 2 ? unsqueeze(real(kRate), {3, 4}) : Term{};
  const Term state_shape = list(key, {size_of(key, 0), heads, size_of(key, 3), size_of(value, 4)});
  const Term start = node.optional_input(kPastState) ? real(kPastState) : filled(key, 0, state_shape);

  const Term steps = size_of(key, 1);
  const std::vector<Term> results =
      loop(node.draft(), as_scalar(steps), {}, {start}, [&](const LoopState& step) {
        const auto now = [&](Term sequence) { return gather(sequence, step.iteration, 1); };
        Term state = decay ? step.carried[0] * now(decay) : step.carried[0];
        Term update = now(value);
        if (rate) update = now(rate) * (update - op("MatMul", {now(key), state}, {{"transpose_a", 1}}));
        state = state + now(key) * update;
        std::vector<Term> next{step.condition, state, op("MatMul", {now(query), state})};
        if (node.wants_output(2)) next.push_back(state);
        return next;
      });

  const DataType state_type =
      node.input(node.optional_input(kPastState) ? size_t{kPastState} : size_t{kQuery}).data_type();
  node.set_output(1, cast(results[0], state_type));
  if (node.wants_output(2)) {
    node.set_output(2, cast(with_first_axis_moved(reshape(results[2], {steps, state_shape}), 1), state_type));
  }
  const Term y =
      reshape(results[1], {steps, size_of(key, 0), size_of(value, 4) * node.integer(output_heads)});
  return cast(with_first_axis_moved(y, 1), node.input(kQuery).data_type());
}

constexpr Operator kOperators[] = {
    {"Attention", attention},
    {"LinearAttention", linear_attention},
};

}  // namespace

std::span<const Operator> attention_operators() { return kOperators; }

}  // namespace linnet::onnx
