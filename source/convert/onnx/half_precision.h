// Makes a model of 16-bit floats compute in float32.
//
// Such models are made for accelerators. On a CPU, rounding after every node would cost time and precision,
// and would keep simplify and the fast kernels from their work. So rounding is left only where the model asks
// for it: at its casts and outputs, and around nodes that need the exact type.
#pragma once

#include "graph/graph.h"

namespace linnet::onnx {

// Adds casts to and from float32 freely. simplify drops those that nothing reads, and those of weights.
void widen_half_precision(Graph& graph);

}  // namespace linnet::onnx
