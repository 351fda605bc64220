// Keeps a node of an unknown domain as a Custom node, for the application to supply.
#pragma once

namespace linnet::onnx {

class NodeContext;

// The node is named "domain.OpType", and its options are its attributes as a FlexBuffer map. An output
// has the type that the graph declares for it, or else that of the first input.
void translate_custom(NodeContext& node);

}  // namespace linnet::onnx
