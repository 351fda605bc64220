// The steps that carry out layers. Each add_ function adds its step to the schedule at `time`.
#pragma once

#include "backend/cpu/product/dynamic_quantization.h"
#include "backend/cpu/product/requantization.h"
#include "backend/cpu/tensor/byte_arithmetic.h"

namespace linnet::cpu {

// Any layer of floats that is neither depthwise nor transposed, by the definition.
Status add_direct_step(Schedule& schedule, int32_t time, const Layer& layer);

// The side of the Winograd tile that is fastest for such a layer, or 0 if none beats the definition.
int winograd_tile(const Schedule& schedule, const Layer& layer);
Status add_winograd_step(Schedule& schedule, int32_t time, const Layer& layer, int tile);

// A depthwise layer of floats, with the convolution that makes its input and the pointwise one that reads its
// output, if those are given. The values between them are never stored whole.
struct Chain {
  const Layer* expansion = nullptr;
  const Layer* depthwise = nullptr;
  const Layer* projection = nullptr;
};

// Whether a max pooling layer can stand for the depthwise one, after an expansion.
bool can_chain_pooling(const Machine& machine, const Layer& layer);
// Whether a chain gains by including its projection.
bool projection_pays(const Schedule& schedule, const Chain& chain);
Status add_chain_step(Schedule& schedule, int32_t time, const Chain& chain);

// Any layer of bytes whose output pixels are evenly spaced. If there is a `residual`, the layer's results are
// its first input, the late addend is its second, and the output is its own. With `dynamic`, the layer is its
// layer of bytes.
Status add_byte_product_step(Schedule& schedule, int32_t time, const Layer& layer,
                             const Requantization& requantization, const std::optional<Arithmetic>& residual,
                             std::unique_ptr<DynamicQuantization> dynamic = {});

// Faster steps for some layers of bytes, with the same bits.
bool suits_byte_depthwise(const Schedule& schedule, const Layer& layer);
Status add_byte_depthwise_step(Schedule& schedule, int32_t time, const Layer& layer);
bool suits_byte_winograd(const Schedule& schedule, const Layer& layer);
Status add_byte_winograd_step(Schedule& schedule, int32_t time, const Layer& layer);

// Records in a step the layer's commands and the images that it reads, but for the input and for `reusable`.
void add_layer(Step& step, const Layer& layer, View Layer::* reusable = nullptr);
// Records that `step`, whose other reads are all recorded, ends with the layer. The step must read each
// element of `operand` before it writes that of the output, which may then take its memory and need not be
// fetched.
void add_result(Step& step, const Layer& layer, const View& operand);

// Whether a layer can be made of the command's weights and output as they lie.
bool has_direct_weights(const Command& command);
bool has_direct_output(const Command& command);

}  // namespace linnet::cpu
