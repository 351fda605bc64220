#include "convert/onnx/attention.h"

namespace linnet::onnx {
namespace {

// One number for each entry of a batch, shaped to broadcast with its scores.
Term beside_scores(Term numbers) { return unsqueeze(numbers, {-2, -1}); }

// The query heads that share a key head are taken as more rows of one matrix.
Term multiply_by_head(Term rows, Term matrices, Attributes attributes) {
  const Term rows_in_group = size_of(rows, 1) / size_of(matrices, 1) * size_of(rows, 2);
  const Term grouped =
      reshape(rows, {size_of(rows, 0), size_of(matrices, 1), rows_in_group, size_of(rows, 3)});
  const Term products = op("MatMul", {grouped, matrices}, std::move(attributes));
  return reshape(products, {sizes_of(rows, 0, 3), size_of(products, 3)});
}

Term softmax_beside(Term scores, Term sink) {
  if (!sink) return op("Softmax", {scores}, {{"axis", -1}});
  const Term column =
      broadcast(reshape(cast(sink, scores.data_type()), {-1, 1, 1}), {sizes_of(scores, 0, 3), 1});
  return slice(softmax_beside(concat({scores, column}, -1), {}), -1, 0, -1);
}

}  // namespace

Term split_heads(Term x, int64_t heads) {
  return reshape(x, {size_of(x, 0), size_of(x, 1), heads, size_of(x, 2) / list(x, {heads})});
}

Term join_heads(Term x) { return reshape(x, {size_of(x, 0), size_of(x, 1), size_of(x, 2) * size_of(x, 3)}); }

Term swap_steps_and_heads(Term x) { return transpose(x, {0, 2, 1, 3}); }

Term usual_scale(Term query) { return op("Rsqrt", {as_scalar(cast(size_of(query, -1), query.data_type()))}); }

Term attend(const Attending& attending) {
  if (attending.softcap > 0 || attending.sink) return stages_of(attending).result;
  Term query = attending.query;
  Attributes attributes;
  if (attending.scale) {
    attributes.set({"scale", *attending.scale});
  } else {
    query = query * usual_scale(query);
  }
  if (attending.causal) attributes.set({"causal", true});
  if (attending.window > 0) attributes.set({"window", attending.window});
  const Term position = attending.causal || attending.window > 0 ? attending.position : Term{};
  return op("Attention", {query, attending.key, attending.value, attending.bias, attending.length, position},
            std::move(attributes));
}

AttentionStages stages_of(const Attending& attending) {
  const Term query = attending.query;
  const Term scale = attending.scale ? number_like(query, *attending.scale) : usual_scale(query);
  const double cap = attending.softcap;
  const Term bias = bias_hiding(attending, visible_keys(attending));

  AttentionStages stages;
  stages.products = multiply_by_head(query * scale, attending.key, {{"transpose_b", true}});
  stages.capped =
      cap > 0 ? op("Tanh", {stages.products}, {{"alpha", cap}, {"beta", 1 / cap}}) : stages.products;
  stages.biased = bias ? stages.capped + bias : stages.capped;
  stages.weights = softmax_beside(stages.biased, attending.sink);
  if (bias) stages.weights = where(sees_nothing(bias), 0, stages.weights);
  stages.result = multiply_by_head(stages.weights, attending.value, {});
  return stages;
}

Term distances(const Attending& attending) {
  const Term queries = unsqueeze(iota(size_of(attending.query, 2)), {1}) + beside_scores(attending.position);
  return queries - iota(size_of(attending.key, 2));
}

Term visible_keys(const Attending& attending) {
  Term visible;
  const auto require = [&](Term condition) {
    visible = visible ? binary("And", visible, condition) : condition;
  };
  if (attending.causal) require(distances(attending) >= 0);
  if (attending.window > 0) require(distances(attending) < list(attending.query, {attending.window}));
  if (attending.length) require(iota(size_of(attending.key, 2)) < beside_scores(attending.length));
  return visible;
}

Term bias_hiding(const Attending& attending, Term visible) {
  if (!visible) return attending.bias;
  const Term hiding = where(visible, 0, number_like(attending.query, -kInfinity));
  return attending.bias ? attending.bias + hiding : hiding;
}

Term sees_nothing(Term bias) { return equal(reduce("ReduceMax", bias, list(bias, {-1})), -kInfinity); }

Term with_rows_at(Term cache, Term rows, Term first) {
  const Term wanted = unsqueeze(first, {-1}) + iota(size_of(rows, 2));
  // The scatter fails the run if a step is out of range. It would count a negative one from the end.
  const Term steps = unsqueeze(where(wanted < 0, INT32_MAX, wanted), {-1});
  return op("ScatterElements", {cache, broadcast(steps, {shape_of(rows)}), rows}, {{"axis", 2}});
}

}  // namespace linnet::onnx
