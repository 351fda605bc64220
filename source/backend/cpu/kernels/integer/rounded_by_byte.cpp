// Rounded inputs times 8-bit weights. A bunch is two vectors, each with a quad of weights in every lane.
#include "backend/cpu/kernels/integer/rounded.h"

namespace linnet::cpu {
namespace {

struct ByteQuads {
  static constexpr int kBits = 8;
  static constexpr int kBunch = kOctet;
  static constexpr int kOffset = kQuadOffset;

  static void store_bunch(const uint8_t* stored, uint8_t* bunch, int lane) {
    constexpr uint32_t kOffsets = kOffset * (UINT32_MAX / UINT8_MAX);
    for (int quad = 0; quad < 2; ++quad) {
      write_unaligned(bunch + (quad * kLanes + lane) * kQuad,
                      read_unaligned<uint32_t>(stored + quad * kQuad) ^ kOffsets);
    }
  }

  LINNET_INLINE static Bytes quad(const uint8_t* bunch, int index) {
    return load_byte_lanes(bunch + index * kByteLanes);
  }
};

}  // namespace

LINNET_DEFINE_PRODUCT_KERNEL(kRoundedByByte) =
    rounded_kernel<ByteQuads>("gemm of rounded inputs and 8-bit weights", Number::kByte);

}  // namespace linnet::cpu
