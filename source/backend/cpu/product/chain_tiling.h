// How a chain's work is cut up, from its shapes and the cache sizes. None of it changes the results.
#pragma once

#include "backend/cpu/product/image.h"
#include "backend/cpu/product/method.h"
#include "backend/cpu/product/steps.h"
#include "backend/cpu/step/parts.h"

namespace linnet::cpu {

struct ChainTiling {
  ChainTiling(const Schedule& schedule, const Chain& chain);

  // Channels are divided in panels of the expansion, or else in vectors.
  PanelLayout panels;
  // The distance between the pixels of a strip, and of a ring that is a copy.
  int64_t pixel_stride;
  // An image's tasks: of its output rows, and of the panels.
  Parts bands;
  Parts parts;
  bool parallel = false;
  // Whether a thread may have several bands, and should keep its rings from one to the next.
  bool bands_follow_on = false;
  // The most output rows per strip, and per call of the depthwise kernel.
  int64_t strip_rows;
  int64_t sweep_rows;
  // An expansion writes to a ring. Without one, a ring is a copy of the input, or has no rows.
  int64_t ring_rows = 0;
  int64_t ring_mask = -1;
  bool prefetches_inputs;
  // Whether the depthwise kernel itself reads and writes images that are too large for the caches.
  bool cold;

 private:
  void share(const Machine& machine, const Chain& chain);
  void size_ring(const Machine& machine, const Layer& depthwise, int64_t channels);
};

}  // namespace linnet::cpu
