// The attention that ONNX's operator and ONNX Runtime's several ones share, once their inputs are unpacked.
#pragma once

#include "convert/formulas.h"

namespace linnet::onnx {

// [batch, steps, heads * width] as [batch, steps, heads, width], and back.
Term split_heads(Term x, int64_t heads);
Term join_heads(Term x);
// Between [batch, steps, heads, width] and [batch, heads, steps, width].
Term swap_steps_and_heads(Term x);

// One over the root of the last axis's size.
Term usual_scale(Term query);

// The operands are [batch, heads, steps, width]. Keys and values may have fewer heads than queries.
struct Attending {
  Term query;
  Term key;
  Term value;
  // The usual one if absent.
  std::optional<double> scale{};
  // If it is positive, the scaled products are squashed into [-softcap, softcap].
  double softcap = 0;
  // What is added to them then, if anything.
  Term bias{};
  // One more score for each head, which takes its share of the softmax and has no value.
  Term sink{};

  // These are as for Linnet's Attention. `position` is needed with `causal` or a `window`. It and `length`
  // are int64, and either scalars or [batch, 1].
  Term length{};
  Term position{};
  bool causal = false;
  int64_t window = 0;
};

// [batch, heads, steps, width]
Term attend(const Attending& attending);

// The same step by step, for a node that returns its scores.
struct AttentionStages {
  Term products;
  Term capped;
  // Minus infinity for the keys that are not visible.
  Term biased;
  Term weights;
  Term result;
};
AttentionStages stages_of(const Attending& attending);

// How far each key lies before each query, and which keys a query may see by its position. The second is
// absent if it may see all.
Term distances(const Attending& attending);
Term visible_keys(const Attending& attending);
// The bias, with minus infinity for the keys that are not `visible`. Either may be absent.
Term bias_hiding(const Attending& attending, Term visible);
// True for the queries to which a bias leaves no key.
Term sees_nothing(Term bias);

// `cache`, which is [batch, heads, steps, width], with `rows` written over its steps from `first` on. That is
// a scalar or [batch, 1]. The run fails if they do not fit.
Term with_rows_at(Term cache, Term rows, Term first);

}  // namespace linnet::onnx
