// Finds the commands next to a layer of bytes that its step can carry out as well. Like layer_fusion.h, it
// takes none of them.
#pragma once

#include "backend/cpu/product/byte_layer.h"

namespace linnet::cpu {

// Whether a product can write the image as rows of a matrix.
bool has_even_pixels(const View& image);

// The layer with nothing fused.
ByteLayer byte_layer_alone(const Schedule& schedule, const Layer& layer);
// With the conversion of its floats to bytes, which may multiply each channel by a constant first.
ByteLayer byte_layer_with_conversion(const Schedule& schedule, Layer layer);

// The next two are only for ByteProduct. This one adds the arithmetic that alone reads the results. Bytes are
// still rounded to their own type first, so it changes no bit.
void fuse_byte_followers(const Schedule& schedule, ByteLayer& layer);
// The conversion that makes a pointwise layer's input from floats.
void fuse_input_conversion(const Schedule& schedule, ByteLayer& layer);

}  // namespace linnet::cpu
