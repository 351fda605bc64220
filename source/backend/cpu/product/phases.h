// A transposed convolution is one ordinary convolution for each phase of its stride, on views of its weights
// and its output.
#pragma once

#include "backend/layer.h"

namespace linnet::cpu {

Result<std::vector<Layer>> phases_of(CommandList& list, const Layer& layer);

}  // namespace linnet::cpu
