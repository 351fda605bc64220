// Rounds a layer's weights to int8 so as to keep its results, rather than each weight.
//
// Inputs vary together, so the error of one weight can be made up for by those that are not yet rounded. What
// error is left has a mean, and that goes into the bias.
#pragma once

#include "convert/quantize/moments.h"

namespace linnet {

struct RoundedFilters {
  // With a scale per filter.
  Value weights;
  // What to add to each filter's bias.
  std::vector<float> corrections;
};

// The filters are for inputs that have these gains, if there are any. Unless the layer is depthwise, no two
// weights that the x86 kernels multiply together sum past 128 in size, so that VPMADDUBSW cannot saturate.
Result<RoundedFilters> round_filters(const Value& weights, int channel_axis, const FilterLayout& layout,
                                     std::span<const float> gains, const Moments& moments);

}  // namespace linnet
