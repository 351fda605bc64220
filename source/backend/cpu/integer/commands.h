// The integer family's commands: which of them it takes, and how each becomes steps.
#pragma once

#include "backend/cpu/vector/commands.h"

namespace linnet::cpu::integer {

// MatMul, Conv and DepthwiseConv on 8-bit inputs and weights.
bool product_accepts(const Command& command, const CommandList& list);
Status lower_product(const Lowering& lowering);
// Whether lower_depthwise, which is much faster, can take such a product.
bool depthwise_accepts(const Command& command, const CommandList& list);
Status lower_depthwise(const Lowering& lowering);
// Likewise for lower_winograd.
bool winograd_pays(const Lowering& lowering);
Status lower_winograd(const Lowering& lowering);

// MatMul of a few rows of floats with float16, 8-bit or 4-bit weights.
bool compressed_accepts(const Command& command, const CommandList& list);
Status lower_compressed(const Lowering& lowering);

// Elementwise: any program from one 8-bit tensor to another, as a table.
bool table_accepts(const Command& command, const CommandList& list);
Status compile_table(Schedule& schedule, int32_t position);

// Elementwise: the sum, difference or product of two 8-bit tensors.
bool arithmetic_accepts(const Command& command);
void lower_arithmetic(const Lowering& lowering);

// Pool, a Reduce that is a mean, and Resize, from 8 bits to 8 bits.
bool pool_accepts(const Command& command);
Status lower_pool(const Lowering& lowering);
bool resize_accepts(const Command& command);
void lower_resize(const Lowering& lowering);

bool softmax_accepts(const Command& command);
void lower_softmax(const Lowering& lowering);

}  // namespace linnet::cpu::integer
