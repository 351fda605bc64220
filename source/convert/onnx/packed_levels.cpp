#include "convert/onnx/packed_levels.h"

#include <climits>

#include "base/data_types.h"
#include "geometry/shapes.h"

namespace linnet::onnx {
namespace {

Term as_float(Term x) { return cast(x, DataType::kFloat32); }

Term merge_last_axes(Term x) { return reshape(x, {sizes_of(x, 0, -2), size_of(x, -2) * size_of(x, -1)}); }

// Each whole number as its low and its high digit, side by side.
Term split_digits(Term numbers, double base) {
  const Term high = op("Floor", {numbers * (1 / base)});
  return merge_last_axes(concat({unsqueeze(numbers - high * base, {-1}), unsqueeze(high, {-1})}, -1));
}

// The float32 numbers in some slices of `data`, whose bytes each hold numbers of that many bits.
Term gathered_levels(Term data, Term indices, int axis, int64_t bits) {
  const std::optional<Shape> shape = data.known_shape();
  const int last = shape ? shape->rank() - 1 : axis;
  if (bit_width(data.data_type()) != 4 || axis == last || (*shape)[last] % 2 != 0)
    return unpacked_levels(gather(data, indices, axis), bits);
  // Whole bytes are quicker to move and to widen than 4-bit elements.
  const Term bytes =
      bitcast(reshape(data, {sizes_of(data, 0, -1), (*shape)[last] / 2, 2}), {DataType::kUInt8});
  const Term levels = unpacked_levels(gather(bytes, indices, axis), 4);
  return data.data_type() == DataType::kInt4 ? where(levels < 8, levels, levels - 16) : levels;
}

// Rows of an odd number of 4-bit zero points share bytes. Zero points are few, so each gets a byte.
Term in_whole_bytes(Term zero_points) {
  return bit_width(zero_points.data_type()) == 4 ? cast(zero_points, DataType::kInt8) : zero_points;
}

}  // namespace

int64_t packed_bits(NodeContext& node) {
  const int64_t bits = node.get_int("bits", 4);
  if (bits == 2 || bits == 4 || bits == CHAR_BIT) return bits;
  node.refuse(ErrorCode::kUnsupported, "bits is {}, but must be 2, 4 or 8", bits);
  return CHAR_BIT;
}

Term unpacked_levels(Term bytes, int64_t bits) {
  Term levels = as_float(bytes);
  for (int64_t width = CHAR_BIT / 2; width >= bits; width /= 2) levels = split_digits(levels, 1 << width);
  return levels;
}

Term scaled_in_blocks(Term levels, Term scales, Term zero_points, int64_t axis, int64_t block_size) {
  const int64_t inner_axis = axis < 0 ? axis : axis + 1;
  const Term length = size_of(levels, axis);
  const Term block = min(list(levels, {block_size}), max(length, 1));
  const Term blocks = (length + block - 1) / block;
  const Term padded = fit(levels, axis, blocks * block);
  const Term cut = reshape(
      padded, {sizes_of(levels, 0, axis), blocks, block, sizes_of(levels, axis == -1 ? kToEnd : axis + 1)});
  const Term zeros = zero_points.known_rank() == 0 ? zero_points : unsqueeze(zero_points, {inner_axis});
  return slice(reshape((cut - zeros) * unsqueeze(scales, {inner_axis}), {shape_of(padded)}), axis, 0, length);
}

Term gather_block_quantized(NodeContext& node) {
  enum Input { kData, kIndices, kScales, kZeroPoints };
  const Term data = node.input(kData);
  const std::optional<int> rank = data.known_rank();
  if (!rank) return node.refuse(ErrorCode::kUnsupported, "its data must be a constant");
  const Result<int> axis = resolve_axis(node.get_int("gather_axis", 0), *rank);
  const Result<int> block_axis = resolve_axis(node.get_int("quantize_axis", 1), *rank);
  if (!axis || !block_axis) return node.refuse(axis ? block_axis.error() : axis.error());
  const bool is_packed = data.data_type() == DataType::kUInt8;
  const int64_t bits = is_packed ? packed_bits(node) : CHAR_BIT;
  int64_t block_size = node.get_int("block_size", 128);
  if (block_size == 0) block_size = kToEnd;
  if (block_size < 0) return node.refuse(ErrorCode::kAttribute, "block_size is {}", block_size);
  if (bits != CHAR_BIT && *axis == *rank - 1)
    return node.refuse(ErrorCode::kAttribute,
                       "gather_axis cannot be the axis along which the data is packed");

  // An index that is out of range gives zeros, so it takes the first slice with a scale of 0.
  const Term count = as_scalar(size_of(data, *axis));
  const Term given = cast(node.input(kIndices), DataType::kInt64);
  const Term counted = where(given < 0, given + count, given);
  const Term is_valid = binary("And", counted >= 0, counted < count);
  const Term indices = where(is_valid, counted, 0);

  // One scale may stand for a whole axis.
  const Term all_scales = node.input(kScales);
  const Term blocks = *axis == *block_axis ? indices / node.integer(block_size) : indices;
  const Term scale_indices = where(equal(as_scalar(size_of(all_scales, *axis)), 1), 0, blocks);
  const Term scales = where(
      reshape(is_valid, {shape_of(is_valid), node.integers(std::vector<int64_t>(*rank - *axis - 1, 1))}),
      as_float(gather(all_scales, scale_indices, *axis)), 0);
  Term zero_points = node.scalar(DataType::kFloat32, is_packed ? 1 << (bits - 1) : 0);
  if (node.has_input(kZeroPoints)) {
    zero_points = gathered_levels(in_whole_bytes(node.input(kZeroPoints)), scale_indices, *axis, bits);
    if (bits != CHAR_BIT) zero_points = slice(zero_points, -1, 0, size_of(scales, -1));
  }

  const Term levels = gathered_levels(data, indices, *axis, bits);
  // The indices take the place of one axis, so those after it are counted from the end.
  const int64_t gathered_block_axis = *block_axis < *axis ? *block_axis : *block_axis - *rank;
  const Term y = *axis == *block_axis
                     ? (levels - zero_points) * scales
                     : scaled_in_blocks(levels, scales, zero_points, gathered_block_axis, block_size);
  return cast(y, all_scales.data_type());
}

}  // namespace linnet::onnx
