#include <linnet/shape.h>

#include "base/arithmetic.h"

namespace linnet {

Shape::Shape(std::span<const int64_t> sizes) {
  for (const int64_t size : sizes) push_back(size);
}

void Shape::push_back(int64_t size) {
  if (rank_ == kMaxRank) {
    too_long_ = true;
  } else {
    sizes_[rank_++] = size;
  }
}

bool Shape::valid() const { return element_count() >= 0; }

int64_t Shape::element_count() const {
  int64_t product = 1;
  bool empty = false;
  for (const int64_t size : *this) {
    if (size <= 0) [[unlikely]] {
      if (size < 0) return -1;
      empty = true;
    } else if (__builtin_mul_overflow(product, size, &product)) {
      return -1;
    }
  }
  if (too_long_ || product > kMaxElements) return -1;
  return empty ? 0 : product;
}

bool Shape::operator==(const Shape& other) const {
  if (rank_ != other.rank_ || too_long_ != other.too_long_) return false;
  // A loop, because a call to memcmp would cost more than comparing these few sizes.
  for (int axis = 0; axis < rank_; ++axis) {
    if (sizes_[axis] != other.sizes_[axis]) return false;
  }
  return true;
}

}  // namespace linnet
