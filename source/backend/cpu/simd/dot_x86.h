// The integer dot product on x86-64. Include simd/dot.h, which describes these functions.
//
// VNNI multiplies four unsigned by four signed bytes into a 32-bit lane. AVX2 comes close with VPMADDUBSW,
// but that sums pairs of products in 16 bits, with saturation, which silently spoils results. Widening to 16
// bits first is exact and a third slower. So the weights decide, chunk by chunk:
//
//   coupled   Two plain chunks whose weights are so small that their products are added in 16 bits.
//   plain     No pair of weights sums past 128 in size, so nothing can saturate.
//   mirrored  In each pair that does, one weight is negated and its input x becomes 255 - x. The vectors of
//             a tile share their inputs, so this must leave the same lane of the other vector safe.
//   guarded   The operands trade roles: the weights' magnitudes, at most 128, are the unsigned bytes, and
//             the inputs are centred and take the weights' signs.
//
// Small inputs make any chunk plain. kernels/integer/trim.h makes use of that.
#pragma once

namespace linnet::cpu {
namespace {

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
#define LINNET_HAS_VNNI 1
#endif

constexpr bool kSignedInputs = false;
constexpr int kTileVectors = 2;
constexpr int kTileColumns = kTileVectors * kLanes;
constexpr int kChunkDepth = 4;
constexpr int kGroupDepth = 4;
constexpr int kRowGroup = 1;
constexpr int kNarrowVectors = 1;

// Without VNNI each product takes several instructions, which hide their own latency in a short tile.
#if defined(LINNET_HAS_VNNI)
constexpr int kTileRows = kRegisters > 16 ? 8 : 6;
#else
constexpr int kTileRows = 4;
#endif
constexpr int kTilePixels = kRegisters > 16 ? 8 : 6;

// Sums wrap. The empty statement stops GCC from forming all of a tile's products before it adds any,
// for which there are too few registers.
LINNET_INLINE void accumulate(IntVec& sum, Register products) {
  sum = as<IntVec>(as<UintVec>(sum) + as<UintVec>(products));
  asm("" : "+v"(sum));
}

// Adds two products of 16-bit numbers to each lane.
LINNET_INLINE void dot_words(IntVec& sum, Register a, Register b) {
#if defined(__AVX512VNNI__)
  sum = as<IntVec>(_mm512_dpwssd_epi32(raw(sum), a, b));
#elif defined(__AVXVNNI__)
  sum = as<IntVec>(_mm256_dpwssd_avx_epi32(raw(sum), a, b));
#else
  accumulate(sum, LINNET_X86(madd_epi16)(a, b));
#endif
}

// Adds four products of unsigned and signed bytes to each lane.
LINNET_INLINE void dot_bytes(IntVec& sum, Bytes a, Bytes b) {
#if defined(__AVX512VNNI__)
  sum = as<IntVec>(_mm512_dpbusd_epi32(raw(sum), raw(a), raw(b)));
#elif defined(__AVXVNNI__)
  sum = as<IntVec>(_mm256_dpbusd_avx_epi32(raw(sum), raw(a), raw(b)));
#elif defined(__AVX2__)
  dot_words(sum, LINNET_X86(maddubs_epi16)(raw(a), raw(b)), raw(Words{} + 1));
#else
  dot_words(sum, raw(as<Words>(a) & UINT8_MAX), raw(as<Words>(as<UnsignedWords>(b) << 8) >> 8));
  dot_words(sum, raw(as<UnsignedWords>(a) >> 8), raw(as<Words>(b) >> 8));
#endif
}

#if defined(__AVX2__) && !defined(LINNET_HAS_VNNI)
constexpr int kQuadOffset = 0;

// Pairs of products are summed in 16 bits for as long as those cannot overflow.
template <int kBits>
struct QuadSum {
  LINNET_INLINE void add(Bytes weights, const uint8_t* inputs, int quad, int quads) {
    Bytes repeated = repeat_four(inputs + quad * sizeof(int32_t));
    if constexpr (kBits == 8) {
      // The inputs take the weights' signs. No pair of such products can saturate.
#if defined(__AVX512F__)
      repeated = as<SignedBytes>(weights) < 0 ? -repeated : repeated;
#else
      repeated = as<Bytes>(_mm256_sign_epi8(raw(repeated), raw(weights)));
#endif
      dot_bytes(total, as<Bytes>(LINNET_X86(abs_epi8)(raw(weights))), repeated);
    } else {
      constexpr int kMostQuads = kSignBit >> kBits;
      const auto products = as<Words>(LINNET_X86(maddubs_epi16)(raw(weights), raw(repeated)));
      Words sum = quad % kMostQuads == 0 ? products : pairs + products;
      asm("" : "+v"(sum));
      pairs = sum;
      if ((quad + 1) % kMostQuads == 0 || quad + 1 == quads) dot_words(total, raw(pairs), raw(Words{} + 1));
    }
  }

