// Arithmetic on shapes and lists of axes.
#pragma once

#include "geometry/view.h"

namespace linnet {

// NumPy's rule.
Result<Shape> broadcast_shapes(const Shape& a, const Shape& b);
bool broadcasts_to(const Shape& from, const Shape& to);

// The sizes of axes [first, last).
Shape subshape(const Shape& shape, int first, int last);
Shape joined(Shape outer, const Shape& inner);
Shape with_size(Shape shape, int axis, int64_t size);

// 0, 1, ..., rank - 1.
Axes all_axes(int rank);
Axes inverse_permutation(const Axes& order);

// An axis in [-rank, rank) as one in [0, rank).
Result<int> resolve_axis(int64_t axis, int rank);

}  // namespace linnet
