// Stores the weights of convolutions and matrix products in fewer bits.
//
// Integer weights are symmetric, with zero points of 0, which is what the kernels are quickest on.
#pragma once

#include <linnet/convert.h>

#include <map>

#include "graph/graph.h"

namespace linnet {

// The input of a Conv, ConvTranspose or MatMul node that holds its weights.
inline constexpr size_t kWeightsInput = 1;

// Whether the node is one of those, and its weights are a constant. A MatMul's must be one matrix.
bool has_constant_weights(const Graph& graph, const Node& node);

// Points nodes at smaller copies of their weights. Nodes that share weights share the copy.
class WeightStore {
 public:
  WeightStore(Graph& graph, WeightFormat format) : graph_(graph), format_(format) {}

  // For a node with constant weights. Leaves alone what is already quantized, or does not fit the format.
  Status shrink(Node& node);

 private:
  Graph& graph_;
  WeightFormat format_;
  // By the original and the axis of its output channels.
  std::map<std::pair<ValueId, int>, ValueId> copies_;
};

// Whether the format can hold the numbers of a float constant.
bool fits_format(const Value& weights, WeightFormat format);

// Shrinks every large set of weights in the module.
Status store_weights_as(Module& module, WeightFormat format);

}  // namespace linnet
