// Brings memory into cache ahead of the code that needs it.
//
// A run pushes the graph and the older plans out of every cache. Planning would then wait for each of their
// parts in turn, whereas a loop that only reads them has many on their way at once.
#pragma once

#include <vector>

#include "base/memory.h"

namespace linnet {

// These are loads, because processors drop prefetches that come this fast.
template <typename T>
void warm(const T& object) {
  const auto* bytes = reinterpret_cast<const volatile unsigned char*>(&object);
  for (size_t offset = 0; offset < sizeof(T); offset += kAlignment) static_cast<void>(bytes[offset]);
  static_cast<void>(bytes[sizeof(T) - 1]);
}

// Where the list's memory starts and ends, which is also what freeing it reads.
template <typename T>
void warm_ends(const std::vector<T>& list) {
  if (list.empty()) return;
  warm(*reinterpret_cast<const unsigned char*>(list.data()));
  warm(reinterpret_cast<const unsigned char*>(list.data() + list.size())[-1]);
}

}  // namespace linnet
