#include "convert/quantize/weights.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/arithmetic.h"
#include "base/data_types.h"
#include "convert/quantize/tied_tables.h"
#include "convert/simplify/simplify.h"
#include "geometry/quantize.h"
#include "geometry/shapes.h"
#include "ops/op.h"

namespace linnet {
namespace {

constexpr int64_t kInt4BlockSize = 32;
constexpr double kLargestFloat16 = 65504;
// Below this, float16 has fewer and fewer digits.
constexpr float kSmallestNormalFloat16 = 0x1p-14F;

float weight_at(const Value& weights, int64_t index) {
  return static_cast<float>(load_real(weights.type.data, weights.constant->data(), index));
}

// Whether float16 would spoil the weights at some index of some axis, such as those of one input or one
// output: all of them lose digits, or many lose nearly all. Such weights may well meet an input that is as
// large as they are small. A stray one is taken to be a trained weight that happens to lie near 0.
bool has_tiny_slice(const Value& weights) {
  // Below this, float16 keeps at most four bits.
  constexpr float kNearlyFlushed = 0x1p-20F;
  constexpr int64_t kWeightsPerStray = 8;
  const Shape& shape = *weights.shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t outer = subshape(shape, 0, axis).element_count();
    const int64_t inner = subshape(shape, axis + 1, shape.rank()).element_count();
    std::vector<float> largest(shape[axis]);
    std::vector<int64_t> flushed(shape[axis]);
    for (int64_t row = 0; row < outer * shape[axis]; ++row) {
      const int64_t slice = row % shape[axis];
      for (int64_t i = 0; i < inner; ++i) {
        const float size = std::abs(weight_at(weights, row * inner + i));
        largest[slice] = std::max(largest[slice], size);
        if (size > 0 && size < kNearlyFlushed) ++flushed[slice];
      }
    }
    if (std::ranges::max(flushed) > outer * inner / kWeightsPerStray ||
        std::ranges::any_of(largest, [](float size) { return size > 0 && size < kSmallestNormalFloat16; }))
      return true;
  }
  return false;
}

Result<Value> as_float16(const Value& weights) {
  const int64_t count = weights.shape->element_count();
  LINNET_ASSIGN(Allocation memory, Allocation::create(byte_size(DataType::kFloat16, count)));
  for (int64_t index = 0; index < count; ++index)
    memory.as<uint16_t>()[index] = to_float16(weight_at(weights, index));
  return Value{weights.name, {DataType::kFloat16}, weights.shape, SharedBytes(std::move(memory))};
}

// Whether rounding to float16 moves a scale so little that no weight ends half a step out of int4's range.
bool survives_float16(float scale) {
  constexpr float kMostChange = 1.0F / 64;
  return std::abs(from_float16(to_float16(scale)) - scale) <= kMostChange * scale;
}

// Symmetric blocks with these scales, which are rounded to what is stored.
Result<ValueType> block_type(DataType type, int axis, int64_t block_size, std::vector<float>& scales) {
  const DataType stored =
      std::ranges::all_of(scales, survives_float16) ? DataType::kFloat16 : DataType::kFloat32;
  BlockScales blocks{axis, block_size};
  LINNET_ASSIGN(blocks.scales,
                make_numbers(stored, std::ssize(scales), [&](int64_t i) { return double{scales[i]}; }));
  for (int64_t i = 0; i < std::ssize(scales); ++i) scales[i] = static_cast<float>(blocks.scales.at(i));
  return ValueType{type, {}, std::make_shared<BlockScales>(std::move(blocks))};
}

// With one scale for each index along `axis`, or for each block along it.
Result<Value> as_integers(const Value& weights, DataType type, int axis, int64_t block_size) {
  const Shape& shape = *weights.shape;
  const int64_t count = shape.element_count();
  const int64_t length = shape[axis];
  const int64_t inner = subshape(shape, axis + 1, shape.rank()).element_count();
  const int64_t blocks = block_size != 0 ? divide_up(length, block_size) : 0;
  const auto group_of = [&](int64_t index) {
    const int64_t row = index / inner;
    if (block_size == 0) return row % length;
    return (row / length * blocks + row % length / block_size) * inner + index % inner;
  };

  // int8 leaves out -128, so that a pair of products fits 16 bits. int4 needs each of its levels.
  const auto highest = static_cast<float>(highest_value(type));
  const float lowest = type == DataType::kInt8 ? -highest : static_cast<float>(lowest_value(type));
  std::vector<float> scales(block_size != 0 ? count / length * blocks : length);
  for (int64_t index = 0; index < count; ++index) {
    const float weight = weight_at(weights, index);
    float& scale = scales[group_of(index)];
    scale = std::max(scale, weight / (weight < 0 ? lowest : highest));
  }
  for (float& scale : scales) scale = std::max(scale, std::numeric_limits<float>::min());
  // Any scale suits a group of zeros. A neighbour's keeps its products in the usual range.
  std::ranges::replace(scales, std::numeric_limits<float>::min(), std::ranges::max(scales));

  LINNET_ASSIGN(ValueType quantized,
                block_size != 0 ? block_type(type, axis, block_size, scales)
                                : ValueType{type, {scales, std::vector<int32_t>(scales.size()), axis}});

  LINNET_ASSIGN(Allocation memory, Allocation::zeros(byte_size(type, count)));
  for (int64_t index = 0; index < count; ++index) {
    store_integer(type, memory.data(), index,
                  quantize(weight_at(weights, index), {type, scales[group_of(index)]}));
  }
  return Value{weights.name, std::move(quantized), shape, SharedBytes(std::move(memory))};
}

Result<Value> shrunk(const Value& weights, WeightFormat format, const WeightsUse& use) {
  if (format == WeightFormat::kFloat16) return as_float16(weights);
  if (format == WeightFormat::kInt4 && use.block_axis)
    return as_integers(weights, DataType::kInt4, *use.block_axis, kInt4BlockSize);
  return as_integers(weights, DataType::kInt8, use.channel_axis, 0);
}

// The rank of a node's input if that is a constant with elements, and otherwise 0.
int constant_rank(const Graph& graph, const Node& node, size_t input) {
  const Value& value = graph.values[node.inputs[input]];
  return value.constant && value.shape->element_count() > 0 ? value.shape->rank() : 0;
}

std::vector<WeightsUse> weights_of_layer(const Graph& graph, const Node& node) {
  const int rank = constant_rank(graph, node, kWeightsInput);
  if (node.op == "MatMul") {
    const int columns = node.attributes.get_bool("transpose_b") ? 0 : 1;
    if (rank == 2) return {{kWeightsInput, columns, 1 - columns}};
  } else if (rank > 2) {
    return {
        {kWeightsInput, node.op == "ConvTranspose" && node.attributes.get_bool("channels_first") ? 1 : 0}};
  }
  return {};
}

// Constant keys and values are the matrices of the two products that the node was made of.
std::vector<WeightsUse> weights_of_attention(const Graph& graph, const Node& node) {
  constexpr size_t kKey = 1;
  constexpr size_t kValue = 2;
  std::vector<WeightsUse> uses;
  for (const size_t input : {kKey, kValue}) {
    const int rank = constant_rank(graph, node, input);
    if (rank < 2 || graph.values[node.inputs[input]].shape->element_count() < kFewestWeightsToShrink)
      continue;
    const int in_rows = input == kKey && !node.attributes.get_bool("transposed_key") ? 1 : 0;
    uses.push_back({input, rank - 1 - in_rows, rank - 2 + in_rows});
  }
  return uses;
}

std::vector<WeightsUse> weights_of_lookup(const Graph& graph, const Node& node) {
  // Narrower rows are coordinates or the like, and their scales would outweigh them.
  constexpr int64_t kNarrowestRow = 16;
  const int64_t axis = node.attributes.get_int("axis");
  if (constant_rank(graph, node, 0) != 2 || (axis != 0 && axis != -2)) return {};
  const Shape& shape = *graph.values[node.inputs[0]].shape;
  if (shape[1] < kNarrowestRow || shape.element_count() < kFewestWeightsToShrink) return {};
  return {{0, 0, shape[1] % kInt4BlockSize == 0 ? std::optional(1) : std::nullopt}};
}

}  // namespace

