// The one list of the CPU backend's kernels. Dispatch, the tests and the benchmarks all read it, and a kernel
// that is not in it is not linked.
#pragma once

#include <linnet/data_type.h>

#include <span>

#include "backend/cpu/kernels/table.h"
#include "backend/cpu/machine.h"

// The kernels of kernels/product.h. A layer takes the first that suits it. A row names a kernel, the
// builds of its folder, which are below, and the parts without which a trimmed build cannot reach it, if any.
#define LINNET_PRODUCT_KERNEL_LIST(ROW)                                      \
  ROW(kSmeFloatGemm, SME, 0)                                                 \
  ROW(kSmeHalfGemm, SME, trim::kHalfPrecision)                               \
  ROW(kFewRowGemm, AVX, 0)                                                   \
  ROW(kRealGemv, REAL, 0)                                                    \
  ROW(kRealGemm, REAL, 0)                                                    \
  ROW(kFloatByFewFilters, FLOAT, trim::kFewFilters)                          \
  ROW(kFloatByHalf, FLOAT, trim::kHalfWeights)                               \
  ROW(kFloatByBFloat, FLOAT, trim::kHalfWeights)                             \
  ROW(kFloatByByte, FLOAT, trim::kQuantized)                                 \
  ROW(kFloatByNibble, FLOAT, trim::kQuantized)                               \
  ROW(kAmxGemm, AMX, trim::kBytes)                                           \
  ROW(kRoundedByByte, INTEGER, trim::kRoundedInputs)                         \
  ROW(kRoundedByNibble, INTEGER, trim::kRoundedInputs)                       \
  ROW(kRoundedByFiveBits, INTEGER, trim::kRoundedInputs | trim::kBlockTypes) \
  ROW(kRoundedBySixBits, INTEGER, trim::kRoundedInputs | trim::kBlockTypes)  \
  ROW(kSmeByteGemm, SME, trim::kBytes)                                       \
  ROW(kByteGemm, I8MM, trim::kBytes)                                         \
  ROW(kByteGemm, INTEGER, trim::kBytes)

// The tables of all other kernels.
#define LINNET_KERNEL_LIST(ROW)      \
  ROW(ArithmeticKernels, REAL)       \
  ROW(AttentionKernels, FLOAT)       \
  ROW(DepthwiseKernels, REAL)        \
  ROW(ElementwiseKernels, FLOAT)     \
  ROW(FewQueryKernels, FLOAT)        \
  ROW(FrameKernels, FLOAT)           \
  ROW(ImageKernels, REAL)            \
  ROW(IntegerKernels, FLOAT)         \
  ROW(MoveKernels, FLOAT)            \
  ROW(PackingKernels, FLOAT)         \
  ROW(PixelKernels, REAL)            \
  ROW(QuantizedKernels, FLOAT)       \
  ROW(RecurrentKernels, FLOAT)       \
  ROW(SamplingKernels, FLOAT)        \
  ROW(SparseKernels, FLOAT)          \
  ROW(StatisticsKernels, FLOAT)      \
  ROW(StripKernels, FLOAT)           \
  ROW(SweepKernels, REAL)            \
  ROW(WinogradFilterKernels, FLOAT)  \
  ROW(WinogradKernels, REAL)         \
  ROW(ByteDepthwiseKernels, INTEGER) \
  ROW(ByteWinogradKernels, INTEGER)

// Each build and the features that it needs, the best first. cmake/kernels.cmake has their compiler flags.
// clang-format off
#if defined(LINNET_BUILDS_SME)
#define LINNET_SME_BUILDS(X, ...) X(sme2, kDotProduct | kI8mm | kSme2, __VA_ARGS__)
#else
#define LINNET_SME_BUILDS(X, ...)
#endif
#if defined(__x86_64__)
#define LINNET_AVX_BUILDS(X, ...) X(avx512, kAvx512, __VA_ARGS__) X(avx2, kAvx2, __VA_ARGS__)
#define LINNET_FLOAT_BUILDS(X, ...) LINNET_AVX_BUILDS(X, __VA_ARGS__) X(baseline, 0, __VA_ARGS__)
#define LINNET_INTEGER_BUILDS(X, ...)                                                     \
  X(avx512vnni, kAvx512 | kAvx512Vnni, __VA_ARGS__) X(avx512, kAvx512, __VA_ARGS__)       \
  X(avxvnni, kAvx2 | kAvxVnni, __VA_ARGS__) X(avx2, kAvx2, __VA_ARGS__) X(baseline, 0, __VA_ARGS__)
#define LINNET_I8MM_BUILDS(X, ...)
#define LINNET_BUILDS_BYTE_WINOGRAD 1
#define LINNET_AMX_BUILDS(X, ...) X(amx, kAvx512 | kAvx512Vnni | kAmx, __VA_ARGS__)
#define LINNET_HALF_BUILDS(X, ...)
#elif defined(__aarch64__)
#define LINNET_FLOAT_BUILDS(X, ...) X(baseline, 0, __VA_ARGS__)
#define LINNET_INTEGER_BUILDS(X, ...) X(dotprod, kDotProduct, __VA_ARGS__) X(baseline, 0, __VA_ARGS__)
#define LINNET_I8MM_BUILDS(X, ...) X(i8mm, kDotProduct | kI8mm, __VA_ARGS__)
#define LINNET_AVX_BUILDS(X, ...)
#define LINNET_AMX_BUILDS(X, ...)
#define LINNET_HALF_BUILDS(X, ...) X(fp16, kHalfArithmetic, __VA_ARGS__)
#else
#define LINNET_FLOAT_BUILDS(X, ...) X(baseline, 0, __VA_ARGS__)
#if defined(__ARM_NEON)
#define LINNET_INTEGER_BUILDS(X, ...) X(vfpv4, kVfpv4, __VA_ARGS__) X(baseline, 0, __VA_ARGS__)
#else
#define LINNET_INTEGER_BUILDS(X, ...) X(baseline, 0, __VA_ARGS__)
#endif
#define LINNET_I8MM_BUILDS(X, ...)
#define LINNET_AVX_BUILDS(X, ...)
#define LINNET_AMX_BUILDS(X, ...)
#define LINNET_HALF_BUILDS(X, ...)
#endif
#define LINNET_REAL_BUILDS(X, ...) LINNET_FLOAT_BUILDS(X, __VA_ARGS__) LINNET_HALF_BUILDS(X, __VA_ARGS__)
// clang-format on

namespace linnet::cpu {

// One build of a table.
template <typename Table>
struct Listed {
  const Table* table;
  Features needs;
};

template <typename Table>
std::span<const Listed<Table>> listed();

// The best build that the machine runs.
template <typename Table>
const Table& kernels(const Machine& machine) {
  const Listed<Table>* build = listed<Table>().data();
  while (!machine.has(build->needs)) ++build;
  return *build->table;
}

// Of a table whose builds are REAL, the one for tensors of that type. Only a machine with kHalfArithmetic may
// ask for float16.
template <typename Table>
const Table& kernels(const Machine& machine, DataType reals) {
  return reals == DataType::kFloat16 ? *listed<Table>().back().table : kernels<Table>(machine);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define LINNET_DECLARE_LISTED(Table, BUILDS) \
  struct Table;                              \
  template <>                                \
  std::span<const Listed<Table>> listed<Table>();
// NOLINTEND(bugprone-macro-parentheses)

LINNET_KERNEL_LIST(LINNET_DECLARE_LISTED)
LINNET_DECLARE_LISTED(ProductKernel, ALL)

}  // namespace linnet::cpu
