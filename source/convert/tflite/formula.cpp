#include "convert/tflite/formula.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/data_types.h"
#include "geometry/view.h"

namespace linnet::tflite {
namespace {

constexpr std::string_view kMovers[] = {"BatchToSpace",   "Broadcast",    "DepthToSpace", "Gather",
                                        "GatherElements", "GatherNd",     "Identity",     "Reshape",
                                        "Slice",          "SpaceToBatch", "SpaceToDepth", "Squeeze",
                                        "Tile",           "Transpose",    "Unsqueeze"};

DataType compute_type(const ValueType& type) {
  return type.quantized() ? DataType::kFloat32 : ElementType(type.data).compute_type();
}

// Writes the elements that `view` picks from `source`, in order, starting at `written`.
void copy_elements(const View& view, const std::byte* source, std::byte* target, int64_t& written) {
  if (view.rank() > 1) {
    for (int64_t index = 0; index < view.size(0); ++index)
      copy_elements(view.at(0, index), source, target, written);
    return;
  }
  const DataType type = view.type.data;
  const size_t bytes = bit_width(type) / 8;
  for (int64_t index = 0; index < view.size(0); ++index, ++written) {
    const int64_t position = view.offset + index * view.stride(0);
    if (bytes == 0) {
      store_integer(type, target, written, load_integer(type, source, position));
    } else {
      std::memcpy(target + written * bytes, source + position * bytes, bytes);
    }
  }
}

}  // namespace

bool Formula::is_real(ValueId x) const { return is_float(compute_type(builder_.value(x).type)); }

ValueId Formula::op(std::string_view name, std::vector<ValueId> inputs, Attributes attributes) {
  const ValueId result = builder_.op(name, std::move(inputs), std::move(attributes));
  if (builder_.status() && std::ranges::count(kMovers, name) == 0) {
    ValueType& result_type = builder_.value(result).type;
    result_type = {compute_type(result_type)};
  }
  return result;
}

ValueId Formula::bitcast(ValueId x, const ValueType& target) {
  if (builder_.value(x).type == target) return x;
  return builder_.op("Bitcast", {x}, {}, target);
}

ValueId Formula::number(ValueId like, double value) {
  const DataType data = compute_type(builder_.value(like).type);
  if (data == DataType::kComplex64)
    return bitcast(fill(integers({2}), builder_.scalar(DataType::kFloat32, value)), {data});
  return builder_.scalar(data, value);
}

ValueId Formula::size(ValueId x, int axis) {
  const Value& value = builder_.value(x);
  if (value.constant && axis >= -value.shape->rank() && axis < value.shape->rank()) {
    return integers({(*value.shape)[axis < 0 ? axis + value.shape->rank() : axis]});
  }
  return gather(shape(x), integers({axis}));
}

ValueId Formula::range(ValueId count) {
  return op("Range", {integer(0), reshape(cast(count, DataType::kInt64), {}), integer(1)});
}

ValueId Formula::along(ValueId vector, ValueId x, int axis) {
  const ValueId inner_axes = shape(slice(shape_from(x, axis), 0, 1, kPastEnd));
  return reshape_to(vector, {shape(vector), fill(inner_axes, integer(1))});
}

ValueId Formula::transpose(ValueId x, const std::vector<int64_t>& order) {
  const Value value = builder_.value(x);
  if (!value.constant || value.shape->rank() != std::ssize(order) || value.shape->element_count() == 0 ||
      value.type.quantization.block_size != 0) {
    return op("Transpose", {x, integers(order)});
  }
  Result<Allocation> memory = Allocation::zeros(value.constant->size());
  if (!memory) {
    builder_.set_error(memory.error());
    return x;
  }
  const View view = View::dense(0, value.type.data, *value.shape).permuted(Axes(order));
  int64_t written = 0;
  copy_elements(view, value.constant->data(), memory->data(), written);

  ValueType moved = value.type;
  if (moved.quantization.scales.size() > 1) {
    moved.quantization.axis =
        static_cast<int>(std::ranges::find(order, moved.quantization.axis) - order.begin());
  }
  return builder_.constant(moved, view.shape, SharedBytes(*std::move(memory)));
}

std::vector<ValueId> Formula::split(ValueId x, int axis, int count, ValueId sizes) {
  return builder_.op_with_outputs("Split", count, {x, sizes}, {{"axis", axis}});
}

ValueId Formula::slice(ValueId x, int axis, int64_t start, int64_t end) {
  return op("Slice", {x, integers({start}), integers({end}), integers({axis})});
}

ValueId Formula::pick(ValueId x, int axis, int64_t index) {
  return squeeze(slice(x, axis, index, index + 1), axis);
}

ValueId Formula::fit(ValueId x, int axis, ValueId length, ValueId filler) {
  return op("Pad",
            {x, concat({integers({0}), op("Sub", {length, size(x, axis)})}), filler, integers({axis})});
}

ValueId Formula::clamp(ValueId x, double low, double high) {
  if (is_real(x)) return op("Clamp", {x}, {{"alpha", low}, {"beta", high}});
  x = op("Max", {x, number(x, low)});
  return std::isinf(high) ? x : op("Min", {x, number(x, high)});
}

ValueId Formula::sum(ValueId x, int axis, bool keep_axis) {
  return op("ReduceSum", {x, integers({axis})}, {{"keep_axes", keep_axis}});
}

ValueId Formula::on_diagonal(ValueId rows, ValueId columns) {
  return op("Equal", {unsqueeze(range(rows), 1), range(columns)});
}

ValueId Formula::diagonal_matrix(ValueId x) {
  const ValueId side = size(x, -1);
  return op("Select", {on_diagonal(side, side), unsqueeze(x, -1), number(x, 0)});
}

ValueId Formula::dense(ValueId x, ValueId weights, ValueId bias, Attributes attributes) {
  attributes.set({"transpose_b", true});
  return op("MatMul", {x, weights, bias}, std::move(attributes));
}

}  // namespace linnet::tflite
