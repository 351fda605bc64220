// One number with its type, and the instructions of elementwise programs on such numbers.
//
// Carrying the type at run time is slow, but it says each rule once for all sixteen types.
#pragma once

#include <linnet/data_type.h>

#include "geometry/opcode.h"

namespace linnet::reference {

// Float types use `real`. The others use `integer`, which holds the bits of a uint64 or a complex64.
struct Scalar {
  static Scalar of_real(double value) { return {.type = DataType::kFloat64, .real = value}; }
  static Scalar of_integer(int64_t value) { return {.type = DataType::kInt64, .integer = value}; }
  // The ends of a type's range, which for a float type are the infinities.
  static Scalar lowest(DataType type);
  static Scalar highest(DataType type);

  // Rounds, truncates, saturates or wraps, as store_real and store_integer describe.
  Scalar to(DataType target) const;
  double as_real() const;

  DataType type;
  double real = 0;
  int64_t integer = 0;
};

// A function of real numbers, in double precision.
double evaluate_real(const Function& function, double a, double b = 0);

// Any instruction but Cast and Select. The result is a bool, or has the type of the operands.
Scalar evaluate(const Function& function, const Scalar& a, const Scalar& b);

}  // namespace linnet::reference
