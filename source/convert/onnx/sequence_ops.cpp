// Sequences of tensors, which exporters use inside a model for Python's lists.
//
// Linnet has only tensors, so a sequence is two of them: all its elements end to end, and a layout with one
// row for each member, holding its rank and then its sizes, padded with ones. Where the members' shapes
// follow from the input's, the planner folds the layout away and only the moving of elements is left.
#include "convert/onnx/node_context.h"
#include "convert/onnx/operators.h"

namespace linnet::onnx {
namespace {

constexpr int64_t kRowLength = 1 + kMaxRank;

Term layout_row(Term shape) {
  const Term rank = shape_of(shape);
  return list(shape, {rank, shape, repeated(1, kMaxRank - rank)});
}

Term shape_in(Term row) { return slice(row, 0, 1, slice(row, 0, 0, 1) + 1); }

Term sequence_of(Term x) { return Term::sequence(flattened(x), unsqueeze(layout_row(shape_of(x)), {0})); }

Term joined(const std::vector<Term>& sequences) {
  std::vector<Term> elements;
  std::vector<Term> layouts;
  for (const Term& sequence : sequences) {
    elements.push_back(sequence.elements());
    layouts.push_back(sequence.layout());
  }
  return Term::sequence(concat(elements, 0), concat(layouts, 0));
}

Term length_of(Term sequence) { return size_of(sequence.layout(), 0); }

// The members from `start` up to `end`.
Term part_of(Term sequence, Term start, Term end) {
  const Term layout = sequence.layout();
  const Term counts = op("ReduceProduct", {slice(layout, 1, 1, kToEnd), list(layout, {1})});
  const auto elements_before = [&](Term member) {
    return reduce("ReduceSum", slice(counts, 0, 0, member), {});
  };
  return Term::sequence(slice(sequence.elements(), 0, elements_before(start), elements_before(end)),
                        slice(layout, 0, start, end));
}

// A position among `count`, counted from the front. One that is out of range fails the run.
Term position_among(Term count, Term position) { return gather(iota(count), flattened(position)); }

// For a tensor seen as [outer, axis] rows and cut along the axis into pieces of those sizes: where each row
// lies when the pieces are end to end.
Term rows_of_pieces(Term outer, Term sizes) {
  const Term ends = op("CumSum", {sizes, list(sizes, {0})});
  const Term steps = iota(reduce("ReduceSum", sizes, {}));
  const Term pieces =
      op("ReduceSum", {cast(unsqueeze(steps, {1}) >= ends, DataType::kInt64), list(sizes, {1})});
  const Term starts = gather(ends - sizes, pieces);
  return flattened(starts * outer + unsqueeze(iota(outer), {1}) * gather(sizes, pieces) + (steps - starts));
}

Term empty(NodeContext& node) {
  return Term::sequence(
      filled(node.scalar(node.get_type("dtype", DataType::kFloat32), 0), 0, node.integers({0})),
      filled(node.integer(0), 0, node.integers({0, kRowLength})));
}

Term construct(NodeContext& node) {
  std::vector<Term> members = node.inputs();
  for (Term& member : members) member = sequence_of(member);
  return joined(members);
}

Term length(NodeContext& node) { return as_scalar(length_of(node.sequence_input(0))); }

Term member_at(NodeContext& node) {
  const Term sequence = node.sequence_input(0);
  const Term position = position_among(length_of(sequence), node.input(1));
  const Term member = part_of(sequence, position, position + 1);
  return reshape(member.elements(), {shape_in(flattened(member.layout()))});
}

Term insert(NodeContext& node) {
  const Term sequence = node.sequence_input(0);
  const Term member = sequence_of(node.input(1));
  if (!node.optional_input(2)) return joined({sequence, member});
  const Term count = length_of(sequence);
  const Term given = cast(node.input(2), DataType::kInt64);
  const Term position = position_among(count + 1, where(given < 0, given - 1, given));
  return joined(
      {part_of(sequence, node.integers({0}), position), member, part_of(sequence, position, count)});
}

Term erase(NodeContext& node) {
  const Term sequence = node.sequence_input(0);
  const Term count = length_of(sequence);
  const Term position = position_among(count, node.optional_input(1) ? node.input(1) : node.integer(-1));
  return joined({part_of(sequence, node.integers({0}), position), part_of(sequence, position + 1, count)});
}

// `split` is the size of each piece, or one size for all but the last.
Term piece_sizes(Term split, Term total) {
  const Term sizes = flattened(cast(split, DataType::kInt64));
  const Term sum = reduce("ReduceSum", sizes, {});
  const Term count = where(equal(rank_of(split), 0), (total + sum - 1) / sum, shape_of(sizes));
  const Term all = op("Broadcast", {sizes, count});
  return min(all, total - op("CumSum", {all, list(all, {0})}, {{"exclusive", 1}}));
}

Term split_to_sequence(NodeContext& node) {
  const Term x = node.input(0);
  const int64_t axis = node.get_int("axis", 0);
  const Term split = node.optional_input(1);
  const Term sizes = piece_sizes(split ? split : node.integer(1), size_of(x, axis));
  const Term before = sizes_of(x, 0, axis);
  const Term after = slice(sizes_of(x, axis), 0, 1, kToEnd);

  Term layout = layout_row(list(x, {before, after}));
  if (split || node.get_flag("keepdims", true)) {
    const Term is_axis = equal(iota(node.integer(kRowLength)), position_of(x, axis) + 1);
    layout = where(is_axis, unsqueeze(sizes, {1}), layout_row(shape_of(x)));
  }
  Term rows = reshape(x, {product(before) * size_of(x, axis), product(after)});
  if (axis != 0) rows = op("ScatterNd", {rows, unsqueeze(rows_of_pieces(product(before), sizes), {1}), rows});
  return Term::sequence(flattened(rows), op("Broadcast", {layout, list(x, {shape_of(sizes), kRowLength})}));
}

Term concat_from_sequence(NodeContext& node) {
  const Term sequence = node.sequence_input(0);
  const int64_t new_axes = node.get_flag("new_axis") ? 1 : 0;
  const Term shape = shape_in(gather(sequence.layout(), 0));
  const Term axis =
      position_among(shape_of(shape) + node.integer(new_axes), node.integer(node.get_int("axis")));
  const Term sizes =
      new_axes != 0 ? repeated(1, length_of(sequence)) : flattened(gather(sequence.layout(), axis + 1, 1));
  const Term total = reduce("ReduceSum", sizes, {});
  const Term before = slice(shape, 0, 0, axis);
  const Term after = slice(shape, 0, axis + node.integer(1 - new_axes), kToEnd);
  const Term rows = reshape(sequence.elements(), {product(before) * total, product(after)});
  return reshape(node.get_int("axis") == 0 ? rows : gather(rows, rows_of_pieces(product(before), sizes)),
                 {before, total, after});
}

constexpr Operator kOperators[] = {
    {"ConcatFromSequence", concat_from_sequence},
    {"SequenceAt", member_at},
    {"SequenceConstruct", construct},
    {"SequenceEmpty", empty},
    {"SequenceErase", erase},
    {"SequenceInsert", insert},
    {"SequenceLength", length},
    {"SplitToSequence", split_to_sequence},
};

}  // namespace

std::span<const Operator> sequence_operators() { return kOperators; }

}  // namespace linnet::onnx
