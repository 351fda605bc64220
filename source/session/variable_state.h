// What one of the model's variables holds in a session.
//
// Most variables are read and written whole, by ReadVariable and WriteVariable. A cache is instead a buffer
// of the plans that use it. All of it is reserved at once, so that it never moves, and takes room as it
// fills.
#pragma once

#include "base/zero_pages.h"
#include "graph/graph.h"
#include "session/storage.h"

namespace linnet {

class VariableState {
 public:
  VariableState(const Variable& variable, SessionMemory& memory)
      : initial_(variable.initial),
        memory_(memory),
        storage_(memory, SessionMemory::Lifetime::kUntilForgotten) {}

  Result<TensorView> read() const;
  Status write(const TensorView& value);

  // The memory of a cache. It starts again as zeros if it had another type or shape.
  Result<std::byte*> reserve(DataType type, const Shape& shape);

  void reset();

 private:
  const Value& initial_;
  SessionMemory& memory_;
  Storage storage_;
  // Whether the storage has been written since the last reset.
  bool written_ = false;
  ZeroPages cache_;
  DataType cache_type_ = DataType::kFloat32;
  Shape cache_shape_;
};

}  // namespace linnet
