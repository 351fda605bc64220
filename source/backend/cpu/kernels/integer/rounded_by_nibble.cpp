// Rounded inputs times 4-bit weights. The low halves of an octet's bytes are one quad, and the high the
// other.
#include "backend/cpu/kernels/integer/rounded.h"

namespace linnet::cpu {
namespace {

struct NibbleQuads : NibbleOctets {
  LINNET_INLINE static Bytes quad(const uint8_t* bunch, int index) {
    return shifted_bits(bunch, -index * kBits, 0xf);
  }
};

}  // namespace

LINNET_DEFINE_PRODUCT_KERNEL(kRoundedByNibble) =
    rounded_kernel<NibbleQuads>("gemm of rounded inputs and 4-bit weights", Number::kNibble);

}  // namespace linnet::cpu
