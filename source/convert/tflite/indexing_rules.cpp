// Operators that move elements to places that data decides.

#include <cfloat>

#include "convert/tflite/rules.h"

namespace linnet::tflite {
namespace {

using enum DataType;

// Gather takes only int32 and int64.
ValueId indices(SourceNode& node, int input) {
  const ValueId given = node.input(input);
  return node.type(given).data == kInt16 ? node.cast(given, kInt32) : given;
}

void gather(SourceNode& node, std::string_view) {
  int64_t batch_axes = node.options().batch_axis;
  if (batch_axes < 0) batch_axes += node.stored_shape(1).value_or(Shape{}).rank();
  node.set_output(node.op("Gather", {node.input(0), indices(node, 1)},
                          {{"axis", node.options().axis}, {"batch_axes", batch_axes}}));
}

void gather_nd(SourceNode& node, std::string_view) {
  node.set_output(node.op("GatherNd", {node.input(0), indices(node, 1)}));
}

// A table with a scale per row stays small: only the rows that are looked up become floats.
void embedding_lookup(SourceNode& node, std::string_view) {
  const ValueId rows = node.input(0);
  const Value table = node.builder().value(node.weights(1));
  const Quantization& quantization = table.type.quantization;
  if (!table.constant || quantization.scales.size() <= 1 || quantization.axis != 0 ||
      quantization.block_size != 0) {
    return node.set_output(node.gather(node.weights(1), rows));
  }
  const ValueId plain = node.builder().constant({table.type.data}, *table.shape, *table.constant);
  const ValueId found = node.cast(node.gather(plain, rows), kFloat32);
  const auto per_row = [&](const auto& numbers) {
    const ValueId all = node.builder().constant(TensorView(std::span(numbers), {std::ssize(numbers)}));
    return node.along(node.cast(node.gather(all, rows), kFloat32), found, 0);
  };
  const ValueId centered = node.op("Sub", {found, per_row(quantization.zero_points)});
  node.set_output(node.op("Mul", {centered, per_row(quantization.scales)}));
}

// Adds each row of `rows` to the one that `places` gives, in zeros of the shape `leading` + a row's.
ValueId add_rows(SourceNode& node, ValueId rows, ValueId places, ValueId leading) {
  const ValueId zeros = node.fill(node.concat({leading, node.shape_from(rows, 1)}), node.number(rows, 0));
  return node.op("ScatterNd", {zeros, places, rows}, {{"combine", "Add"}});
}

// The inputs are ids, their places in a sparse tensor, its shape, a weight for each, and the table.
void embedding_lookup_sparse(SourceNode& node, std::string_view) {
  const ValueId places = node.slice(node.input(1), 1, 0, -1);
  const ValueId leading = node.slice(node.list(node.input(2)), 0, 0, -1);
  const ValueId rows = node.gather(node.input(4), node.input(0));
  const ValueId weights = node.along(node.input(3), rows, 0);
  const ValueId total = add_rows(node, node.op("Mul", {rows, weights}), places, leading);
  if (node.options().combiner == Combiner::kSum) return node.set_output(total);

  const ValueId divisor =
      node.options().combiner == Combiner::kMean
          ? add_rows(node, weights, places, leading)
          : node.op("Sqrt", {add_rows(node, node.op("Square", {weights}), places, leading)});
  node.set_output(node.op("Select", {node.cast(divisor, kBool), node.op("Div", {total, divisor}), total}));
}

void hashtable_lookup(SourceNode& node, std::string_view) {
  const ValueId matches =
      node.cast(node.op("Equal", {node.unsqueeze(node.input(0), 1), node.input(1)}), kInt32);
  const ValueId hits = node.cast(node.sum(matches, 1), kBool);
  const ValueId values = node.bitcast(node.input(2), {node.type(node.input(2)).data});
  const ValueId rows = node.gather(values, node.op("ArgMax", {matches, node.integer(1)}));
  node.set_output(node.op("Select", {node.along(hits, rows, 0), rows, node.number(rows, 0)}));
  node.set_output(node.cast(hits, kUInt8), 1);
}

void scatter_nd(SourceNode& node, std::string_view) {
  const ValueId updates = node.input(1);
  const ValueId zeros = node.fill(node.input(2), node.number(updates, 0));
  const std::string_view combine = node.type(updates).data == kBool ? "Max" : "Add";
  node.set_output(node.op("ScatterNd", {zeros, node.input(0), updates}, {{"combine", combine}}));
}

void sparse_to_dense(SourceNode& node, std::string_view) {
  const ValueId sizes = node.list(node.input(1));
  const ValueId places = node.reshape_to(node.input(0), {node.integers({-1}), node.shape(sizes)});
  const ValueId background = node.fill(sizes, node.reshape(node.input(3), {}));
  node.set_output(node.op("ScatterNd", {background, places, node.fill(node.size(places, 0), node.input(2))}));
}

void segment_sum(SourceNode& node, std::string_view) {
  const ValueId ids = node.list(node.input(1));
  const ValueId last = node.op("ReduceMax", {node.concat({node.integers({-1}), ids})}, {{"keep_axes", true}});
  node.set_output(
      add_rows(node, node.input(0), node.unsqueeze(ids, 1), node.op("Add", {last, node.integer(1)})));
}

// Elements with a negative id are dropped: they go to an extra first segment, which is cut off.
void unsorted_segment(SourceNode& node, std::string_view combine) {
  const ValueId data = node.input(0);
  const ValueId one = node.integer(1);
  const ValueId ids =
      node.op("Max", {node.op("Add", {node.cast(node.input(1), kInt64), one}), node.integer(0)});
  const ValueId row =
      node.op("Slice", {node.shape(data), node.shape(node.shape(ids)), node.integers({kPastEnd})});
  const ValueId sizes = node.concat({node.op("Add", {node.list(node.input(2)), one}), row});

  const double neutral = combine == "Add" ? 0 : combine == "Mul" ? 1 : combine == "Min" ? FLT_MAX : -FLT_MAX;
  const ValueId start = node.fill(sizes, node.number(data, neutral));
  const ValueId segments =
      node.op("ScatterNd", {start, node.unsqueeze(ids, -1), data}, {{"combine", combine}});
  node.set_output(node.slice(segments, 0, 1, kPastEnd));
}

// The start is data to a scatter, so one plan serves every position.
void dynamic_update_slice(SourceNode& node, std::string_view) {
  const ValueId x = node.input(0);
  const ValueId update = node.input(1);
  const ValueId latest = node.op("Sub", {node.shape(x), node.shape(update)});
  const ValueId starts =
      node.op("Min", {node.op("Max", {node.list(node.input(2)), node.integer(0)}), latest});
  ValueId places = node.integer(0);
  for (int axis = 0; axis < node.stored_length(2, kMaxRank); ++axis) {
    const ValueId coordinates =
        node.op("Add", {node.range(node.size(update, axis)), node.pick(starts, 0, axis)});
    places = node.op("Add", {node.unsqueeze(node.op("Mul", {places, node.pick(node.shape(x), 0, axis)}), -1),
                             coordinates});
  }
  const ValueId flat = node.op(
      "ScatterElements", {node.reshape(x, {-1}), node.reshape(places, {-1}), node.reshape(update, {-1})});
  node.set_output(node.op("Reshape", {flat, node.shape(x)}));
}

void one_hot(SourceNode& node, std::string_view) {
  const int axis = node.options().axis;
  const ValueId chosen = node.unsqueeze(node.cast(node.input(0), kInt64), axis);
  const ValueId hot = node.op("Equal", {chosen, node.along(node.range(node.input(1)), chosen, axis)});
  node.set_output(node.op("Select", {hot, node.reshape(node.input(2), {}), node.reshape(node.input(3), {})}));
}

void reverse_sequence(SourceNode& node, std::string_view) {
  const ValueId x = node.input(0);
  const int axis = node.options().axis;
  const ValueId steps = node.along(node.range(node.size(x, axis)), x, axis);
  const ValueId lengths = node.along(node.list(node.input(1)), x, node.options().batch_axis);
  const ValueId mirrored = node.op("Sub", {node.op("Sub", {lengths, node.integer(1)}), steps});
  const ValueId sources = node.op("Select", {node.op("Less", {steps, lengths}), mirrored, steps});
  node.set_output(node.op("GatherElements", {x, node.fill(node.shape(x), sources)}, {{"axis", axis}}));
}

void top_k(SourceNode& node, std::string_view) {
  const std::vector<ValueId> best =
      node.builder().op_with_outputs("TopK", 2, {node.input(0), indices(node, 1)}, {{"axis", -1}});
  node.set_output(best[0], 0);
  node.set_output(best[1], 1);
}

ValueId first_rows(SourceNode& node, ValueId x, ValueId count) {
  return node.op("Slice", {x, node.integers({0}), count});
}

void where(SourceNode& node, std::string_view) {
  const std::vector<ValueId> found = node.builder().op_with_outputs("NonZero", 2, node.inputs());
  node.set_output(first_rows(node, found[0], found[1]));
}

void unique(SourceNode& node, std::string_view) {
  enum { kFirst, kInverse, kCounts, kCount, kOutputCount };
  const std::vector<ValueId> found =
      node.builder().op_with_outputs("Unique", kOutputCount, node.inputs(), {{"axis", 0}, {"sorted", false}});
  node.set_output(node.gather(node.input(0), first_rows(node, found[kFirst], found[kCount])), 0);
  node.set_output(found[kInverse], 1);
}

constexpr Rule kRules[] = {
    {"DYNAMIC_UPDATE_SLICE", dynamic_update_slice},
    {"EMBEDDING_LOOKUP", embedding_lookup},
    {"EMBEDDING_LOOKUP_SPARSE", embedding_lookup_sparse},
    {"GATHER", gather},
    {"GATHER_ND", gather_nd},
    {"HASHTABLE_LOOKUP", hashtable_lookup},
    {"ONE_HOT", one_hot},
    {"REVERSE_SEQUENCE", reverse_sequence},
    {"SCATTER_ND", scatter_nd},
    {"SEGMENT_SUM", segment_sum},
    {"SPARSE_TO_DENSE", sparse_to_dense},
    {"TOPK_V2", top_k},
    {"UNIQUE", unique},
    {"UNSORTED_SEGMENT_MAX", unsorted_segment, "Max"},
    {"UNSORTED_SEGMENT_MIN", unsorted_segment, "Min"},
    {"UNSORTED_SEGMENT_PROD", unsorted_segment, "Mul"},
    {"UNSORTED_SEGMENT_SUM", unsorted_segment, "Add"},
    {"WHERE", where},
};

}  // namespace

std::span<const Rule> indexing_rules() { return kRules; }

}  // namespace linnet::tflite
