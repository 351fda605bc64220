// Rewrites a float graph so that chosen nodes work on int8 values.
//
// Wherever the two kinds meet there is a Cast or, for a tensor with gains, a Mul. A float32 value always
// holds the numbers that it held before, so any choice of nodes gives a right graph.
#pragma once

#include "convert/quantize/encoding.h"
#include "convert/quantize/selection.h"

namespace linnet {

// The chosen layers must have their int8 weights already. Values keep their ids, and int8 ones are added. An
// original value may no longer be made, unless it is an output or among `watched`.
Status rewrite_in_integers(Graph& graph, std::span<const QuantizedRole> roles,
                           std::span<const Encoding> encodings, std::span<const ValueId> watched);

}  // namespace linnet
