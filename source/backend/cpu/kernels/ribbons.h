// Panels of weights that stay as small as they are stored: float16, or integers in blocks that share a scale.
//
// Such a panel is a ribbon for each vector of its channels, and a channel never leaves its lane. A ribbon
// holds its biases; then each block's scales and, if there are any, its zero points or offsets; then any
// factors of those; and then the weights, in bunches of one or more octets of inputs. How a bunch is arranged
// is up to the format. Only kernel files may include this header.
#pragma once

#include "backend/cpu/kernels/staged_rows.h"

namespace linnet::cpu {
namespace {

constexpr int kOctet = kWidenedRows;

LINNET_INLINE int64_t factor_count(const PanelShape& shape) {
  return shape.terms == PanelShape::kSteps ? 2 * (shape.pitch / kStepsPerFactor) : 0;
}

// Where the parts of a ribbon lie, in bytes. If the format says kOverruns, a vector of room ends it.
template <typename Format>
struct Ribbon {
  static constexpr int kBits = Format::kBits;
  static constexpr bool kScaled = kBits < 16;
  static constexpr int kOctetBytes = kOctet * kLanes * kBits / 8;
  static constexpr int64_t kTerms = sizeof(Vec);
  static constexpr int64_t kHalfBytes = sizeof(Vec) / 2;

  LINNET_INLINE explicit Ribbon(const PanelShape& shape)
      : kind(shape.terms),
        term_bytes(int64_t{sizeof(Vec)} >> kind),
        block_bytes(kScaled ? term_bytes * (shape.has_zero_points || shape.has_offsets ? 2 : 1) : 0),
        factors(kTerms + shape.blocks * block_bytes),
        weights(rounded_up<sizeof(Vec)>(factors + factor_count(shape) * kHalfBytes)),
        bytes(weights + shape.pitch / kOctet * kOctetBytes +
              (requires { Format::kOverruns; } ? sizeof(Vec) : 0)) {}

  // `terms` is where a block's start. They must not be steps.
  LINNET_INLINE Vec scales(const uint8_t* terms) const {
    return kind == PanelShape::kFloat16 ? load_half(reinterpret_cast<const uint16_t*>(terms))
                                        : load(reinterpret_cast<const float*>(terms));
  }
  LINNET_INLINE Vec zero_points(const uint8_t* terms) const { return scales(terms + term_bytes); }

  // Term 0 or 1, of any kind, of the block that holds input k and whose terms start `at` bytes into the
  // ribbon.
  LINNET_INLINE Vec term(const uint8_t* ribbon, int64_t at, int64_t k, int which) const {
    const uint8_t* own = ribbon + at + which * term_bytes;
    if (kind != PanelShape::kSteps) return scales(own);
    const uint8_t* factor =
        ribbon + factors + (static_cast<uint64_t>(k) / kStepsPerFactor * 2 + which) * kHalfBytes;
    return to_float(load_int8(reinterpret_cast<const int8_t*>(own))) *
           load_half(reinterpret_cast<const uint16_t*>(factor));
  }

  PanelShape::Terms kind;
  int64_t term_bytes;
  int64_t block_bytes;
  int64_t factors;
  int64_t weights;
  int64_t bytes;
};

// kCount of a product's ribbons, `apart` ribbons from each other. Past the last, that is read again.
//
// A core reads memory much faster from several distant places than from one. So a kernel that waits for its
// weights cuts the ribbons into kCount streams, and takes one ribbon of each at a time.
template <typename Format, int kCount>
struct Ribbons : Ribbon<Format> {
  LINNET_INLINE static int stream_length(const Product& product) {
    return (product.channels - 1) / (kCount * kLanes) + 1;
  }

  LINNET_INLINE Ribbons(const Product& product, int first, int apart) : Ribbon<Format>(*product.shape) {
    LINNET_UNROLL
    for (int v = 0; v < kCount; ++v) {
      starts[v] = static_cast<const uint8_t*>(product.weights) +
                  smaller(first + v * apart, (product.channels - 1) / kLanes) * this->bytes;
    }
  }

  // To be called for each cache line of weights, which lies `at` bytes into a ribbon. A processor's own
  // prefetching may stop at the end of each page.
  LINNET_INLINE void fetch_ahead(int v, int64_t at) const {
    // Wide vectors use up their lines sooner, so they fetch further ahead, into the second-level cache. With
    // AVX2, a longer reach is slower on short ribbons.
    constexpr bool kWide = sizeof(Vec) == kCacheLineBytes;
    constexpr int kAhead = kWide ? 2048 : sizeof(Vec) == kCacheLineBytes / 2 ? 256 : 512;
    __builtin_prefetch(starts[v] + at + kAhead, 0, kWide ? 2 : 3);
  }

