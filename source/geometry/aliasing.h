// Reasoning about views that share memory.
#pragma once

#include "geometry/view.h"

namespace linnet {

// False only if the views certainly have no element in common. It sees that for different boxes of one
// tensor, such as the parts of a concatenation.
bool may_overlap(const View& a, const View& b);

// Moves a whole buffer into part of another, and rewrites views to follow it.
class Relocation {
 public:
  // `from` covers its buffer once, with positive strides. `to` has the same shape and element size.
  Relocation(const View& from, const View& to);

  // The view of the same elements in their new place, if strides can say so.
  std::optional<View> apply(const View& view) const;

 private:
  // `from` and `to` with as few axes as they can share.
  std::array<View, 2> views_;
};

}  // namespace linnet
