// How a chain's work is cut up, from its shapes and the cache sizes. None of it changes the results.
#pragma once

#include "backend/cpu/dense/panels.h"
#include "backend/cpu/dense/steps.h"

namespace linnet::cpu {

struct ChainTiling {
  ChainTiling(const Schedule& schedule, const Chain& chain);

  // Channels are divided in panels of the expansion, or else in vectors.
  PanelLayout panels;
  // Tasks per image.
  int64_t bands = 1;
  int64_t parts = 1;
  bool parallel = false;
  // Output rows per strip, and per call of the depthwise kernel.
  int64_t strip_rows;
  int64_t step_rows;
  int64_t ring_rows = 0;
  int64_t ring_mask = -1;
  bool prefetches_inputs;

 private:
  void share(int threads, const Chain& chain);
  void size_ring(const Layer& depthwise);
};

}  // namespace linnet::cpu
