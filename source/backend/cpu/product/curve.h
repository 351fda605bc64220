// Activations of 8-bit layers in 16-bit integers, which fill a register twice as well as floats and need no
// division. The results are within a step of the exact ones, and the same on every instruction set.
//
// Swish, GELU and hard swish are max(x, 0) - |x| tail(|x|), where the tail falls from 1/2 to nearly 0 within
// a short reach. Sixteen straight segments stand for it, which one shuffle can look up. A leaky ReLU needs
// none. Each channel counts x in units of its own: the finest that still span the output's range.
#pragma once

#include <optional>

#include "backend/cpu/kernels/integer/operands.h"
#include "geometry/opcode.h"
#include "geometry/view.h"

namespace linnet::cpu {

class Curve {
 public:
  // Nothing if it would be too coarse for some channel. One level of `output` stands for a step of the
  // activation's result, which is from `least_step` to `largest_step`.
  static std::optional<Curve> of(const Function& activation, ElementType output, double least_step,
                                 double largest_step);

  // For a channel with that step.
  struct Terms {
    double unit;
    int32_t gain;
    int32_t reach;
  };
  Terms terms(double step) const;

  const CurveTable& table() const { return table_; }

 private:
  CurveTable table_{};
  // Its length, or 0 for a leaky ReLU.
  double segment_ = 0;
  // How many steps from 0 the units must span.
  double steps_ = 0;
};

}  // namespace linnet::cpu
