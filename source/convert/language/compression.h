// Stores a decoder's float matrices in fewer bits, in the block types that its fastest kernels read.
#pragma once

#include <linnet/convert.h>

#include "graph/graph.h"

namespace linnet::language {

enum class MatrixRole {
  kLayer,
  // It has a row for each token. Its errors reach the logits directly, so it keeps at least 8 bits.
  kTable,
};

// The matrix itself if it is quantized already, or if the format cannot hold its rows or its numbers.
Result<Value> compressed(Value matrix, WeightFormat format, MatrixRole role);

}  // namespace linnet::language
