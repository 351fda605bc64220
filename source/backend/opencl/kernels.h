// Which commands have a kernel, and the kernel for each.
#pragma once

#include "backend/opencl/kernel_call.h"
#include "backend/weight_cache.h"

namespace linnet::opencl {

struct KernelContext {
  const CommandList& list;
  WeightCache& weights;
  // Whether weights may be stored as float16.
  bool half_weights;
};

// Success, or why no kernel can carry out the command.
Status has_kernel(const Command& command, const CommandList& list);

// Fills in `call` for a command that has a kernel.
Status write_kernel(const Command& command, const KernelContext& context, KernelCall& call);
using KernelWriter = decltype(&write_kernel);

// The parts of write_kernel.
void write_elementwise(const Command& command, KernelCall& call);
Status write_product(const Command& command, const KernelContext& context, KernelCall& call);
void write_pool(const Command& command, KernelCall& call);
void write_resize(const Command& command, KernelCall& call);
void write_gather(const Command& command, KernelCall& call);
void write_reduce(const Command& command, KernelCall& call);
void write_softmax(const Command& command, KernelCall& call);
void write_norm(const Command& command, KernelCall& call);

// The most batch axes that a MatMul may have.
inline constexpr int kMostBatchAxes = 4;

// An expression for an opcode, of the floatv values `a`, `b` and `c`, and `alpha` and `beta`.
const char* expression_for(Opcode opcode);

// Adds <name>_size, _step, _dilation and _before.
void add_window(KernelCall& call, std::string_view name, const Window& window);
// Adds `size`, and `blocks`, in which the last axis counts vectors. Returns how many vectors there are.
int64_t add_blocks(KernelCall& call, const Shape& shape, int lanes);

// Opens a body in which each item has the vector of `count` elements at `position`, after add_blocks.
inline constexpr const char* kOneBlock = R"(
  if (item >= items) return;
  int8 position = unravel(item, blocks);
  position.s7 *= block_width;
  const int count = min(size.s7 - position.s7, block_width);
)";

}  // namespace linnet::opencl
