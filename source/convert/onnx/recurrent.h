// ONNX's recurrent layers, as one of Linnet's for each direction.
#pragma once

#include "convert/onnx/node_context.h"

namespace linnet::onnx {

enum class RecurrentCell { kSimple, kGru, kLstm };

// Takes all but the weights, which are [directions, gates * hidden, inputs], from the node's own operands.
Term recurrent_layer(NodeContext& node, RecurrentCell cell, Term weights, Term recurrence);

}  // namespace linnet::onnx
