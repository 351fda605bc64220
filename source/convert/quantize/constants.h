// Changes to the constants that nodes read. Each adds a new value to the graph, as others may read the old
// one.
#pragma once

#include "convert/quantize/encoding.h"

namespace linnet {

// A float32 constant with one number for each channel, which broadcasts to a tensor with that encoding.
Result<ValueId> add_channel_constant(Graph& graph, std::span<const float> numbers,
                                     int axes_after_channels = 0);

// Adds to each of a layer's biases, unless they are computed.
Status correct_bias(Graph& graph, Node& layer, std::span<const float> corrections);

// Makes a norm, or a layer with int8 weights, give its result times the encoding's gains. Returns false, with
// the node unchanged, if it cannot.
Result<bool> absorb_gains(Graph& graph, Node& node, const Encoding& encoding);

}  // namespace linnet
