// Finds a node's weights, and stores them in fewer bits. That needs no samples.
//
// Integer weights are symmetric, with zero points of 0, which is what the kernels are quickest on.
#pragma once

#include <linnet/convert.h>

#include <map>

#include "graph/graph.h"

namespace linnet {

// The inputs of a layer, which is a Conv, ConvTranspose or MatMul node.
inline constexpr size_t kWeightsInput = 1;
inline constexpr size_t kBiasInput = 2;

// Fewer weights than this save little, and are often a network's sensitive first layer.
inline constexpr int64_t kFewestWeightsToShrink = 1024;

// A constant input that holds weights.
struct WeightsUse {
  size_t input = 0;
  // In int8, each index along it has a scale: an output channel, or a row of a table.
  int channel_axis = 0;
  // Where the node can read blocks that each have a scale, if it can.
  std::optional<int> block_axis{};
};

// The weights of a layer, an embedding table, or the constant keys and values of an Attention.
std::vector<WeightsUse> weights_of(const Graph& graph, const Node& node);

// Whether the node's weights, if it has any, are an embedding table.
bool is_lookup(const Node& node);

// Whether the format can hold the numbers of a float constant.
bool fits_format(const Value& weights, WeightFormat format);

// Tells weights apart by their contents, since each signature has values of its own for those that it shares.
struct WeightsKey {
  bool operator<(const WeightsKey& other) const;

  Value weights;
  int channel_axis = 0;
};

// Points nodes at smaller copies of their weights. Nodes that share weights share the copy, in any graph.
class WeightStore {
 public:
  // The copies that one graph has among its values.
  using Added = std::map<const Value*, ValueId>;

  explicit WeightStore(WeightFormat format) : format_(format) {}

  // Leaves alone what is already quantized, or does not fit the format.
  Status shrink(Graph& graph, Node& node, Added& added, int64_t fewest_weights = kFewestWeightsToShrink);

  static ValueId add_once(Graph& graph, const Value& value, Added& added);

 private:
  // Null if there is none.
  Result<const Value*> smaller(const Value& weights, const WeightsUse& use);

  WeightFormat format_;
  std::map<WeightsKey, std::optional<Value>> copies_;
};

// Shrinks every large set of weights in the module.
Status store_weights_as(Module& module, WeightFormat format);

}  // namespace linnet