bool is_lookup(const Node& node) { return node.op == "Gather" || node.op == "GatherNd"; }

std::vector<WeightsUse> weights_of(const Graph& graph, const Node& node) {
  if (has_trait(node, kHasWeights)) return weights_of_layer(graph, node);
  if (node.op == "Attention") return weights_of_attention(graph, node);
  if (is_lookup(node)) return weights_of_lookup(graph, node);
  return {};
}

bool WeightsKey::operator<(const WeightsKey& other) const {
  const auto fields = [](const WeightsKey& key) {
    const Value& value = key.weights;
    return std::tuple(key.channel_axis, value.type.data,
                      std::vector(value.shape->begin(), value.shape->end()));
  };
  if (fields(*this) != fields(other)) return fields(*this) < fields(other);
  const SharedBytes& bytes = *weights.constant;
  const std::byte* other_bytes = other.weights.constant->data();
  return bytes.data() != other_bytes && std::memcmp(bytes.data(), other_bytes, bytes.size()) < 0;
}

bool fits_format(const Value& weights, WeightFormat format) {
  // float64 weights belong to a node that computes in float64.
  if (!is_float(weights.type.data) || weights.type.data == DataType::kFloat64) return false;
  if (format == WeightFormat::kFloat16 && weights.type.data != DataType::kFloat32) return false;
  const double limit = format == WeightFormat::kFloat16 ? kLargestFloat16 : std::numeric_limits<float>::max();
  for (int64_t index = 0, count = weights.shape->element_count(); index < count; ++index) {
    if (!(std::abs(weight_at(weights, index)) <= limit)) return false;
  }
  return format != WeightFormat::kFloat16 || !has_tiny_slice(weights);
}

Result<const Value*> WeightStore::smaller(const Value& weights, const WeightsUse& use) {
  const auto [copy, is_new] = copies_.try_emplace({weights, use.channel_axis});
  if (is_new && fits_format(weights, format_)) {
    LINNET_ASSIGN(copy->second, shrunk(weights, format_, use));
  }
  return copy->second ? &*copy->second : nullptr;
}

Status WeightStore::shrink(Graph& graph, Node& node, Added& added, int64_t fewest_weights) {
  for (const WeightsUse& use : weights_of(graph, node)) {
    ValueId& id = node.inputs[use.input];
    if (graph.values[id].shape->element_count() < fewest_weights) continue;
    LINNET_ASSIGN(const Value* copy, smaller(graph.values[id], use));
    if (copy != nullptr) id = add_once(graph, *copy, added);
  }
  return {};
}

ValueId WeightStore::add_once(Graph& graph, const Value& value, Added& added) {
  const auto [entry, is_new] = added.try_emplace(&value, static_cast<ValueId>(graph.values.size()));
  if (is_new) graph.values.push_back(value);
  return entry->second;
}

Status store_weights_as(Module& module, WeightFormat format) {
  if (format == WeightFormat::kAsGiven) return {};
  WeightStore store(format);
  for (Graph& graph : module.graphs) {
    tie_tables(graph);
    WeightStore::Added added;
    for (Node& node : graph.nodes) LINNET_TRY(store.shrink(graph, node, added));
    drop_unused_values(graph);
  }
  return {};
}

}  // namespace linnet
