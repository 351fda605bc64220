// Memory for many blocks that all last as long as each other, such as a model's packed weights.
//
// Most are too small for a huge page of their own, and touching small pages for the first time takes longer
// than packing weights into them. Side by side in large slabs, they share huge pages.
#pragma once

#include "base/memory.h"

namespace linnet {

class Slabs {
 public:
  struct Block {
    // Zeroed, and aligned to kAlignment.
    std::span<std::byte> bytes;
    std::shared_ptr<const void> owner;
  };

  // `expected` estimates all that is still to be taken, with this block. Room that is never taken is never
  // touched, and so costs at most the rest of one huge page.
  Result<Block> take(size_t bytes, size_t expected);

 private:
  std::shared_ptr<const void> slab_;
  std::span<std::byte> room_;
};

}  // namespace linnet
