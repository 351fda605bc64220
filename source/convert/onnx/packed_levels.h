// Formulas for weights that are packed into bytes and scaled in blocks, where no constant's type can say so.
#pragma once

#include "convert/onnx/node_context.h"

namespace linnet::onnx {

// The node's `bits`. It is refused unless they are 2, 4 or 8.
int64_t packed_bits(NodeContext& node);

// The float32 numbers that bytes hold along their last axis, the first in the lowest bits.
Term unpacked_levels(Term bytes, int64_t bits);

// (levels - zero_points) * scales, where `block_size` neighbours along `axis` share a scale and a zero point.
// The zero points have the shape of the scales, or are a scalar.
Term scaled_in_blocks(Term levels, Term scales, Term zero_points, int64_t axis, int64_t block_size);

// com.microsoft.GatherBlockQuantized, which widens only what it has gathered.
Term gather_block_quantized(NodeContext& node);

}  // namespace linnet::onnx
