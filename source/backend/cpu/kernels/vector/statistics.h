// Kernels that summarise lines of floats: reductions, softmax and normalisation.
#pragma once

#include "backend/cpu/kernels/table.h"

namespace linnet::cpu {

// `count` lines of `length` floats. Strides count floats.
//
// A kernel works along lines whose elements are consecutive, or across lines that are themselves
// consecutive, one to a lane. So it is given only the other stride.
struct Lines {
  const float* input;
  float* output;
  int64_t count;
  int64_t length;
  int64_t input_stride;
  int64_t output_stride;
};

struct Normalization {
  // Each may be null. They have consecutive elements or one for a line, and the strides lead from line to
  // line.
  const float* scale;
  const float* shift;
  int64_t scale_stride;
  int64_t shift_stride;
  float epsilon;
  bool centered;
  bool one_for_a_line;
};

struct StatisticsKernels {
  enum Reduction { kSum, kProduct, kMax, kMin, kReductionCount };

  // Each line gives one result, which is divided by `divisor`. The results are `output_stride` apart.
  void (*reduce_along[kReductionCount])(const Lines& lines, float divisor);
  void (*reduce_across[kReductionCount])(const Lines& lines, float divisor);
  // The position of the first element that equals `value` or is NaN. There must be one.
  int64_t (*find)(const float* line, int64_t length, float value);
  void (*softmax_along)(const Lines& lines, float scale, bool logarithm);
  void (*softmax_across)(const Lines& lines, float scale, bool logarithm);
  void (*normalize_along)(const Lines& lines, const Normalization& normalization);
  // Each line gives the sum of its squared distances from its mean.
  void (*spread_across)(const Lines& lines, const float* means);
  // (x - mean) * factor + shift, where `terms` has the means of all lines, their factors, and their shifts.
  void (*normalize_across)(const Lines& lines, const float* terms);
};

}  // namespace linnet::cpu
