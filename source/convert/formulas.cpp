#include "convert/formulas.h"

#include <bit>

#include "base/data_types.h"

namespace linnet {
namespace {

Term integers(Term anchor, const std::vector<int64_t>& values) { return anchor.draft().integers(values); }

Term integer(Term anchor, int64_t value) { return anchor.draft().integer(value); }

// For each element of `x`, the last of `size` positions at which `holds` is true, or 0. This is a binary
// search, in which all elements take each step together. The known size may be kAnySize.
Term search(Term x, Term size, int64_t known_size, FunctionRef<Term(Term position)> holds) {
  constexpr int kMostSteps = 32;
  const int steps =
      known_size < 0 ? kMostSteps : static_cast<int>(std::bit_width(static_cast<uint64_t>(known_size)));
  Term position = broadcast(integer(x, 0), {shape_of(x)});
  Term candidates = as_scalar(size);
  for (int step = 0; step < steps; ++step) {
    const Term half = candidates / 2;
    const Term middle = position + half;
    position = where(holds(middle), middle, position);
    candidates = candidates - half;
  }
  return position;
}

}  // namespace

Term list(Term anchor, const Entries& entries) {
  std::vector<Term> parts;
  std::vector<int64_t> numbers;
  for (const Entry& entry : entries) {
    if (!entry.term) {
      numbers.push_back(entry.number);
      continue;
    }
    if (!numbers.empty()) parts.push_back(integers(anchor, std::exchange(numbers, {})));
    parts.push_back(entry.term);
  }
  if (!numbers.empty() || parts.empty()) parts.push_back(integers(anchor, numbers));
  return concat(parts, 0);
}

Term as_list(Term x) { return flattened(cast(x, DataType::kInt64)); }

Term repeated(int64_t value, Term count) { return broadcast(integer(count, value), {count}); }

Term shape_of(Term x) { return op("Shape", {x}); }

Term sizes_of(Term x, int64_t start, int64_t end) {
  return op("Shape", {x}, {{"start", start}, {"end", end}});
}

Term size_of(Term x, int64_t axis) {
  // Weights with many scales would be widened for a Shape node.
  if (const int rank = x.is_constant() ? x.value().shape->rank() : 0; axis >= -rank && axis < rank)
    return integers(x, {(*x.value().shape)[static_cast<int>(axis < 0 ? axis + rank : axis)]});
  return sizes_of(x, axis, axis == -1 || axis == kToEnd ? kToEnd : axis + 1);
}

Term rank_of(Term x) {
  const std::optional<int> rank = x.known_rank();
  return rank ? integers(x, {*rank}) : shape_of(shape_of(x));
}

Term position_of(Term x, int64_t axis) {
  return axis < 0 ? rank_of(x) + integers(x, {axis}) : integers(x, {axis});
}

Term axes_from(Term x, int64_t first) {
  const std::optional<int> rank = x.known_rank();
  if (!rank || first < -*rank) return range(position_of(x, first), rank_of(x));
  std::vector<int64_t> axes;
  for (int64_t axis = first < 0 ? first + *rank : first; axis < *rank; ++axis) axes.push_back(axis);
  return integers(x, axes);
}

Term product(Term sizes) { return reduce("ReduceProduct", sizes, {}); }

Term reshape(Term x, const Entries& shape) { return op("Reshape", {x, list(x, shape)}); }

Term as_scalar(Term x) { return x.known_rank() == 0 ? x : reshape(x, {}); }

Term flattened(Term x) { return x.known_rank() == 1 ? x : reshape(x, {-1}); }

Term squeeze(Term x, const Entries& axes) { return op("Squeeze", {x, list(x, axes)}); }

Term unsqueeze(Term x, const Entries& axes) { return op("Unsqueeze", {x, list(x, axes)}); }

Term transpose(Term x, const Entries& order) { return op("Transpose", {x, list(x, order)}); }

Term with_first_axis_moved(Term x, int64_t axis) {
  if (axis == 0) return x;
  const Term split = position_of(x, axis) + 1;
  return transpose(x, {range(integers(x, {1}), split), 0, range(split, rank_of(x))});
}

Term slice(Term x, int64_t axis, const Entry& start, const Entry& end, int64_t step) {
  return op("Slice", {x, list(x, {start}), list(x, {end}), integers(x, {axis}), integers(x, {step})});
}

Term fit(Term x, int64_t axis, const Entry& length, Term filler) {
  return op("Pad", {x, list(x, {0, list(x, {length}) - size_of(x, axis)}), filler, integers(x, {axis})});
}

Term concat(const std::vector<Term>& parts, int64_t axis) {
  return parts.size() == 1 ? parts.front() : op("Concat", parts, {{"axis", axis}});
}

std::vector<Term> split(Term x, int64_t axis, int count, Term sizes) {
  return op_with_outputs("Split", count, {x, sizes}, {{"axis", axis}});
}

Term gather(Term x, Term indices, int64_t axis) { return op("Gather", {x, indices}, {{"axis", axis}}); }

Term gather(Term x, int64_t index, int64_t axis) { return gather(x, integer(x, index), axis); }

Term broadcast(Term x, const Entries& shape) { return op("Broadcast", {x, list(x, shape)}); }

Term filled(Term model, double value, Term shape) { return broadcast(number_like(model, value), {shape}); }

Term range(Term start, Term limit) {
  return op("Range", {as_scalar(start), as_scalar(limit), integer(limit, 1)});
}

Term iota(Term count) { return range(integer(count, 0), count); }

Term along_axis(Term vector, Term x, int64_t axis) {
  return reshape(vector, {-1, repeated(1, rank_of(x) - position_of(x, axis) - 1)});
}

Term diagonal_numbers(Term x) { return iota(size_of(x, -1)) - unsqueeze(iota(size_of(x, -2)), {1}); }

Term diagonal_matrix(Term x) {
  const Term side = size_of(x, -1);
  return where(equal(unsqueeze(iota(side), {1}), iota(side)), unsqueeze(x, {-1}), 0);
}

Term nonzero_coordinates(Term x) {
  const std::vector<Term> found = op_with_outputs("NonZero", 2, {x}, {{"cut", 1}});
  return slice(found[0], 0, 0, found[1]);
}

Term coordinates(Term sizes) {
  return binary("Mod", unsqueeze(iota(product(sizes)), {1}) / strides_of(sizes), sizes);
}

Term strides_of(Term sizes) {
  return op("CumProduct", {sizes, integer(sizes, 0)}, {{"exclusive", 1}, {"reverse", 1}});
}

Term reduce(std::string_view name, Term x, Term axes) { return op(name, {x, axes}, {{"keep_axes", 1}}); }

Term sum_along(Term x, int64_t axis) { return op("ReduceSum", {x, integers(x, {axis})}); }

Term clamp(Term x, double low, double high) {
  if (is_float(x.data_type()) || x.type().quantized())
    return op("Clamp", {x}, {{"alpha", low}, {"beta", high}});
  return high == kInfinity ? max(x, low) : min(max(x, low), high);
}

Term dense(Term x, Term weights, Term bias, Attributes attributes) {
  attributes.set({"transpose_b", true});
  return op("MatMul", {x, weights, bias}, std::move(attributes));
}

Term one_hot(Term indices, Term depth, int64_t axis) {
  const Term spread = unsqueeze(indices, {axis});
  return equal(spread, along_axis(iota(depth), spread, axis));
}

// The axes after both of those move as whole rows.
Term reverse_sequences(Term x, Term lengths, int64_t time_axis, int64_t batch_axis) {
  const Term all_steps = iota(size_of(x, time_axis));
  const Term time = position_of(x, time_axis);
  const Term batch = position_of(x, batch_axis);
  const Term first_in_row = max(time, batch) + 1;
  const Term sizes = slice(shape_of(x), 0, 0, first_in_row);
  const auto along = [&](Term vector, Term axis) {
    return reshape(vector, {-1, repeated(1, first_in_row - axis - 1)});
  };
  const Term steps = along(all_steps, time);
  const Term ends = along(cast(lengths, DataType::kInt64), batch);
  // The Gather fails the run if a length is too large.
  const Term sources = gather(all_steps, where(steps < ends, ends - 1 - steps, steps));
  const Term rows =
      reshape(iota(product(sizes)), {sizes}) + (sources - steps) * gather(strides_of(sizes), time);
  const Term matrix = reshape(x, {product(sizes), product(slice(shape_of(x), 0, first_in_row, kToEnd))});
  return reshape(gather(matrix, flattened(rows)), {shape_of(x)});
}

Term last_not_above(Term sorted, Term x) {
  const std::optional<Shape> shape = sorted.known_shape();
  return search(x, size_of(sorted, 0), shape && shape->valid() ? shape->element_count() : kAnySize,
                [&](Term position) { return gather(sorted, position) <= x; });
}

// The classes share a line by their chances, and a draw is a point on it. The shares are integers, so that
// their sums lose no rare class.
Term draw_classes(Term logits, const Entry& count, Attributes attributes) {
  constexpr double kLargestShare = 0x1p32;
  const Term x = cast(logits, DataType::kFloat32);
  const Term last_axis = integers(x, {-1});
  const Term largest = reduce("ReduceMax", x, last_axis);
  const Term shares =
      cast(where(equal(x, largest), 1, op("Exp", {x - largest})) * kLargestShare, DataType::kInt64);
  const Term starts = op("CumSum", {shares, last_axis}, {{"exclusive", 1}});
  const Term total = slice(starts, 1, -1, kToEnd) + slice(shares, 1, -1, kToEnd);
  const Term draws = op("Random", {list(x, {size_of(x, 0), count})}, std::move(attributes));
  const Term points = min(cast(draws * cast(total, DataType::kFloat32), DataType::kInt64), total - 1);
  const std::optional<Shape> shape = logits.known_shape();
  return search(
      points, size_of(x, 1), shape && shape->rank() == 2 ? (*shape)[1] : kAnySize,
      [&](Term position) { return op("GatherElements", {starts, position}, {{"axis", 1}}) <= points; });
}

// The mean over neighbouring channels is a pool along them.
Term normalize_locally(Term x, const LocalResponse& response) {
  const auto [axis, size, alpha, beta, bias] = response;
  const Term channels = size_of(x, axis);
  const Term inner = axis == -1 ? integers(x, {1}) : product(sizes_of(x, axis + 1));
  const Term squares = reshape(op("Square", {x}), {product(sizes_of(x, 0, axis)), channels, inner});
  const Term means = op(
      "AveragePool", {squares},
      {{"size", std::vector{size}}, {"pads", std::vector{(size - 1) / 2, size / 2}}, {"count_padding", 1}});
  return x / binary("Pow", reshape(means, {shape_of(x)}) * alpha + bias, beta);
}

Term widened(Term x) {
  const bool narrow = x.data_type() == DataType::kFloat16 || x.data_type() == DataType::kBFloat16;
  return narrow ? cast(x, DataType::kFloat32) : x;
}

std::vector<Term> loop(Draft& draft, Term limit, Term condition, const std::vector<Term>& carried,
                       FunctionRef<std::vector<Term>(const LoopState&)> body) {
  Draft inner(&draft);
  LoopState state{inner.input("", {DataType::kInt64}), inner.input("", {DataType::kBool})};
  const std::vector<Term> starts = as_tensors(carried);
  for (const Term& start : starts) state.carried.push_back(inner.input("", start.value().type));
  state.carried = grouped_like(carried, state.carried);

  const std::vector<Term> returned = body(state);
  const std::vector<Term> tensors = as_tensors(returned);
  const std::span<const Term> results = std::span(returned).subspan(1);
  if (!are_alike(carried, results.first(carried.size())) ||
      tensors.size() - returned.size() != starts.size() - carried.size()) {
    draft.builder().set_error(
        fail(ErrorCode::kType, "its body changes the type of a carried value, or stacks sequences"));
  }
  for (const Term& tensor : tensors) inner.output(tensor);
  const std::vector<ValueType> types = types_of(as_tensors(results));

  std::vector<Term> inputs{limit, condition};
  inputs.insert(inputs.end(), starts.begin(), starts.end());
  inputs.insert(inputs.end(), inner.captured().begin(), inner.captured().end());
  return grouped_like(results, op_with_types(draft, "Loop", types, inputs,
                                             {{"body", inner.finish()}, {"carried", starts.size()}}));
}

}  // namespace linnet
