// ONNX Runtime's products with weights of a few bits, which are quantized in blocks.
#include <algorithm>
#include <climits>
#include <numeric>
#include <utility>

#include "base/arithmetic.h"
#include "base/data_types.h"
#include "convert/onnx/operators.h"
#include "convert/onnx/packed_levels.h"
#include "convert/onnx/quantized.h"
#include "convert/quantize/block_numbers.h"
#include "convert/quantize/input_block.h"

namespace linnet::onnx {
namespace {

using Numbers = BlockScales::Numbers;

// The weights are [columns, depth].
struct Layout {
  int64_t blocks() const { return divide_up(depth, block_size); }
  int64_t padded_depth() const { return blocks() * block_size; }

  int64_t depth;
  int64_t columns;
  int64_t block_size;
};

Layout layout_of(NodeContext& node) {
  const Shape sizes{node.get_int("K"), node.get_int("N"), node.get_int("block_size")};
  if (sizes.valid() && sizes.element_count() > 0) return {sizes[0], sizes[1], sizes[2]};
  node.refuse(ErrorCode::kAttribute, "K, N and block_size are {}", sizes);
  return {1, 1, 1};
}

enum NBitsInput { kA, kWeights, kScales, kZeroPoints, kGroups, kBias };

DataType type_for_bits(int64_t bits) { return bits == CHAR_BIT ? DataType::kUInt8 : DataType::kUInt4; }

// Packed integers of that many bits, as elements of that type.
Result<Numbers> in_own_type(const SharedBytes& bytes, int64_t bits) {
  Numbers numbers{type_for_bits(bits), static_cast<int64_t>(bytes.size()) * CHAR_BIT / bits, bytes};
  if (bits == uint2_type().bits) {
    LINNET_ASSIGN(numbers.bytes, unpacked(uint2_type(), bytes.data(), numbers.count));
  }
  return numbers;
}

double middle_level(int64_t bits) { return 1 << (bits - 1); }

// The zero points are floats, or are packed as the weights are, with each row starting on a new byte.
Result<Numbers> block_zero_points(Term given, int64_t bits, const Layout& layout) {
  const DataType type = type_for_bits(bits);
  if (!given) return make_numbers(type, 1, [&](int64_t) { return middle_level(bits); });
  const int64_t blocks = layout.blocks();
  const int64_t count = layout.columns * blocks;
  const int64_t pitch = round_up(blocks, CHAR_BIT / bits);
  Numbers stored = numbers_of(&given.value());
  if (is_float(stored.type) && stored.count == count) return stored;
  if (stored.type != DataType::kUInt8 || stored.count != layout.columns * pitch * bits / CHAR_BIT)
    return fail(ErrorCode::kShape, "its zero points do not fit {} columns of {} blocks", layout.columns,
                blocks);
  LINNET_ASSIGN(Numbers packed, in_own_type(stored.bytes, bits));
  if (pitch == blocks) return packed;
  return make_numbers(type, count, [&](int64_t i) { return packed.at(i / blocks * pitch + i % blocks); });
}

// For each place in the padded blocks, the input whose group that block is, or `depth` if there is none.
// Nothing if the groups do not fit their blocks.
std::optional<std::vector<int64_t>> order_by_group(Term groups, const Layout& layout) {
  const std::optional<std::vector<double>> listed = groups.known_elements();
  if (!listed || std::ssize(*listed) < layout.depth) return std::nullopt;
  std::vector<int64_t> order(layout.padded_depth(), layout.depth);
  std::vector<int64_t> filled(layout.blocks());
  for (int64_t input = 0; input < layout.depth; ++input) {
    if (!((*listed)[input] >= 0 && (*listed)[input] < static_cast<double>(layout.blocks())))
      return std::nullopt;
    const auto block = static_cast<int64_t>((*listed)[input]);
    if (filled[block] == layout.block_size) return std::nullopt;
    order[block * layout.block_size + filled[block]++] = input;
  }
  return order;
}

// The weights of a node whose inputs are not all constants, or whose groups are larger than its blocks.
Term computed_weights(NodeContext& node, const Layout& layout, int64_t bits) {
  const auto by_column = [&](Term x) { return reshape(x, {layout.columns, -1}); };
  const Term levels = slice(unpacked_levels(by_column(node.input(kWeights)), bits), 1, 0, layout.depth);
  const Term scales = widened(reshape(node.input(kScales), {layout.columns, layout.blocks()}));
  Term zero_points = node.scalar(DataType::kFloat32, middle_level(bits));
  if (const Term given = node.optional_input(kZeroPoints)) {
    zero_points = is_float(given.data_type())
                      ? widened(by_column(given))
                      : slice(unpacked_levels(by_column(given), bits), 1, 0, layout.blocks());
  }
  if (!node.has_input(kGroups)) return scaled_in_blocks(levels, scales, zero_points, 1, layout.block_size);
  const Term groups = slice(flattened(node.input(kGroups)), 0, 0, layout.depth);
  return (levels - gather(broadcast(zero_points, {shape_of(scales)}), groups, 1)) * gather(scales, groups, 1);
}

// The weights as they are stored, or with each column in that `order`.
Term stored_weights(NodeContext& node, const Layout& layout, int64_t bits, std::span<const int64_t> order) {
  const int64_t depth = layout.padded_depth();
  Value weights = node.input(kWeights).value();
  Result<Numbers> levels = in_own_type(*weights.constant, bits);
  if (levels && !order.empty()) {
    levels = make_numbers(levels->type, levels->count, [stored = *levels, order, depth](int64_t i) {
      return stored.at(i - i % depth + std::min(order[i % depth], depth - 1));
    });
  }
  const Result<Numbers> zero_points = block_zero_points(node.optional_input(kZeroPoints), bits, layout);
  if (!levels || !zero_points) return node.refuse(levels ? zero_points.error() : levels.error());
  weights.constant = levels->bytes;
  weights.type = {levels->type};
  weights.shape = Shape{layout.columns, depth};
  return constant_in_blocks(node, std::move(weights),
                            {1, layout.block_size, numbers_of(&node.input(kScales).value()), *zero_points});
}

Term matmul_n_bits(NodeContext& node) {
  const Layout layout = layout_of(node);
  const int64_t bits = packed_bits(node);
  if (node.get_flag("weight_prepacked"))
    return node.refuse(ErrorCode::kUnsupported,
                       "its weights are packed for CUDA; use the model as it was before");
  Term a = node.input(kA);
  const Term bias = node.optional_input(kBias);
  // Empty weights stand for a layer that is left out.
  if (node.input(kWeights).is_constant() && node.input(kWeights).value().constant->size() == 0)
    return broadcast(bias ? bias : number_like(a, 0), {sizes_of(a, 0, -1), layout.columns});

  const auto is_stored = [&](NBitsInput index) {
    return !node.has_input(index) || node.input(index).is_constant();
  };
  if (!std::ranges::all_of(std::array{kWeights, kScales, kZeroPoints}, is_stored) || !node.ok())
    return dense(a, computed_weights(node, layout, bits), bias);
  if (node.input(kScales).value().shape->element_count() != layout.columns * layout.blocks() ||
      std::cmp_not_equal(node.input(kWeights).value().constant->size() * CHAR_BIT,
                         layout.columns * layout.padded_depth() * bits)) {
    return node.refuse(ErrorCode::kShape, "its weights or scales do not fit {} columns of {} blocks",
                       layout.columns, layout.blocks());
  }

  const auto padded = [&](int64_t zeros) {
    return op("Pad", {a, node.integers({0, zeros}), {}, node.integers({-1})});
  };
  if (node.has_input(kGroups)) {
    // The inputs are sorted by group, and the weights with them.
    const std::optional<std::vector<int64_t>> order = order_by_group(node.input(kGroups), layout);
    if (!order) return dense(a, computed_weights(node, layout, bits), bias);
    const bool has_gaps = layout.padded_depth() != layout.depth;
    a = reshape(a, {sizes_of(a, 0, -1), layout.depth});
    return dense(gather(has_gaps ? padded(1) : a, node.integers(*order), -1),
                 stored_weights(node, layout, bits, *order), bias);
  }
  if (layout.padded_depth() != layout.depth) a = padded(layout.padded_depth() - layout.depth);
  const Term b = stored_weights(node, layout, bits, {});
  // The level names the least exact type that the inputs may be multiplied in.
  constexpr int64_t kInt8Accuracy = 4;
  Attributes attributes;
  if (node.get_int("accuracy_level", 0) == kInt8Accuracy)
    attributes.set({"input_block", input_block_for(b.value().type)});
  return dense(a, b, bias, std::move(attributes));
}

// What each code of bitsandbytes stands for, as a share of its block's largest magnitude: FP4, then NF4.
constexpr float kCodeBooks[2][16] = {
    {0, 1.F / 192, 2.F / 3, 1, 1.F / 3, 1.F / 2, 1.F / 6, 1.F / 4, 0, -1.F / 192, -2.F / 3, -1, -1.F / 3,
     -1.F / 2, -1.F / 6, -1.F / 4},
    {-1, -0.6961928F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F, -0.091050036F, 0, 0.0795803F,
     0.1609302F, 0.2461123F, 0.33791524F, 0.44070983F, 0.562617F, 0.72295684F, 1},
};

// The codes are not evenly spaced, as those of a quantized type are, so the weights become floats. The blocks
// run on from one column to the next, and a byte's first code is in its high bits.
Term matmul_bnb4(NodeContext& node) {
  const Layout layout = layout_of(node);
  const int64_t book = node.get_int("quant_type");
  if (book != 0 && book != 1) return node.refuse(ErrorCode::kAttribute, "quant_type cannot be {}", book);
  if (!node.input(kWeights).is_constant() || !node.input(kScales).is_constant())
    return node.refuse(ErrorCode::kUnsupported, "its weights and their absmax must be constants");
  const int64_t count = layout.columns * layout.depth;
  const Numbers codes = numbers_of(&node.input(kWeights).value());
  const Numbers largest = numbers_of(&node.input(kScales).value());
  if (codes.type != DataType::kUInt8 || codes.count != divide_up(count, 2) || !is_float(largest.type) ||
      largest.count != divide_up(count, layout.block_size)) {
    return node.refuse(ErrorCode::kShape, "its weights or absmax do not fit {} weights in blocks of {}",
                       count, layout.block_size);
  }
  const Result<Numbers> weights = make_numbers(largest.type, count, [&](int64_t i) {
    const int code = std::to_integer<int>(codes.bytes.data()[i / 2]) >> (i % 2 == 0 ? 4 : 0) & 0xF;
    return kCodeBooks[book][code] * largest.at(i / layout.block_size);
  });
  if (!weights) return node.refuse(weights.error());
  const Term b = node.draft().constant({weights->type}, {layout.columns, layout.depth}, weights->bytes);
  return op("MatMul", {node.input(kA), b}, {{"transpose_b", node.get_flag("transB", true)}});
}

constexpr Operator kOperators[] = {
    {"com.microsoft.GatherBlockQuantized", gather_block_quantized},
    {"com.microsoft.MatMulBnb4", matmul_bnb4, "The weights must be constants, and become floats."},
    {"com.microsoft.MatMulNBits", matmul_n_bits, "No `weight_prepacked`."},
};

}  // namespace

std::span<const Operator> block_weight_operators() { return kOperators; }

}  // namespace linnet::onnx
