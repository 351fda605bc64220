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

// One-to-one in each argument, so a change to a single word always changes the lane.
uint64_t mix(uint64_t state, uint64_t word) {
  constexpr int kRotation = 29;
  return std::rotl((state ^ word) * kFirstMultiplier, kRotation) * kSecondMultiplier;
}

// A word for each lane, `stride` bytes apart.
[[gnu::always_inline]] inline void absorb(Lanes& lanes, const std::byte* first, size_t stride) {
#pragma GCC unroll 8
  for (size_t lane = 0; lane < kLanes; ++lane) {
    uint64_t word = 0;
    std::memcpy(&word, first + lane * stride, sizeof word);
    lanes[lane] = mix(lanes[lane], word);
  }
}

}  // namespace

Digest digest_of(std::span<const std::byte> bytes, const Digest& seed) {
  Lanes lanes{mix(seed[0], 1), mix(seed[1], 2), mix(bytes.size(), 3), kFirstMultiplier};
  const size_t part = bytes.size() / sizeof lanes * sizeof(uint64_t);
  for (size_t offset = 0; offset < part; offset += sizeof(uint64_t))
    absorb(lanes, bytes.data() + offset, part);
  std::array<std::byte, sizeof lanes> tail{};
  std::ranges::copy(bytes.subspan(kLanes * part), tail.begin());
  absorb(lanes, tail.data(), sizeof(uint64_t));

  Digest digest{kFirstMultiplier, kSecondMultiplier};
  for (size_t lane = 0; lane < kLanes; ++lane) {
    digest = {mix(digest[0], lanes[lane]), mix(digest[1], lanes[kLanes - 1 - lane])};
  }
  return digest;
}

}  // namespace linnet
