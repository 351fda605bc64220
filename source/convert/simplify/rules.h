// The rules that simplify applies. Each comment shows the pattern, and what it becomes.
#pragma once

#include "convert/simplify/rewriter.h"

namespace linnet::rules {

// constants.cpp

// A node whose inputs are all constants => constants. Compressed weights are left compressed.
bool fold_constant(Rewriter& rewriter, Node& node);

// shapes.cpp

// Arithmetic on sizes that are the same in every run, such as the width of a head => constants.
bool fold_fixed_sizes(Rewriter& rewriter, Node& node);
// Select(Broadcast(condition, Shape(x)), x, y) => Select(condition, x, y)
bool drop_needless_broadcast(Rewriter& rewriter, Node& node);
// Reshape(x, Concat(size 0 of x, size 1 of x, constants)) => Reshape(x, [0, 0, constants]), which leaves
// a plan no shape arithmetic to fold.
bool keep_sizes_in_reshape(Rewriter& rewriter, Node& node);
// A Slice that keeps everything in its order => nothing.
bool drop_whole_slice(Rewriter& rewriter, Node& node);
// Concat(x, what is always empty) => x
bool drop_empty_parts(Rewriter& rewriter, Node& node);

// conversions.cpp

// Casts and Bitcasts that change nothing, or undo each other => nothing.
bool drop_needless_conversion(Rewriter& rewriter, Node& node);
// Conv(x, Cast(compressed weights)) => Conv(x, compressed weights)
bool read_weights_as_stored(Rewriter& rewriter, Node& node);
// Gather(Cast(compressed weights)) => Cast(Gather(compressed weights)), and so for other movement.
bool move_before_widening(Rewriter& rewriter, Node& node);
// Cast to quantized(operator(Cast to float(x)...)) => operator(x...) with a quantized result.
bool fold_quantization(Rewriter& rewriter, Node& node);
// Cast to quantized(Transpose(y)) => Transpose(Cast to quantized(y)), and so for other rearrangements, where
// that lets the operator that makes y be quantized.
bool quantize_before_moving(Rewriter& rewriter, Node& node);
// A Clamp of quantized values that their range implies => nothing.
bool drop_implied_clamp(Rewriter& rewriter, Node& node);
bool range_implies(const ValueType& type, const Node& clamp);

// layers.cpp

// Conv(Pad(x)) => Conv(x) with more padding.
bool fold_pad(Rewriter& rewriter, Node& node);
// A Conv or MatMul times, plus or batch-normed by constants per channel => other weights and bias,
// where that changes only rounding.
bool fold_affine(Rewriter& rewriter, Node& node);
// activation(Conv(x)) => Conv(x) with that activation.
bool fold_activation(Rewriter& rewriter, Node& node);

// concatenations.cpp

// Concat(a, b, c) => Concat(Concat(a, b), c), where c was made from that Concat, as in densely connected
// blocks.
bool extend_concatenation(Rewriter& rewriter, Node& node);
// A batch norm or activation of Concat(Conv(a), Conv(b)) => the Concat of each one's, which can then be
// folded.
bool apply_before_concatenating(Rewriter& rewriter, Node& node);

// enlarging.cpp

// Conv 1x1(Concat(Resize(a), b)) => Resize(Conv(a)) + Conv(b), where the Resize enlarges. b may be missing.
bool mix_before_enlarging(Rewriter& rewriter, Node& node);
// A pixel shuffle of a layer's result => the same with its filters reordered, so that whole pixels move.
bool reorder_filters_for_shuffle(Rewriter& rewriter, Node& node);

// projections.cpp

// Conv 1x1(tokens * weights, as an image) => tokens * other weights, as an image, where that is less work.
bool merge_projections(Rewriter& rewriter, Node& node);

// activations.cpp

// x times a gate of x => Swish, HardSwish, Gelu or GeluTanh.
bool recognise_gated_activation(Rewriter& rewriter, Node& node);
// Relu(x) - slopes * Relu(-x) => PRelu(x, slopes)
bool recognise_prelu(Rewriter& rewriter, Node& node);
// PRelu(x, one number) => LeakyRelu(x)
bool recognise_leaky_relu(Rewriter& rewriter, Node& node);

// norms.cpp

// x / sqrt(mean(x^2) + epsilon) => RmsNorm(x);  RmsNorm(x - mean(x)) => LayerNorm(x), also where the
// subtraction is multiplied out. A norm of channels that come first is put between two Transposes.
bool recognise_norm(Rewriter& rewriter, Node& node);
// norm(x) * scale + shift => norm(x, scale, shift)
bool fold_norm_affine(Rewriter& rewriter, Node& node);
// Reshape(instance norm(Reshape(x, [N, groups, -1])), Shape(x)) => GroupNorm(x), as PyTorch exports it.
bool recognise_group_norm(Rewriter& rewriter, Node& node);

// attention.cpp

// exp(x - max(x)) over its sum => Softmax(x), and its logarithm => LogSoftmax(x)
bool recognise_softmax(Rewriter& rewriter, Node& node);
// Softmax(scale * query * key + mask) * value => Attention
bool recognise_attention(Rewriter& rewriter, Node& node);
// The same as LiteRT's converter writes it, with Reshapes between its parts. Sizes must be fixed.
bool recognise_reshaped_attention(Rewriter& rewriter, Node& node);

// attention_operands.cpp

// Attention(query * scale, Transpose(repeated heads), repeated heads) => Attention(query, heads, heads)
bool simplify_attention_operands(Rewriter& rewriter, Node& node);

// one_hot.cpp

// (indices == [0, 1, 2, ...]) * weights => Gather(weights, indices)
bool recognise_embedding(Rewriter& rewriter, Node& node);

// einsum.cpp

// An Einsum that multiplies two computed stacks of matrices => MatMul
bool recognise_matrix_product(Rewriter& rewriter, Node& node);
// Einsum(queries, Gather(table, distances)) => Gather(Einsum(queries, table), distances), for a short table
// of relative positions. The original makes a row of that table for each pair of positions.
bool multiply_before_gathering(Rewriter& rewriter, Node& node);

}  // namespace linnet::rules
