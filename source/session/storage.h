// Memory for a tensor that outlives a stage: an output, a variable, or a value that crosses a cut.
#pragma once

#include <linnet/tensor.h>

#include "base/memory.h"

namespace linnet {

// It grows when a tensor needs more and never shrinks, so steady runs allocate nothing.
class Storage {
 public:
  explicit Storage(MemoryBudget& budget) : budget_(&budget) {}

  const TensorView& tensor() const { return tensor_; }

  // Uses the caller's memory instead of its own, until that is set to none.
  void borrow(std::span<std::byte> memory) { borrowed_ = memory; }

  // Makes room for a tensor, whose elements are unset, and returns where it starts.
  Result<std::byte*> resize(DataType type, const Shape& shape);
  // Copies a tensor that lies elsewhere.
  Status assign(const TensorView& source);
  // Makes `item` entry `index` along a new first axis, keeping the entries before it.
  Status stack(const TensorView& item, int64_t index);
  // Grows its own memory to that of `other`, losing the tensor if it must.
  Status reserve_like(const Storage& other) { return reserve(other.memory_.size(), 0); }

 private:
  Status reserve(size_t bytes, size_t kept);

  MemoryBudget* budget_;
  Allocation memory_;
  std::span<std::byte> borrowed_;
  TensorView tensor_;
};

}  // namespace linnet
