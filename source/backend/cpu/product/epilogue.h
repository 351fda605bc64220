// What happens to a layer's sums on their way to its output.
//
// The kernels add the bias and the addend, and clamp, while the sums are in registers. Nearly anything else
// costs far more code than time, so it is a second pass over the few kilobytes that a kernel has just
// written.
#pragma once

#include <limits>

#include "backend/cpu/kernels/dense/pixels.h"
#include "backend/cpu/product/image.h"

namespace linnet::cpu {

struct Limits {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  // In their place.
  bool hard_swish = false;
};

class Epilogue {
 public:
  Epilogue(const Machine& machine, const Layer& layer, bool kernel_has_hard_swish = false);
  // For a kernel that only adds the bias, so that all else is in the second pass.
  static Epilogue after_bias(const Machine& machine, const Layer& layer);

  // The kernels' part.
  const Images& addend() const { return addend_; }
  const Limits& limits() const { return limits_; }

  // The second pass, over some channels of a region whose first one is at `output`.
  void finish(const RunContext& context, const Region& region, int64_t first_channel, int64_t channels,
              const Raster& output) const {
    if (has_second_pass_) second_pass(context, region, first_channel, channels, output);
  }

  // Whether a panel's unused lanes can be treated as channels, where the output has room for them.
  bool allows_extra_channels() const { return allows_extra_channels_; }

 private:
  void second_pass(const RunContext& context, const Region& region, int64_t first_channel, int64_t channels,
                   const Raster& output) const;

  const PixelKernels& kernels_;
  Limits limits_;
  Activation activation_;
  bool has_second_pass_;
  bool leaves_addend_to_kernel_ = true;
  bool allows_extra_channels_ = true;
  Images addend_;
  Images slopes_;
  Images late_addend_;
};

}  // namespace linnet::cpu
