// Expands TFLite's sparse tensors.
//
// Such a tensor is a tree with one level per axis, and one more per axis that is cut into blocks. A level
// holds either every position or a list of them, and the leaves are the stored elements, in order.
#pragma once

#include "base/status.h"
#include "graph/graph.h"

namespace linnet::tflite {

struct SparseLevel {
  bool compressed = false;
  int64_t size = 0;
  // If compressed, node n has the positions from indices[segments[n]] up to indices[segments[n + 1]].
  std::vector<int64_t> segments{};
  std::vector<int64_t> indices{};
};

struct SparseLayout {
  // The axis of each level. Those inside a block are numbered after the tensor's own.
  std::vector<int64_t> order{};
  // The tensor's axis for each axis of a block.
  std::vector<int64_t> blocked_axes{};
  std::vector<SparseLevel> levels{};
};

// The dense elements of a tensor with the type and shape of `value`. The layout is not trusted.
Result<SharedBytes> densify(SparseLayout layout, const Value& value, std::span<const std::byte> stored);

}  // namespace linnet::tflite
