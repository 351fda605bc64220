// Where a session's results go.
//
// Runs alternate between two sets of storage, so one run's results stay valid through the next and can be
// its inputs without a copy. A buffer that the caller has bound is written in place, unless it is also an
// input of the run; then the result is copied there at the end.
#pragma once

#include <array>
#include <vector>

#include "session/storage.h"

namespace linnet {

class OutputBuffers {
 public:
  OutputBuffers(size_t count, MemoryBudget& budget);

  void bind(size_t output, std::span<std::byte> buffer) { bound_[output] = buffer; }

  // The storage that a run with these inputs is to fill.
  std::span<Storage* const> begin_run(std::span<const TensorView> inputs);
  // Returns the results of a run that has succeeded, and gives up those of the one before.
  Result<std::span<const TensorView>> end_run();
  // After planning, makes room for the second run too, if no results are in use.
  Status reserve_ahead();

 private:
  struct Set {
    std::vector<Storage> storages;
    std::vector<Storage*> pointers;
    std::vector<TensorView> tensors;
  };

  Status reserve_other_set();

  std::array<Set, 2> sets_;
  // The set that the next run fills.
  size_t next_ = 0;
  bool has_results_ = false;
  std::vector<std::span<std::byte>> bound_;
};

}  // namespace linnet
