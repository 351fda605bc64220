// How kernels reach the rest of the backend: as tables of functions, one per file and instruction set.
//
// Each source file under kernels/ is written once and compiled for several instruction sets. Its header
// declares a struct of function pointers and tile sizes, and the file ends by filling it:
//
//   struct PoolKernels { void (*max_row)(const PoolRow&); };        // pool.h
//   LINNET_DECLARE_FLOAT_KERNELS(PoolKernels);
//
//   LINNET_DEFINE_KERNELS(PoolKernels){.max_row = max_row};         // pool.cpp, in namespace linnet::cpu
//
//   kernels<PoolKernels>(isa).max_row(row);                         // in a step
//
// The table must be the only symbol that the file exports. The linker keeps one copy of an inline function
// for the whole program, and if that were the one compiled for AVX2, older processors would crash on it. So
// kernels live in an anonymous namespace, use no C++ library, and call no inline function from outside it.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace linnet::cpu {

// From the oldest to the best. Float kernels are compiled only for those that change the float vector.
#if defined(__x86_64__)
enum class Isa : uint8_t { kBaseline, kAvx2, kAvxVnni, kAvx512, kAvx512Vnni, kAmx };
// The namespace of the table that serves each Isa.
#define LINNET_FLOAT_ISAS(X, Table) \
  X(baseline, Table) X(avx2, Table) X(avx2, Table) X(avx512, Table) X(avx512, Table) X(avx512, Table)
#define LINNET_INTEGER_ISAS(X, Table) \
  X(baseline, Table)                  \
  X(avx2, Table) X(avxvnni, Table) X(avx512, Table) X(avx512vnni, Table) X(avx512vnni, Table)
#else
enum class Isa : uint8_t { kBaseline, kDotProduct, kI8mm };
#define LINNET_FLOAT_ISAS(X, Table) X(baseline, Table) X(baseline, Table) X(baseline, Table)
#define LINNET_INTEGER_ISAS(X, Table) X(baseline, Table) X(dotprod, Table) X(i8mm, Table)
#endif

template <typename Table>
const Table& kernels(Isa isa);

}  // namespace linnet::cpu

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define LINNET_DECLARE_ONE_TABLE(isa, Table) \
  namespace isa {                            \
  extern const Table k##Table;               \
  }
#define LINNET_TABLE_ADDRESS(isa, Table) &isa::k##Table,
#define LINNET_DECLARE_KERNELS(ISAS, Table)                                        \
  ISAS(LINNET_DECLARE_ONE_TABLE, Table)                                            \
  template <>                                                                      \
  inline const Table& kernels<Table>(Isa isa) {                                    \
    static constexpr const Table* kTables[] = {ISAS(LINNET_TABLE_ADDRESS, Table)}; \
    return *kTables[static_cast<int>(isa)];                                        \
  }                                                                                \
  static_assert(true)

// For files in kernels/vector and kernels/dense, and for those in kernels/integer.
#define LINNET_DECLARE_FLOAT_KERNELS(Table) LINNET_DECLARE_KERNELS(LINNET_FLOAT_ISAS, Table)
#define LINNET_DECLARE_INTEGER_KERNELS(Table) LINNET_DECLARE_KERNELS(LINNET_INTEGER_ISAS, Table)

// The build sets LINNET_ISA. A table is a constant, so none of a file's code runs unless it is chosen.
#define LINNET_DEFINE_KERNELS(Table) constinit const Table LINNET_ISA::k##Table
// NOLINTEND(bugprone-macro-parentheses)
