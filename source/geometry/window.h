// How a kernel slides along one axis. This header needs no C++ library, so that CPU kernels can include it.
#pragma once

#include <stdint.h>

namespace linnet {

// Output o and tap t meet at input o * stride + t * dilation - before.
struct Window {
  // How many inputs there are from the first tap of an output to the last tap of the last of `outputs`.
  [[gnu::always_inline]] int64_t reach(int64_t outputs = 1) const {
    return (outputs - 1) * stride + (size - 1) * dilation + 1;
  }
  // Whether some tap falls outside the inputs.
  bool leaves(int64_t inputs, int64_t outputs) const {
    return before > 0 || reach(outputs) - before > inputs;
  }
  // How many taps of an output fall before that input.
  [[gnu::always_inline]] int64_t taps_before(int64_t output, int64_t input) const {
    const int64_t distance = input + before - output * stride;
    if (distance <= 0) return 0;
    return distance >= reach() ? size : dilation == 1 ? distance : (distance - 1) / dilation + 1;
  }

  bool operator==(const Window&) const = default;

  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;
};

}  // namespace linnet
