// Memory that reads as zeros, and whose pages take no room until they are written.
#pragma once

#include <utility>

#include "base/memory.h"

namespace linnet {

class ZeroPages {
 public:
  // All of it counts against `budget`, which must outlive it.
  static Result<ZeroPages> create(size_t bytes, MemoryBudget& budget);

  ZeroPages() = default;
  ZeroPages(ZeroPages&& other) noexcept { swap(other); }
  ZeroPages& operator=(ZeroPages other) noexcept {
    swap(other);
    return *this;
  }
  ~ZeroPages();

  std::byte* data() const { return bytes_.data(); }

 private:
  void swap(ZeroPages& other) noexcept {
    std::swap(bytes_, other.bytes_);
    std::swap(budget_, other.budget_);
  }

  std::span<std::byte> bytes_;
  MemoryBudget* budget_ = nullptr;
};

}  // namespace linnet
