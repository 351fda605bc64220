// The sum that follows an 8-bit product, carried out on each block of it while that is in cache.
//
// The product is still rounded to its own type first, so fusing the two changes no bit.
#pragma once

#include "backend/cpu/integer/arithmetic.h"
#include "backend/cpu/kernels/integer/operands.h"

namespace linnet::cpu::integer {

class Residual {
 public:
  // The arithmetic that alone reads `product`, the command's output as [pixels, channels], if it can run now
  // and its operands lie in memory as the product does.
  static std::optional<Residual> after(const Lowering& lowering, const View& product);

  // For a step that has recorded its other reads.
  void add_to(Step& step) const;

  // `products` holds `pixels` pixels, and starts at element `first` of the whole product.
  void apply(const RunContext& context, const Sink& products, int64_t pixels, int64_t first) const;

 private:
  Residual(Isa isa, int32_t position, const Arithmetic& arithmetic);

  int32_t position_;
  View operand_;
  View output_;
  ByteArithmetic arithmetic_;
  decltype(QuantizedKernels::add) function_;
};

}  // namespace linnet::cpu::integer
