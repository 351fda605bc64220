// Rounded inputs times 4-bit weights. The low halves of an octet's bytes are one quad, and the high the
// other.
#include "backend/cpu/kernels/integer/rounded.h"

namespace linnet::cpu {
namespace {

struct NibbleQuads {
  static constexpr int kBits = 4;
  static constexpr int kBunch = kOctet;
  static constexpr int kOffset = 8;

  static void store_bunch(const uint8_t* stored, uint8_t* bunch, int lane) {
    const uint64_t nibbles = unsigned_octet<kBits>(stored);
    write_unaligned(bunch + lane * kQuad, static_cast<uint32_t>(nibbles | nibbles >> (32 - kBits)));
  }

  LINNET_INLINE static Bytes quad(const uint8_t* bunch, int index) {
    return shifted_bits(bunch, -index * kBits, 0xf);
  }
};

}  // namespace

LINNET_DEFINE_PRODUCT_KERNEL(kRoundedByNibble) =
    rounded_kernel<NibbleQuads>("gemm of rounded inputs and 4-bit weights", Number::kNibble);

}  // namespace linnet::cpu
