#include "ops/op.h"

#include <algorithm>

#include "base/block_types.h"
#include "base/data_types.h"
#include "geometry/shapes.h"
#include "ops/block_rows.h"
#include "trim/kept.h"

namespace linnet {
namespace {

template <typename T>
View borrow(const std::vector<T>& values, const Shape& shape, CommandList& commands) {
  return commands.add_buffer(Buffer::Kind::kWeights, kDataTypeOf<T>, shape,
                             {std::as_bytes(std::span(values)), {}});
}

View borrow(const BlockScales::Numbers& numbers, const Shape& grid, CommandList& commands) {
  return commands
      .add_buffer(Buffer::Kind::kWeights, numbers.type, numbers.count == 1 ? Shape() : grid,
                  {numbers.bytes.span(), {}})
      .broadcast_to(grid);
}

// One of `per_block` for each element of the stored tensor.
View spread(const View& per_block, const StoredTensor& stored, CommandList& commands) {
  if (stored.block_size == 0) return per_block;
  const int axis = stored.axis;
  const int64_t size = stored.values.size(axis);
  const View repeated = per_block.with_axis_inserted(axis + 1, std::min(stored.block_size, size));
  const Shape padded = with_size(per_block.shape, axis, repeated.size(axis) * repeated.size(axis + 1));
  return commands.reshape(repeated, padded).sliced(axis, 0, size);
}

View dequantize(const StoredTensor& stored, CommandList& commands) {
  View steps = stored.values;
  if (stored.zero_points.present()) {
    const DataType type = is_float(stored.zero_points.type.data) ? DataType::kFloat32 : DataType::kInt32;
    const View zero_points = spread(commands.cast(stored.zero_points, type), stored, commands);
    steps = commands.apply(Opcode::kSub, {commands.cast(steps, type), zero_points});
  }
  const View scales = spread(stored.scales, stored, commands);
  return commands.apply(Opcode::kMul, {commands.cast(steps, DataType::kFloat32), scales});
}

// The position in its buffer of a view's element `index`, counted with the last axis innermost.
int64_t position_of(const View& view, int64_t index) {
  int64_t position = view.offset;
  for (int axis = view.rank() - 1; axis >= 0; --axis) {
    position += index % view.shape[axis] * view.strides[axis];
    index /= view.shape[axis];
  }
  return position;
}

}  // namespace

ElementType element_type(const ValueType& type) {
  const Quantization& quantization = type.quantization;
  if (quantization.scales.size() != 1) return type.data;
  return {type.data, quantization.scales.front(), quantization.zero_points.front()};
}

View OpContext::input(int index) const {
  if (!has_input(index)) return {};
  const ValueId id = node_.inputs[index];
  const View& stored = views_[id];
  if (keeps(trim::kBlockTypes) && is_block_type(stored.type.data))
    return ops::decode_rows(commands_, ops::rows_of_bytes(stored), stored);
  if (!keeps(trim::kQuantized) || !graph_.values[id].type.has_many_scales()) return stored;
  return dequantize(stored_input(index), commands_);
}

StoredTensor OpContext::stored_input(int index) const {
  if (!has_input(index)) return {};
  StoredTensor stored{.values = views_[node_.inputs[index]]};
  if (!keeps(trim::kQuantized)) return stored;
  const ValueType& type = graph_.values[node_.inputs[index]].type;
  if (const BlockScales* blocks = type.blocks.get()) {
    const Shape grid = blocks->grid(stored.values.shape);
    stored.axis = blocks->axis;
    stored.block_size = blocks->block_size;
    stored.scales = borrow(blocks->scales, grid, commands_);
    if (blocks->zero_points.count > 0) stored.zero_points = borrow(blocks->zero_points, grid, commands_);
    return stored;
  }
  if (!type.has_many_scales()) return stored;

  const Quantization& quantization = type.quantization;
  stored.axis = quantization.axis;
  Shape shape = stored.values.shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (axis != stored.axis) shape[axis] = 1;
  }
  stored.scales = borrow(quantization.scales, shape, commands_);
  // All are 0 if the first is and each equals the next, which the C library finds fastest.
  const std::vector<int32_t>& zeros = quantization.zero_points;
  if (zeros.front() != 0 || !std::equal(zeros.begin() + 1, zeros.end(), zeros.begin()))
    stored.zero_points = borrow(zeros, shape, commands_);
  return stored;
}

Quoted OpContext::input_name(int index) const {
  return {has_input(index) ? std::string_view(graph_.values[node_.inputs[index]].name) : ""};
}

std::vector<int64_t> OpContext::integers(int index) const {
  if (!has_input(index)) return {};
  const View& view = views_[node_.inputs[index]];
  std::vector<int64_t> values(view.element_count());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] = load_integer(view.type.data, commands_.buffer(view).data.data(), position_of(view, i));
  }
  return values;
}

std::vector<double> OpContext::reals(int index) const {
  if (!has_input(index)) return {};
  const View& view = views_[node_.inputs[index]];
  std::vector<double> values(view.element_count());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] = number_at(view.type, commands_.buffer(view).data.data(), position_of(view, i));
  }
  return values;
}

ElementType OpContext::output_type(int index) const {
  return wants_output(index) ? element_type(graph_.values[node_.outputs[index]].type) : ElementType();
}

bool OpContext::ends_graph() const { return std::ranges::count(graph_.outputs, node_.outputs[0]) > 0; }

Status OpContext::set_output(const View& view, int index) {
  if (wants_output(index)) views_[node_.outputs[index]] = commands_.cast(view, output_type(index));
  return {};
}

}  // namespace linnet
