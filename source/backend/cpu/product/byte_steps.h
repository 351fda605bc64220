// The steps that carry out layers of bytes. Each add_ function adds its step to the schedule at `time`.
#pragma once

#include "backend/cpu/product/byte_layer.h"
#include "backend/cpu/product/dynamic_quantization.h"
#include "backend/cpu/product/steps.h"

namespace linnet::cpu {

// Any such layer whose output pixels are evenly spaced. With `dynamic`, its input is that one's bytes.
Status add_byte_product_step(Schedule& schedule, int32_t time, const ByteLayer& layer,
                             std::unique_ptr<DynamicQuantization> dynamic = {});

// Faster steps for some layers, with the same bits. Only their requantization carries out other commands.
bool suits_byte_depthwise(const Schedule& schedule, const Layer& layer);
Status add_byte_depthwise_step(Schedule& schedule, int32_t time, const ByteLayer& layer);
bool suits_byte_winograd(const Schedule& schedule, const Layer& layer);
Status add_byte_winograd_step(Schedule& schedule, int32_t time, const ByteLayer& layer);

// A depthwise layer, after the convolution that makes its input or before the pointwise one that reads its
// output, or both. The values between them are never stored whole.
Status add_byte_chain_step(Schedule& schedule, int32_t time, std::span<ByteLayer> layers);

// Records the layer that a step ends with, after all the step's other reads.
void add_last_byte_layer(Step& step, const ByteLayer& layer);

}  // namespace linnet::cpu
