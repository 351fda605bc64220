// What makes the step of a layer of bytes serve a layer of floats that rounds its whole input.
//
// Before the product, one pass finds the input's range and another rounds it. The weights are packed once,
// for a scale of 1 and a zero point of 0, and the kernel is told the true ones in each run. After the
// product, each block gets the layer's epilogue while it is still in cache.
#pragma once

#include "backend/cpu/kernels/vector/quantized.h"
#include "backend/cpu/product/epilogue.h"
#include "backend/cpu/product/requantization.h"
#include "backend/cpu/step/parts.h"
#include "backend/cpu/step/work_split.h"

namespace linnet::cpu {

class DynamicQuantization {
 public:
  // The layer's input is dense, and the pixels of its other images are evenly spaced.
  DynamicQuantization(const Schedule& schedule, const Layer& layer);

  // The part of that layer that the kernel carries out.
  Layer layer_of_bytes(Layer layer) const;
  // Records the rest in the step of that part.
  void add_to(Step& step) const;

  void round_input(const RunContext& context, ByteImages& images);
  // `pixels` count from the first that has this set of weights.
  void finish(const RunContext& context, int64_t set, Parts::Part pixels, const Panel& panel) const;

 private:
  struct alignas(kAlignment) ThreadRange {
    FloatRange range;
  };

  const QuantizedKernels& kernels_;
  View input_;
  View bytes_;
  Epilogue epilogue_;
  Images output_;
  int64_t set_pixels_;
  std::vector<BufferId> reads_;
  WorkSplit split_;
  std::vector<ThreadRange> ranges_;
};

}  // namespace linnet::cpu
