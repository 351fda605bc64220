// Squeeze-and-excitation multiplies a tensor by a gate, which a few small layers make from its mean.
//
// Those layers take no time to speak of, and each sample shows them only one number for each channel, which
// is too little to find their ranges. So they compute in float32, while the product stays in integers.
#pragma once

#include "convert/quantize/study.h"

namespace linnet {

// Notes a graph's gated products, and gives their gates' layers a reason. It needs the study's shapes.
void find_gates(Study& study, size_t graph);

// Forgets the products that have since been left in float32, and widens the ranges of the others.
void allow_for_gates(Study& study, size_t graph);

}  // namespace linnet
