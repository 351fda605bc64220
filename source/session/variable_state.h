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
        storages_{Storage(memory, kLifetime), Storage(memory, kLifetime)} {}

  // The value, until it is next written.
  Result<TensorView> read() const;
  // The storage of the value, which outlasts one write in this run.
  Result<Storage*> show();
  bool lies_in(const Storage* storage) const { return storage == &storages_[present_]; }
  bool is_written_in_this_run() const { return last_written_ == memory_.run(); }
  // `place` is the storage that the value lies in, if that is known.
  Status write(const TensorView& value, const Storage* place);

  // The memory of a cache. It starts again as zeros if it had another type or shape.
  Result<std::byte*> reserve(DataType type, const Shape& shape);

  void reset();

 private:
  static constexpr SessionMemory::Lifetime kLifetime = SessionMemory::Lifetime::kUntilForgotten;

  void forget_earlier_value();

  const Value& initial_;
  SessionMemory& memory_;
  std::array<Storage, 2> storages_;
  size_t present_ = 0;
  // That of the value in the present storage, which has none after a reset. A run that fails may leave the
  // storage with another.
  std::optional<Shape> shape_;
  // Numbers of runs.
  uint64_t last_shown_ = 0;
  uint64_t last_written_ = 0;
  ZeroPages cache_;
  DataType cache_type_ = DataType::kFloat32;
  Shape cache_shape_;
};

}  // namespace linnet
