// Rewrites a float graph so that chosen nodes work on int8 values, with a Cast wherever the two kinds meet.
#pragma once

#include "convert/quantize/selection.h"

namespace linnet {

// Values keep their ids, and int8 ones are added. Returns, for each of the original values, the one that now
// holds its numbers, or kNoValue if none does. `type_of` is asked about the activations of chosen nodes.
Result<std::vector<ValueId>> rewrite_in_integers(Graph& graph, std::span<const QuantizedRole> roles,
                                                 FunctionRef<ValueType(ValueId)> type_of);

}  // namespace linnet
