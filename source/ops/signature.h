// Checks nodes against their operators' signatures.
#pragma once

#include "ops/op.h"

namespace linnet {

// Checks the number and types of a node's operands, and its attributes. Its ids must be in range.
Status check_node(const OpDef& op, const Graph& graph, const Node& node);

// The type that output `index` has unless a model says otherwise: the one that the signature names, int64
// for an index, or that of the first input that it must agree with (float32 if that has many scales).
ValueType default_output_type(const OpDef& op, const Graph& graph, std::span<const ValueId> inputs,
                              int index);

enum class InputUse : uint8_t {
  kData,      // Read by commands.
  kElements,  // Read while planning.
  kShape,     // Only its shape is read.
};

InputUse input_use(const OpDef& op, int index);

}  // namespace linnet
