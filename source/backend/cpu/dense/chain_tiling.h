// How a chain's work is cut up, from its shapes and the cache sizes. None of it changes the results.
#pragma once

#include "backend/cpu/dense/panels.h"
#include "backend/cpu/dense/steps.h"

namespace linnet::cpu {

struct ChainTiling {
  ChainTiling(const Schedule& schedule, const Chain& chain);

  // The first output row of a band, or the height after the last.
  int64_t band_start(int64_t band) const { return height_ / grain_ * band / bands * grain_; }

  // Channels are divided in panels of the expansion, or else in vectors.
  PanelLayout panels;
  // Tasks per image.
  int64_t bands = 1;
  int64_t parts = 1;
  bool parallel = false;
  // Whether a thread may have several bands, and should keep its rings from one to the next.
  bool bands_follow_on = false;
  // The most output rows per band, per strip, and per call of the depthwise kernel.
  int64_t band_rows;
  int64_t strip_rows;
  int64_t step_rows;
  int64_t ring_rows = 0;
  int64_t ring_mask = -1;
  bool prefetches_inputs;

 private:
  void share(int threads, const Chain& chain);
  void size_ring(const Layer& depthwise);

  int64_t height_;
  // Bands start at multiples of this, which divides the height.
  int64_t grain_ = 1;
};

}  // namespace linnet::cpu
