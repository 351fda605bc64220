// How far a tensor of a quantized model is from that of the float model, over several samples.
#pragma once

#include <linnet/tensor.h>

#include "graph/graph.h"

namespace linnet {

class Comparison {
 public:
  // Takes the tensors of one sample, which hold a value of that type.
  void add(const TensorView& expected, const TensorView& actual, const ValueType& type);

  // The power of the error over that of the signal.
  double noise() const;
  // What other samples are unlikely to exceed. The more these differ, the higher it is: up to five times the
  // noise.
  double cautious_noise() const;
  // As in OutputReport.
  std::optional<double> agreement() const;

 private:
  struct Powers {
    double signal = 0;
    double error = 0;
  };

  Powers total() const;

  std::vector<Powers> samples_;
  int64_t choices_ = 0;
  int64_t agreeing_choices_ = 0;
};

// The signal-to-noise ratio for that share of noise.
double decibels(double noise);

// Whether elements of the type measure something, as opposed to counting or naming it.
bool is_real(const ValueType& type);

}  // namespace linnet
