// The steps that carry out layers. Each function adds its step to the schedule at `time`.
#pragma once

#include "backend/cpu/dense/layer.h"
#include "backend/cpu/schedule.h"

namespace linnet::cpu {

// Any layer that is neither depthwise nor transposed, by the definition.
Status add_direct_step(Schedule& schedule, int32_t time, const Layer& layer);

// The side of the Winograd tile that is fastest for the layer, or 0 if none beats the definition.
int winograd_tile(const Schedule& schedule, const Layer& layer);
Status add_winograd_step(Schedule& schedule, int32_t time, const Layer& layer, int tile);

// A depthwise layer, with the convolution that makes its input and the pointwise one that reads its output,
// if those are given. The values between them are never stored whole.
struct Chain {
  const Layer* expansion = nullptr;
  const Layer* depthwise = nullptr;
  const Layer* projection = nullptr;
};

// Whether a max pooling layer can stand for the depthwise one, after an expansion.
bool can_chain_pooling(Isa isa, const Layer& layer);
// Whether a chain gains by including its projection.
bool projection_pays(const Schedule& schedule, const Chain& chain);
Status add_chain_step(Schedule& schedule, int32_t time, const Chain& chain);

}  // namespace linnet::cpu