  IntVec total;
  Words pairs;
};
#else
constexpr int kQuadOffset = kSignBit;

template <int kBits>
struct QuadSum {
  LINNET_INLINE void add(Bytes weights, const uint8_t* inputs, int quad, int /*quads*/) {
    dot_bytes(total, weights, repeat_four(inputs + quad * sizeof(int32_t)));
  }

  IntVec total;
};
#endif

// Keeps GCC from loading the same weights again for each instruction that uses them.
LINNET_INLINE Bytes load_once(const int8_t* weights) {
  Bytes bytes = load_byte_lanes(weights);
  asm("" : "+v"(bytes));
  return bytes;
}

template <int kVectors, int kRows>
LINNET_INLINE void multiply_chunk(IntVec (&sums)[kRows][kTileVectors], const uint8_t* const (&rows)[kRows],
                                  int64_t offset, const int8_t* weights) {
  Bytes columns[kVectors];
  LINNET_UNROLL
  for (int v = 0; v < kVectors; ++v) columns[v] = load_byte_lanes(weights + v * kByteLanes);
  LINNET_UNROLL
  for (int row = 0; row < kRows; ++row) {
    const Bytes inputs = repeat_four(rows[row] + offset);
    LINNET_UNROLL
    for (int v = 0; v < kVectors; ++v) dot_bytes(sums[row][v], inputs, columns[v]);
  }
}

#if defined(__AVX2__) && !defined(LINNET_HAS_VNNI)
#define LINNET_GUARDS_CHUNKS 1

enum ChunkKind { kPlainChunk, kMirroredChunk, kGuardedChunk };

// All ones for each pair of weights whose products could saturate.
LINNET_INLINE Words unsafe_pairs(Bytes weights) {
  constexpr int16_t kLargestSafeSum = INT16_MAX / UINT8_MAX;
  const Register sums = LINNET_X86(maddubs_epi16)(raw(splat_byte(1)), raw(weights));
  return as<Words>(LINNET_X86(abs_epi16)(sums)) > kLargestSafeSum;
}

// A bit for each quad of inputs with a pair that could saturate, if the weights were the worst for it.
LINNET_INLINE uint32_t unsafe_quads(const Bytes (&rows)[kTileRows]) {
  constexpr int16_t kLargestSafeSum = INT16_MIN / INT8_MIN;
  Words largest{};
  LINNET_UNROLL
  for (const Bytes row : rows)
    largest = larger(largest, as<Words>(LINNET_X86(maddubs_epi16)(raw(row), raw(splat_byte(1)))));
  const IntVec unsafe = as<IntVec>(largest > kLargestSafeSum) != 0;
#if defined(__AVX512F__)
  return _mm512_movepi32_mask(raw(unsafe));
#else
  return _mm256_movemask_ps(from_bits(unsafe));
#endif
}

// Whether the products of two plain chunks can be summed in 16 bits.
LINNET_INLINE bool can_couple(const int8_t* first, const int8_t* second) {
  constexpr int16_t kLargestSafeSum = INT16_MAX / UINT8_MAX;
  Words largest{};
  for (int at = 0; at < kTileVectors * kByteLanes; at += kByteLanes) {
    const auto a = as<SignedBytes>(load_byte_lanes(first + at));
    const auto b = as<SignedBytes>(load_byte_lanes(second + at));
    const auto sum = [](SignedBytes x, SignedBytes y) {
      const Register ones = raw(splat_byte(1));
      return as<Words>(LINNET_X86(maddubs_epi16)(ones, raw(x))) +
             as<Words>(LINNET_X86(maddubs_epi16)(ones, raw(y)));
    };
    const Words positive = sum(larger(a, SignedBytes{}), larger(b, SignedBytes{}));
    largest = larger(largest, larger(positive, positive - sum(a, b)));
  }
  return !any(as<IntVec>(largest > kLargestSafeSum) != 0);
}

// The weights of the second chunk follow those of the first.
template <int kVectors, int kRows>
LINNET_INLINE void multiply_coupled_chunks(IntVec (&sums)[kRows][kTileVectors],
                                           const uint8_t* const (&rows)[kRows], int64_t first, int64_t second,
                                           const int8_t* weights) {
  LINNET_UNROLL
  for (int row = 0; row < kRows; ++row) {
    const Bytes x = repeat_four(rows[row] + first);
    const Bytes y = repeat_four(rows[row] + second);
    LINNET_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const Bytes a = load_byte_lanes(weights + v * kByteLanes);
      const Bytes b = load_byte_lanes(weights + (kTileVectors + v) * kByteLanes);
      const Words both = as<Words>(LINNET_X86(maddubs_epi16)(raw(x), raw(a))) +
                         as<Words>(LINNET_X86(maddubs_epi16)(raw(y), raw(b)));
      dot_words(sums[row][v], raw(both), raw(Words{} + 1));
    }
  }
}

// A chunk's mirrors have a bit for each lane's first pair, and from this bit on, one for each second pair.
constexpr int kSecondPairs = 16;
constexpr uint16_t kSecondByte = 0xff00;

// Which of the chunks suits these weights. If that is the mirrored one, it changes them to suit.
LINNET_INLINE ChunkKind choose_chunk(Bytes (&weights)[kTileVectors], bool may_mirror, uint32_t& mirrors) {
  const Words unsafe = unsafe_pairs(weights[0]) | unsafe_pairs(weights[1]);
  if (!any(as<IntVec>(unsafe) != 0)) return kPlainChunk;
  if (!may_mirror) return kGuardedChunk;
  const auto chosen = as<Bytes>(as<UnsignedWords>(unsafe) & kSecondByte);
  const Bytes mirrored[] = {(weights[0] ^ chosen) - chosen, (weights[1] ^ chosen) - chosen};
  const Bytes lacks_negative = as<Bytes>((weights[0] == kSignBit) | (weights[1] == kSignBit)) & chosen;
  const Words spoilt = unsafe_pairs(mirrored[0]) | unsafe_pairs(mirrored[1]) | as<Words>(lacks_negative);
  if (any(as<IntVec>(spoilt) != 0)) return kGuardedChunk;
  weights[0] = mirrored[0];
  weights[1] = mirrored[1];
  const UintVec bits = (as<UintVec>(unsafe) & (1U | 1U << kSecondPairs)) << as<UintVec>(lane_numbers());
  mirrors = 0;
  for (int lane = 0; lane < kLanes; ++lane) mirrors |= bits[lane];
  return kMirroredChunk;
}

template <int kVectors, int kRows>
LINNET_INLINE void multiply_mirrored_chunk(IntVec (&sums)[kRows][kTileVectors],
                                           const uint8_t* const (&rows)[kRows], int64_t offset,
                                           const int8_t* weights, const void* mirrors) {
  // Each lane's two bits become the signs of its pairs' second bytes.
  const UintVec signs = as<UintVec>(repeat_four(mirrors)) << as<UintVec>(kSecondPairs - 1 - lane_numbers());
  auto flips = as<Bytes>(as<SignedBytes>(signs) < 0);
  if constexpr (kLanes > kSecondPairs / 2) flips = as<Bytes>(as<UnsignedWords>(flips) & kSecondByte);
  asm("" : "+v"(flips));
  Bytes columns[kVectors];
  LINNET_UNROLL
  for (int v = 0; v < kVectors; ++v) columns[v] = load_once(weights + v * kByteLanes);
  LINNET_UNROLL
  for (int row = 0; row < kRows; ++row) {
    const Bytes inputs = repeat_four(rows[row] + offset) ^ flips;
    LINNET_UNROLL
    for (int v = 0; v < kVectors; ++v) dot_bytes(sums[row][v], inputs, columns[v]);
  }
}

// As signed bytes, x ^ 0x80 is x - 128 and x ^ 0x7f is 127 - x.
template <int kVectors, int kRows>
LINNET_INLINE void multiply_guarded_chunk(IntVec (&sums)[kRows][kTileVectors],
                                          const uint8_t* const (&rows)[kRows], int64_t offset,
                                          const int8_t* weights) {
  Bytes magnitudes[kVectors];
  Bytes flips[kVectors];
  LINNET_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    const Bytes bytes = load_once(weights + v * kByteLanes);
    magnitudes[v] = as<Bytes>(LINNET_X86(abs_epi8)(raw(bytes)));
    flips[v] = as<SignedBytes>(bytes) < 0 ? splat_byte(INT8_MAX) : splat_byte(kSignBit);
  }
  LINNET_UNROLL
  for (int row = 0; row < kRows; ++row) {
    const Bytes inputs = repeat_four(rows[row] + offset);
    LINNET_UNROLL
    for (int v = 0; v < kVectors; ++v) dot_bytes(sums[row][v], magnitudes[v], inputs ^ flips[v]);
  }
}
#endif

