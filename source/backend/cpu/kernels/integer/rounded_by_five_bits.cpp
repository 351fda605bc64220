// Rounded inputs times 5-bit weights. A bunch is four octets of their low nibbles, and then a vector in whose
// bytes bit i is the top bit of quad i.
#include "backend/cpu/kernels/integer/rounded.h"

namespace linnet::cpu {
namespace {

struct FiveBitQuads {
  static constexpr int kBits = 5;
  static constexpr int kOctets = 4;
  static constexpr int kBunch = kOctets * kOctet;
  static constexpr int kOffset = 16;

  static void store_bunch(const uint8_t* stored, uint8_t* bunch, int lane) {
    constexpr uint64_t kEachByte = UINT64_MAX / UINT8_MAX;
    uint64_t tops = 0;
    for (int index = 0; index < kOctets; ++index) {
      const uint64_t octet = unsigned_octet<kBits>(stored + index * kOctet);
      const uint64_t nibbles = octet & 0xf * kEachByte;
      write_unaligned(bunch + (index * kLanes + lane) * kQuad,
                      static_cast<uint32_t>(nibbles | nibbles >> 28));
      tops |= (octet >> 4 & kEachByte) << 2 * index;
    }
    write_unaligned(bunch + (kOctets * kLanes + lane) * kQuad, static_cast<uint32_t>(tops | tops >> 32 << 1));
  }

  LINNET_INLINE static Bytes quad(const uint8_t* bunch, int index) {
    return shifted_bits(bunch + index / 2 * kByteLanes, index % 2 * -4, 0xf) |
           shifted_bits(bunch + kOctets * kByteLanes, 4 - index, 0x10);
  }
};

}  // namespace

LINNET_DEFINE_PRODUCT_KERNEL(kRoundedByFiveBits) =
    rounded_kernel<FiveBitQuads>("gemm of rounded inputs and 5-bit weights", Number::kFiveBits);

}  // namespace linnet::cpu