  const uint8_t* starts[kCount];
};

// A filter as it is stored, and then the terms of a ribbon.
LINNET_INLINE int64_t stored_bytes(const PanelShape& shape) {
  return rounded_up<sizeof(Vec)>(shape.pitch * 2);
}
inline int64_t ribbon_spare_bytes(const PanelShape& shape) {
  return stored_bytes(shape) + (2 * shape.blocks + factor_count(shape)) * int64_t{sizeof(Vec)};
}

// Packs the terms of `count` filters from `first` on.
template <typename Format>
[[gnu::noinline]] void pack_terms(const Packing& packing, int64_t first, int count, uint8_t* ribbon) {
  const PanelShape shape = packing.shape;
  const Ribbon<Format> layout(shape);
  auto* const terms = reinterpret_cast<float*>(packing.spare + stored_bytes(shape));
  if (count < kLanes) __builtin_memset(terms, 0, ribbon_spare_bytes(shape) - stored_bytes(shape));
#pragma GCC unroll 1
  for (int lane = 0; lane < count; ++lane)
    packing.filters.read_terms(first + lane, shape, terms + lane, kLanes);
  const int64_t step = layout.block_bytes == layout.term_bytes ? 2 : 1;
  uint8_t* to = ribbon + layout.kTerms;
  for (int64_t i = 0; i < 2 * shape.blocks; i += step, to += layout.term_bytes) {
    const Vec term = load(terms + i * kLanes);
    if (shape.terms == PanelShape::kFloat32) store(reinterpret_cast<float*>(to), term);
    if (shape.terms == PanelShape::kFloat16) store_half(reinterpret_cast<uint16_t*>(to), term);
    if (shape.terms == PanelShape::kSteps) store_bytes(reinterpret_cast<int8_t*>(to), round_to_int(term));
  }
  for (int64_t i = 0; i < factor_count(shape); ++i, to += layout.kHalfBytes)
    store_half(reinterpret_cast<uint16_t*>(to), load(terms + (2 * shape.blocks + i) * kLanes));
}

// `Format` has kBits, kBunch, and store_bunch(stored, bunch, lane), which puts kBunch weights of a filter, as
// FilterReader gives them, in their lane of a bunch.
template <typename Format>
void pack_ribbons(const Packing& packing) {
  using Layout = Ribbon<Format>;
  constexpr int kStoredBytes = Layout::kScaled ? 1 : 2;
  const Layout layout(packing.shape);
  const FilterReader& filters = packing.filters;
  uint8_t* ribbon = packing.to;
  for (int64_t channel = 0; channel < packing.panel.width; channel += kLanes, ribbon += layout.bytes) {
    const int64_t first = packing.panel.first_channel + channel;
    const auto count = static_cast<int>(smaller<int64_t>(kLanes, packing.panel.channels - channel));
    __builtin_memset(ribbon, 0, layout.bytes);
    if (Layout::kScaled) pack_terms<Format>(packing, first, count, ribbon);
    __builtin_memset(packing.spare, 0, stored_bytes(packing.shape));
#pragma GCC unroll 1
    for (int lane = 0; lane < count; ++lane) {
      reinterpret_cast<float*>(ribbon)[lane] = static_cast<float>(filters.bias(first + lane));
      filters.read_stored(packing.set, first + lane, packing.spare);
      const int64_t octets = packing.shape.pitch / kOctet;
#pragma GCC unroll 1
      for (int64_t octet = 0; octet < octets; octet += Format::kBunch / kOctet) {
        Format::store_bunch(packing.spare + octet * kOctet * kStoredBytes,
                            ribbon + layout.weights + octet * Layout::kOctetBytes, lane);
      }
    }
  }
}

template <typename Format>
constexpr PanelFormat ribbon_format(int most_vectors, decltype(PanelFormat::widen) widen = nullptr) {
  return {.lanes = kLanes,
          .most_vectors = most_vectors,
          .column_bytes = [](const PanelShape& shape) { return Ribbon<Format>(shape).bytes / kLanes; },
          .spare_bytes = ribbon_spare_bytes,
          .pack = pack_ribbons<Format>,
          .widen = widen};
}

// Eight weights of so many bits, as FilterReader gives them, plus what makes the lowest zero.
template <int kBits>
LINNET_INLINE uint64_t unsigned_octet(const uint8_t* stored) {
  constexpr uint64_t kEachByte = UINT64_MAX / UINT8_MAX;
  return (read_unaligned<uint64_t>(stored) ^ kEachByte << (kBits - 1)) & ((1U << kBits) - 1) * kEachByte;
}

}  // namespace
}  // namespace linnet::cpu