LINNET_INLINE IntVec sum_inputs(Bytes inputs) {
  return as<IntVec>(LINNET_X86(sad_epu8)(raw(inputs), Register{}));
}

// Depthwise weights take 16 bits, so that they can have any zero point.
using TapWeight = int16_t;
constexpr int kTapDepth = 2;
constexpr int kTapBytes = kTileVectors * kByteLanes;

// Words, in the order that unpacking within each 128 bits puts right.
using Pixel = Register;

LINNET_INLINE Pixel load_pixel(const uint8_t* source, Bytes flip) {
#if defined(__AVX512F__)
  const __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(source));
  const Register words = _mm512_cvtepu8_epi16(bytes ^ _mm512_castsi512_si256(raw(flip)));
  return __builtin_shufflevector(words, words, 0, 4, 1, 5, 2, 6, 3, 7);
#elif defined(__AVX2__)
  constexpr Words kOrder{0, 1, 2, 3, 8, 9, 10, 11, 4, 5, 6, 7, 12, 13, 14, 15};
  return _mm256_shuffle_epi8(repeat_sixteen(source) ^ raw(flip), raw(kOrder | INT16_MIN));
#else
  return _mm_unpacklo_epi8(_mm_cvtsi64_si128(read_unaligned<int64_t>(source)) ^ raw(flip), Register{});
#endif
}

LINNET_INLINE void store_taps(uint8_t* destination, const Pixel (&pixels)[kTapDepth]) {
  store_byte_lanes(destination, as<Bytes>(LINNET_X86(unpacklo_epi16)(pixels[0], pixels[1])));
  store_byte_lanes(destination + kByteLanes, as<Bytes>(LINNET_X86(unpackhi_epi16)(pixels[0], pixels[1])));
}

LINNET_INLINE void multiply_taps(IntVec (&sums)[kTileVectors], const uint8_t* taps,
                                 const Bytes (&weights)[kTapBytes / kByteLanes]) {
  dot_words(sums[0], raw(weights[0]), raw(load_byte_lanes(taps)));
  dot_words(sums[1], raw(weights[1]), raw(load_byte_lanes(taps + kByteLanes)));
}

}  // namespace
}  // namespace linnet::cpu
