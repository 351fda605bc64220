// Rounded inputs times 6-bit weights. A bunch is three vectors with a quad each, and the top two bits of
// their bytes make a fourth.
#include "backend/cpu/kernels/integer/rounded.h"

namespace linnet::cpu {
namespace {

struct SixBitQuads {
  static constexpr int kBits = 6;
  static constexpr int kVectors = 3;
  static constexpr int kBunch = (kVectors + 1) * kQuad;
  static constexpr int kOffset = 32;

  static void store_bunch(const uint8_t* stored, uint8_t* bunch, int lane) {
    constexpr uint32_t kTopBits = 0xc0c0c0c0;
    const uint64_t octets[] = {unsigned_octet<kBits>(stored), unsigned_octet<kBits>(stored + kOctet)};
    const auto quad = [&](int index) { return static_cast<uint32_t>(octets[index / 2] >> index % 2 * 32); };
    for (int index = 0; index < kVectors; ++index) {
      write_unaligned(bunch + (index * kLanes + lane) * kQuad,
                      quad(index) | (quad(kVectors) << (kBits - 2 * index) & kTopBits));
    }
  }

  LINNET_INLINE static Bytes quad(const uint8_t* bunch, int index) {
    if (index < kVectors) return shifted_bits(bunch + index * kByteLanes, 0, 0x3f);
    return shifted_bits(bunch, -6, 0x3) | shifted_bits(bunch + kByteLanes, -4, 0xc) |
           shifted_bits(bunch + 2 * kByteLanes, -2, 0x30);
  }
};

}  // namespace

LINNET_DEFINE_PRODUCT_KERNEL(kRoundedBySixBits) =
    rounded_kernel<SixBitQuads>("gemm of rounded inputs and 6-bit weights", Number::kSixBits);

}  // namespace linnet::cpu
