// Finds the layers of a dynamically quantized model, which become products that round their own input.
//
// Such a model spells a layer as DynamicQuantizeLinear, an integer product, and a product of two scales that
// turns the sums into floats. Its last node looks back at the others, in whichever enclosing graph they are.
// They have been translated too, and go if nothing else reads them.
#pragma once

#include "convert/onnx/node_context.h"

namespace linnet::onnx {

// The positions among a node's inputs of the three parts of a quantized tensor.
struct QuantizedInput {
  size_t levels;
  size_t scale;
  size_t zero_point;
};

// ONNX's Mul, which may be the last node of such a layer.
Term multiply_or_scale_sums(NodeContext& node);

// That tensor times `weights`, which are as real_valued gives them, plus an optional bias. The result is
// float32.
Term multiply_quantized(NodeContext& node, const QuantizedInput& input, Term weights, Term bias);
// The same for floats that are first quantized as DynamicQuantizeLinear does it.
Term quantize_and_multiply(Term x, Term weights, Term bias);

}  // namespace linnet::onnx
