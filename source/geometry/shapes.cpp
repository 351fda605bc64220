#include "geometry/shapes.h"

namespace linnet {

Result<Shape> broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.rank() >= b.rank() ? a : b;
  const Shape& shorter = a.rank() >= b.rank() ? b : a;
  for (int axis = 0; axis < shorter.rank(); ++axis) {
    int64_t& size = result[axis + result.rank() - shorter.rank()];
    if (size == 1) size = shorter[axis];
    if (shorter[axis] != size && shorter[axis] != 1) {
      return fail(ErrorCode::kShape, "shapes {} and {} do not broadcast", a, b);
    }
  }
  return result;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  const int added = to.rank() - from.rank();
  if (added < 0) return false;
  for (int axis = 0; axis < from.rank(); ++axis) {
    if (from[axis] != 1 && from[axis] != to[axis + added]) return false;
  }
  return true;
}

Shape subshape(const Shape& shape, int first, int last) {
  Shape result;
  for (int axis = first; axis < last; ++axis) result.push_back(shape[axis]);
  return result;
}

Shape joined(Shape outer, const Shape& inner) {
  for (const int64_t size : inner) outer.push_back(size);
  return outer;
}

Shape with_size(Shape shape, int axis, int64_t size) {
  shape[axis] = size;
  return shape;
}

Axes all_axes(int rank) {
  Axes axes;
  for (int axis = 0; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

Axes inverse_permutation(const Axes& order) {
  Axes inverse = order;
  for (int axis = 0; axis < order.rank(); ++axis) inverse[static_cast<int>(order[axis])] = axis;
  return inverse;
}

Result<int> resolve_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    return fail(ErrorCode::kShape, "axis {} is out of range for a tensor of rank {}", axis, rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

}  // namespace linnet
