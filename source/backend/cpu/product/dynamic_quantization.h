// What makes the step of a layer of bytes serve a layer of floats that rounds its whole input.
//
// Before the product, one pass finds the input's range and another rounds it. The weights are packed once,
// for a scale of 1 and a zero point of 0, and the kernel is told the true ones in each run.
#pragma once

#include "backend/cpu/kernels/vector/quantized.h"
#include "backend/cpu/product/requantization.h"
#include "backend/cpu/step/work_split.h"

namespace linnet::cpu {

class DynamicQuantization {
 public:
  // The layer's input is dense.
  DynamicQuantization(const Schedule& schedule, const Layer& layer);

  // What the product reads in its place.
  const View& bytes() const { return bytes_; }
  // Records the rounding in the product's step.
  void add_to(Step& step) const;

  void round_input(const RunContext& context, ByteImages& images);

 private:
  struct alignas(kAlignment) ThreadRange {
    FloatRange range;
  };

  const QuantizedKernels& kernels_;
  View input_;
  View bytes_;
  WorkSplit split_;
  std::vector<ThreadRange> ranges_;
};

}  // namespace linnet::cpu
