// How far one tensor is from another, and whether that is too far.
#pragma once

#include <linnet/tensor.h>

#include <string>

namespace linnet::cli {

struct Difference {
  bool acceptable() const { return mismatch.empty() && error <= allowed; }
  // Whether the worst element is infinite or NaN where it should be a number.
  bool overflows() const;
  // The error as a share of what is allowed.
  double severity() const;
  std::string describe() const;

  // What keeps the tensors from being compared, if anything does.
  std::string mismatch;
  // The largest difference, in real numbers, and where it is.
  double error = 0;
  int64_t index = 0;
  double got = 0;
  double wanted = 0;
  double allowed = 0;
};

// Allows `tolerance` times the largest finite magnitude in `wanted`, but at least one step of a quantized
// type or two of a 16-bit float. Plain integers must be equal, and so must infinities and NaN.
//
// `quantization` is that of `got`. It also holds for `wanted`, unless that is given as floats.
Difference compare(const TensorView& got, const TensorView& wanted, const Quantization& quantization,
                   double tolerance);

}  // namespace linnet::cli
