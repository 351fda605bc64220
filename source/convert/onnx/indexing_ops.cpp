// Operators that pick or place elements by index.
#include "base/data_types.h"
#include "convert/onnx/node_context.h"
#include "convert/onnx/operators.h"

namespace linnet::onnx {
namespace {

Term gather_along_axis(NodeContext& node) {
  return op(node.proto().op_type, node.inputs(), {{"axis", node.get_int("axis", 0)}});
}

Term gather_nd(NodeContext& node) {
  return op("GatherNd", node.inputs(), {{"batch_axes", node.get_int("batch_dims", 0)}});
}

Term scatter(NodeContext& node, std::string_view name, Attributes attributes) {
  constexpr std::string_view kCombines[] = {"", "Add", "Mul", "Max", "Min", "Add"};
  const size_t reduction = node.get_choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (reduction != 0) attributes.set({"combine", kCombines[reduction]});
  if (node.get_string("reduction", "") != "mean") return op(name, node.inputs(), attributes);

  // Sums are taken in a type that they cannot overflow, where there is one.
  const DataType type = node.input(0).data_type();
  const DataType wide = is_float(type)      ? DataType::kFloat64
                        : is_unsigned(type) ? DataType::kUInt64
                                            : DataType::kInt64;
  const Term data = cast(node.input(0), wide);
  const Term updates = cast(node.input(2), wide);
  const Term sums = op(name, {data, node.input(1), updates}, attributes);
  const Term counts = op(
      name, {filled(data, 1, shape_of(data)), node.input(1), filled(data, 1, shape_of(updates))}, attributes);
  return cast(binary(is_float(type) ? "Div" : "FloorDiv", sums, counts), type);
}

Term scatter_elements(NodeContext& node) {
  return scatter(node, "ScatterElements", {{"axis", node.get_int("axis", 0)}});
}

Term scatter_nd(NodeContext& node) { return scatter(node, "ScatterNd", {}); }

Term tensor_scatter(NodeContext& node) {
  const Term cache = node.input(0);
  const Term update = node.input(1);
  const int64_t axis = node.get_int("axis", -2);
  Term positions = along_axis(iota(size_of(update, axis)), update, axis);
  if (const Term starts = node.optional_input(2)) positions = positions + along_axis(starts, update, 0);
  if (node.get_choice("mode", {"linear", "circular"}) == 1) {
    positions = binary("FloorMod", positions, size_of(cache, axis));
  }
  return op("ScatterElements", {cache, op("Broadcast", {positions, shape_of(update)}), update},
            {{"axis", axis}});
}

Term non_zero(NodeContext& node) { return op("Transpose", {nonzero_coordinates(node.input(0))}); }

Term compress(NodeContext& node) {
  const Term x = node.has("axis") ? node.input(0) : flattened(node.input(0));
  return gather(x, flattened(nonzero_coordinates(node.input(1))), node.get_int("axis", 0));
}

Term unique(NodeContext& node) {
  const Term x = node.has("axis") ? node.input(0) : flattened(node.input(0));
  const int64_t axis = node.get_int("axis", 0);
  const std::vector<Term> found =
      op_with_outputs("Unique", 4, {x}, {{"axis", axis}, {"sorted", node.get_flag("sorted", true)}});
  const Term first = slice(found[0], 0, 0, found[3]);
  return node.set_outputs({gather(x, first, axis), first, found[1], slice(found[2], 0, 0, found[3])});
}

Term unique_in_order(NodeContext& node) {
  const Term x = node.input(0);
  const std::vector<Term> found = op_with_outputs("Unique", 4, {x}, {{"axis", 0}});
  return node.set_outputs(
      {gather(x, slice(found[0], 0, 0, found[3])), found[1], slice(found[2], 0, 0, found[3])});
}

Term top_k(NodeContext& node) {
  const Term k = node.has("k") ? node.integers({node.get_int("k")}) : node.input(1);
  return node.set_outputs(
      op_with_outputs("TopK", 2, {node.input(0), k},
                      {{"axis", node.get_int("axis", -1)}, {"smallest", !node.get_flag("largest", true)}}));
}

Term one_hot_of(NodeContext& node) {
  const Term indices = cast(node.input(0), DataType::kInt64);
  const Term depth = as_scalar(cast(node.input(1), DataType::kInt64));
  const Term hot = one_hot(where(indices < 0, indices + depth, indices), depth, node.get_int("axis", -1));
  return where(hot, gather(node.input(2), 1), gather(node.input(2), 0));
}

Term trilu(NodeContext& node) {
  const Term x = node.input(0);
  const Term k = node.optional_input(1) ? as_scalar(node.input(1)) : node.integer(0);
  // Only the comparison is as large as the matrix.
  const Term columns = iota(size_of(x, -1));
  const Term edge = unsqueeze(iota(size_of(x, -2)) + min(k, size_of(x, -1)), {1});
  return where(node.get_flag("upper", true) ? columns >= edge : columns <= edge, x, 0);
}

Term reverse_sequence(NodeContext& node) {
  return reverse_sequences(node.input(0), node.input(1), node.get_int("time_axis", 0),
                           node.get_int("batch_axis", 1));
}

constexpr Operator kOperators[] = {
    {"Compress", compress},
    {"Gather", gather_along_axis},
    {"GatherElements", gather_along_axis},
    {"GatherND", gather_nd},
    {"NonZero", non_zero},
    {"OneHot", one_hot_of},
    {"ReverseSequence", reverse_sequence},
    {"Scatter", scatter_elements},
    {"ScatterElements", scatter_elements},
    {"ScatterND", scatter_nd},
    {"TensorScatter", tensor_scatter},
    {"TopK", top_k},
    {"Trilu", trilu},
    {"Unique", unique},
    {"com.microsoft.GatherND", gather_nd},
    {"com.microsoft.Trilu", trilu},
    {"com.microsoft.Unique", unique_in_order},
};

}  // namespace

std::span<const Operator> indexing_operators() { return kOperators; }

}  // namespace linnet::onnx
