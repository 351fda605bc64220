#include "base/digest.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace linnet {
namespace {

// The fractional bits of the golden ratio and of the square root of 3. Both are odd, so multiplying by
// them loses nothing.
constexpr uint64_t kFirstMultiplier = 0x9E3779B97F4A7C15;
constexpr uint64_t kSecondMultiplier = 0xBB67AE8584CAA73B;

// Independent lanes keep the multiplier busy. Each reads its own part of the bytes, because memory delivers
// eight streams half as fast again as one.
constexpr size_t kLanes = 8;
using Lanes = std::array<uint64_t, kLanes>;
using Words = std::array<uint64_t, 2>;

// One-to-one in each argument.
uint64_t mix(uint64_t state, uint64_t word) {
  constexpr int kRotation = 29;
  return std::rotl((state ^ word) * kFirstMultiplier, kRotation) * kSecondMultiplier;
}

// Two words for each lane, `stride` bytes apart. One wide multiplication mixes both, which keeps up with
// memory. The first factor is added back, so that a second factor of zero does not erase the lane.
[[gnu::always_inline]] inline void absorb(Lanes& lanes, const std::byte* first, size_t stride) {
#pragma GCC unroll 8
  for (size_t lane = 0; lane < kLanes; ++lane) {
    Words words;
    std::memcpy(words.data(), first + lane * stride, sizeof words);
    const uint64_t factor = lanes[lane] ^ words[0];
    const __uint128_t product = static_cast<__uint128_t>(factor) * (words[1] ^ kSecondMultiplier);
    lanes[lane] = factor + (static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64));
  }
}

}  // namespace

Digest digest_of(std::span<const std::byte> bytes, const Digest& seed) {
  // No lane starts at zero, where zeros in the bytes would hold it.
  Lanes lanes;
  for (size_t lane = 0; lane < kLanes; ++lane)
    lanes[lane] = mix(mix(seed[lane % seed.size()], kFirstMultiplier + lane), bytes.size());
  const size_t part = bytes.size() / (kLanes * sizeof(Words)) * sizeof(Words);
  for (size_t offset = 0; offset < part; offset += sizeof(Words)) absorb(lanes, bytes.data() + offset, part);
  std::array<std::byte, kLanes * sizeof(Words)> tail{};
  std::ranges::copy(bytes.subspan(kLanes * part), tail.begin());
  absorb(lanes, tail.data(), sizeof(Words));

  Digest digest{kFirstMultiplier, kSecondMultiplier};
  for (size_t lane = 0; lane < kLanes; ++lane) {
    digest = {mix(digest[0], lanes[lane]), mix(digest[1], lanes[kLanes - 1 - lane])};
  }
  return digest;
}

}  // namespace linnet
