#include "convert/onnx/rotary.h"

#include "convert/onnx/attention.h"
#include "convert/onnx/node_context.h"
#include "convert/onnx/operators.h"

namespace linnet::onnx {
namespace {

// The angles that `rotary_embedding_dim` asks for, or else one for each pair of the head.
Term pair_count(NodeContext& node, Term head_width) {
  const int64_t given = node.get_int("rotary_embedding_dim", 0);
  return (given != 0 ? node.integers({given}) : head_width) / 2;
}

Term rotary_embedding(NodeContext& node) {
  const Term given = node.wide_input(0);
  const bool packed = given.known_rank().value_or(node.get_int("num_heads", 0) != 0 ? 3 : 4) == 3;
  const Term x = packed ? split_heads(given, node.get_int("num_heads")) : swap_steps_and_heads(given);
  const auto table = [&](size_t index) {
    const Term rows = node.has_input(3) ? gather(node.input(index), node.input(3)) : node.input(index);
    return reshape(widened(rows), {sizes_of(rows, 0, 2), 1, pair_count(node, size_of(x, 3))});
  };
  const Term y = rotated(x, table(1), table(2), node.get_flag("interleaved"));
  return packed ? join_heads(y) : swap_steps_and_heads(y);
}

// The input is [batch, steps, heads * width] or [batch, heads, steps, width]. Either is read as
// [batch, heads, steps, heads, width], in which one of the two counts of heads is 1.
Term microsoft_rotary_embedding(NodeContext& node) {
  enum Input { kX, kPositions, kCosines, kSines };
  if (node.get_flag("is_packed_batching"))
    return node.refuse(ErrorCode::kUnsupported, "is_packed_batching is not supported");
  const Term given = node.wide_input(kX);
  const Term steps = size_of(given, -2);
  const Term last = size_of(given, -1);
  const int64_t heads = node.get_int("num_heads", 0);
  const Term packed_width = heads > 0 ? last / node.integer(heads) : size_of(node.input(kCosines), -1) * 2;
  const Term width = where(equal(rank_of(given), 3), packed_width, last);
  const Term x =
      reshape(given, {size_of(given, 0), product(sizes_of(given, 1, -2)), steps, last / width, width});

  // Positions are [batch, steps], or one number from which every sequence counts on.
  const Term listed = node.input(kPositions);
  const Term offsets = iota(steps) * cast(rank_of(listed) < 2, DataType::kInt64);
  const Term positions = reshape(cast(listed, DataType::kInt64) + offsets, {-1, 1, steps, 1});
  const auto table = [&](Input index) {
    const Term rows = widened(gather(node.input(index), positions));
    return reshape(slice(rows, -1, 0, pair_count(node, width)),
                   {shape_of(positions), pair_count(node, width)});
  };
  return reshape(rotated(x, table(kCosines), table(kSines), node.get_flag("interleaved")), {shape_of(given)});
}

constexpr Operator kOperators[] = {
    {"RotaryEmbedding", rotary_embedding},
    {"com.microsoft.RotaryEmbedding", microsoft_rotary_embedding, "No `is_packed_batching`."},
};

}  // namespace

// With each pair along an axis of its own, the partners are a reversed view, and the turn is one pass.
Term rotated(Term x, Term cosines, Term sines, bool interleaved) {
  const int64_t pair_axis = interleaved ? -1 : -2;
  const Term count = size_of(cosines, -1);
  const Term others = sizes_of(x, 0, -1);
  const Term pairs = reshape(slice(x, -1, 0, count * 2),
                             interleaved ? Entries{others, count, 2} : Entries{others, 2, count});
  const Term partners = slice(pairs, pair_axis, -1, kToStart, -1);
  const Term signs = cast(list(x, {-1, 1}), sines.data_type());
  const Term signed_sines = unsqueeze(sines, {pair_axis}) * (interleaved ? signs : unsqueeze(signs, {1}));
  const Term turned = pairs * unsqueeze(cosines, {pair_axis}) + partners * signed_sines;
  return concat({reshape(turned, {others, count * 2}), slice(x, -1, count * 2, kToEnd)}, -1);
}

std::span<const Operator> rotary_operators() { return kOperators; }

}  // namespace linnet::onnx
