// A step: prepared work that a run only has to call.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/data_types.h"
#include "base/thread_pool.h"
#include "geometry/view.h"

namespace linnet {

// What a step needs of the run that it is part of.
struct RunContext {
  // The first element of a view whose elements are T.
  template <typename T>
  T* data(const View& view) const {
    return reinterpret_cast<T*>(buffers[view.buffer]) + view.offset;
  }

  // Where each buffer starts. Addresses may change from run to run, so steps do not keep them.
  std::byte* const* buffers;
  // At least Step::scratch_bytes, aligned to kAlignment, holding whatever the last step left.
  std::byte* scratch;
  ThreadPool& pool;
};

class Step {
 public:
  virtual ~Step() = default;

  // Allocates nothing and takes no lock, unless it fails.
  virtual Status run(const RunContext& context) = 0;

  // For people: the method, such as "winograd 4x4".
  std::string kernel;
  // The commands that it carries out, as positions in the CommandList.
  std::vector<int32_t> commands;
  // Whether it only brings one of their operands into the form that another step needs, or back.
  bool auxiliary = false;
  // Steps that share a command share its arithmetic in these proportions.
  float portion = 1;
  // The buffers whose memory it touches; only these get any. A value that never leaves a fused step is
  // in neither list, nor are weights that the step has packed.
  std::vector<BufferId> reads;
  std::vector<BufferId> writes;
  // One of `reads` whose memory the first of `writes` may take over, if no later step uses it: the step reads
  // each of its elements before it writes to the same place.
  BufferId reusable = kNoBuffer;
  // For all threads together. It is checked against size_t when the arena is laid out.
  uint64_t scratch_bytes = 0;
};

using Steps = std::vector<std::unique_ptr<Step>>;

}  // namespace linnet
