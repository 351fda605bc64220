// Gives neighbouring tensors the same int8 type, where that saves a step.
//
// A node that only moves elements must keep its input's type. A Clamp of a tensor that saturates at its
// bounds need not run, and the parts of a Concat that have its type are written straight into their places.
#pragma once

#include "convert/quantize/study.h"

namespace linnet {

// Takes the range that suits each value of a graph alone, and gives the one that it is to have.
std::vector<Range> share_ranges(const Graph& graph, std::span<const QuantizedRole> roles,
                                std::vector<Range> ranges);

}  // namespace linnet
