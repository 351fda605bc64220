// The threads of one session.
//
// A run makes hundreds of short parallel loops, so waking a thread for each would cost more than the
// work. Workers spin briefly for the next loop, then yield (in case they share a core with the caller),
// then sleep. The caller never waits for a worker that has not started: it takes that worker's tasks.
#pragma once

#include <linnet/result.h>

#include <cstdint>
#include <memory>

#include "base/function_ref.h"

namespace linnet {

class ThreadPool {
 public:
  static constexpr int kMaxThreads = 256;

  // `threads` counts the caller, so 1 starts none.
  static Result<std::unique_ptr<ThreadPool>> create(int threads);
  ~ThreadPool();

  int threads() const { return threads_; }

  // Calls `task(index, thread)` for each index in [0, count) and returns when all are done. `thread` is
  // in [0, threads()), with 0 for the caller. Each thread starts on its own contiguous share, which keeps
  // its data in its own cache from loop to loop, and then takes from those that are behind. Calls do
  // not nest.
  void parallel_for(int64_t count, FunctionRef<void(int64_t index, int thread)> task);

 private:
  struct Shared;
  explicit ThreadPool(int threads);

  int threads_;
  std::unique_ptr<Shared> shared_;
};

}  // namespace linnet
