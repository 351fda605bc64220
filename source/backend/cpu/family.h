// The three families of kernels, as the CPU backend's compiler sees them.
//
// A command belongs to the first of integer, dense and vector that accepts it. `compile` is called for each
// such command that no step has taken by then, and must add steps that carry it out.
#pragma once

#include "backend/cpu/schedule.h"

namespace linnet::cpu {

// Commands on quantized activations, and products with compressed weights.
bool integer_accepts(const Command& command, const CommandList& list);
Status compile_integer(Schedule& schedule, int32_t position);

// MatMul, Conv and DepthwiseConv on floats.
bool dense_accepts(const Command& command, const CommandList& list);
Status compile_dense(Schedule& schedule, int32_t position);

// Everything else. These are compiled from the last to the first, so that chains fuse from their ends.
bool vector_accepts(const Command& command, const CommandList& list);
Status compile_vector(Schedule& schedule, int32_t position);

}  // namespace linnet::cpu
