// Decides which nodes of a float graph run in integers.
//
// Layers with weights are where integers pay. Other nodes follow only where they lie between such layers, so
// that the tensors need not be converted there and back; anywhere else they would lose precision for nothing.
#pragma once

#include <vector>

#include "base/function_ref.h"
#include "graph/graph.h"

namespace linnet {

enum class QuantizedRole : uint8_t {
  kNone,      // Stays in float32.
  kWeighted,  // A convolution or matrix product.
  kComputes,  // Its result needs a scale of its own.
  kMoves,     // Its results are elements of its input, and keep that scale.
};

// The inputs of a node that has that role which become quantized. They are its first ones.
std::span<const ValueId> activation_inputs(const Node& node, QuantizedRole role);

// A role for each node. Nodes that `allowed` turns down stay in float32.
std::vector<QuantizedRole> select_nodes(const Graph& graph,
                                        FunctionRef<bool(const Node&, QuantizedRole)> allowed);

}  // namespace linnet
