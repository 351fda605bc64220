// The list of elementwise instructions. It needs no C++ library, so that CPU kernels can include it.
#pragma once

#include <stdint.h>

namespace linnet {

// X(name, operands). Operators of the graph that map to one instruction have its name. NaN comes out of
// every function of floats as NaN. Integers wrap on overflow, and division of them by zero gives 0.
// clang-format off
#define LINNET_OPCODES(X)                                                                                \
  /* Converts to the instruction's type, as load_real and store_integer describe. */                     \
  X(Cast, 1)                                                                                             \
  X(Abs, 1) X(Neg, 1) X(Sign, 1) X(Square, 1) X(Reciprocal, 1) X(Sqrt, 1) X(Rsqrt, 1)                    \
  X(Exp, 1) X(Log, 1) X(Erf, 1)                                                                          \
  X(Sin, 1) X(Cos, 1) X(Tan, 1) X(Asin, 1) X(Acos, 1) X(Atan, 1)                                         \
  X(Sinh, 1) X(Cosh, 1) X(Asinh, 1) X(Acosh, 1) X(Atanh, 1)                                              \
  X(Floor, 1) X(Ceil, 1) X(Round, 1) /* Ties go to even. */                                              \
  X(Not, 1)         /* Logical on bool and bitwise on integers, as And, Or and Xor are. */               \
  X(Linear, 1)      /* alpha * x + beta */                                                               \
  X(Clamp, 1)       /* min(max(x, alpha), beta) */                                                       \
  X(LeakyRelu, 1)   /* x < 0 ? alpha * x : x */                                                          \
  X(Elu, 1)         /* x < 0 ? alpha * (exp(x) - 1) : x */                                               \
  X(Sigmoid, 1)                                                                                          \
  X(Tanh, 1)        /* alpha * tanh(beta * x) */                                                         \
  X(Softplus, 1)    /* log(1 + exp(x)) */                                                                \
  X(Swish, 1)       /* x * sigmoid(alpha * x) */                                                         \
  X(HardSigmoid, 1) /* clamp(alpha * x + beta, 0, 1) */                                                  \
  X(HardSwish, 1)   /* x * clamp(x / 6 + 1 / 2, 0, 1) */                                                 \
  X(Gelu, 1) X(GeluTanh, 1)                                                                              \
  X(Add, 2) X(Sub, 2) X(Mul, 2)                                                                          \
  X(Div, 2) X(Mod, 2)           /* Integer quotients round to zero; Mod has the dividend's sign. */      \
  X(FloorDiv, 2) X(FloorMod, 2) /* Quotients round down; FloorMod has the divisor's sign. */             \
  X(Pow, 2) X(Min, 2) X(Max, 2) X(Atan2, 2)                                                              \
  X(PRelu, 2)       /* a < 0 ? a * b : a */                                                              \
  X(And, 2) X(Or, 2) X(Xor, 2) X(ShiftLeft, 2) X(ShiftRight, 2)                                          \
  X(Equal, 2) X(NotEqual, 2) X(Less, 2) X(LessEqual, 2) /* These give bool. */                           \
  X(Select, 3)      /* a ? b : c, where a is bool */
// clang-format on

enum class Opcode : uint8_t {
#define LINNET_ENUMERATOR(name, operands) k##name,
  LINNET_OPCODES(LINNET_ENUMERATOR)
#undef LINNET_ENUMERATOR
};

}  // namespace linnet
