// Runs, while planning, the commands whose inputs are all constant.
#pragma once

#include "backend/weight_cache.h"

namespace linnet {

// Where one node's commands and buffers start in a list.
struct ListPosition {
  static ListPosition end_of(const CommandList& list) {
    return {list.commands().size(), list.buffers().size()};
  }

  size_t command;
  size_t buffer;
};

// Folds what it can of the commands from `start` on, which write only buffers from `start` on: they leave
// the list and their results become constants. A large result of small inputs is cheaper to compute in
// each run than to keep, so it is folded only if `required`. Large results are shared through `cache`.
Status fold_constants(CommandList& list, ListPosition start, bool required, WeightCache& cache);

}  // namespace linnet
