// Decides which nodes of a float graph run in integers.
//
// Layers with weights are where integers pay. Other nodes follow only where they lie between such layers, so
// that the tensors need not be converted there and back; anywhere else they would lose precision for nothing.
#pragma once

#include <vector>

#include "base/function_ref.h"
#include "convert/quantize/filter_layout.h"

namespace linnet {

enum class QuantizedRole : uint8_t {
  kNone,      // Stays in float32.
  kWeighted,  // A convolution or matrix product.
  kComputes,  // Its result needs a scale of its own.
  kMoves,     // Its results are elements of its input, and keep that scale.
  kAverages,  // A mean of a tensor that is int8 anyway, whose result is float32.
};

// The inputs of a node that has that role which become quantized. They are its first ones.
std::span<const ValueId> activation_inputs(const Node& node, QuantizedRole role);

// Whether the node is a layer of float32 tensors that could run in integers.
bool has_int8_form(const Graph& graph, const Node& layer);

// Whether such a layer is faster that way. A neighbour is a node that makes its input or reads its result.
bool pays_in_integers(const Node& layer, const FilterLayout& layout, bool has_int8_neighbour);

// A role for each node. Those that `allowed` turns down stay in float32, and it must turn down the layers
// that have no int8 form. `gates` marks the values that are made in float32 for a product in integers.
std::vector<QuantizedRole> select_nodes(const Graph& graph, const std::vector<bool>& gates,
                                        FunctionRef<bool(size_t node)> allowed);

}  // namespace linnet
