// Products of floats that are rounded to bytes in blocks, with integer weights in blocks.
//
// A block's products are summed exactly, in integers, and the sum is then scaled and added to the total. No
// float operation is fused, so every instruction set gives the same bits.
//
// A few rows wait for memory, so they unpack the weights in registers. For more, a panel is first unpacked to
// bytes in the cache. A format only says how its weights lie in a ribbon:
//
//   kBits, kBunch, store_bunch    as ribbons.h asks
//   kOffset                       what is added to each weight as it is stored
//   quad(bunch, index)            four of the bunch's weights for each lane, as bytes
//
// Only kernel files may include this header.
#pragma once

#include "backend/cpu/kernels/integer/rounded_rows.h"
#include "backend/cpu/kernels/ribbons.h"
#include "backend/cpu/simd/dot.h"

namespace linnet::cpu {
namespace {

constexpr int kQuad = 4;

// For a lambda that works on an array of registers.
#define LINNET_INLINED __attribute__((always_inline))

// Ribbons where they lie.
template <typename Format, int kCount>
class PackedPanel {
 public:
  static constexpr int kBunch = Format::kBunch;
  static constexpr int kVectors = kCount;
  using Layout = Ribbons<Format, kCount>;

  LINNET_INLINE PackedPanel(const Product& product, int first, int apart) : ribbons_(product, first, apart) {}

  LINNET_INLINE Vec biases(int v) const { return load(reinterpret_cast<const float*>(ribbons_.starts[v])); }

  // Quad `index` from input k on, which starts a bunch.
  LINNET_INLINE Bytes quad(int v, int64_t k, int index) const {
    constexpr int kQuads = kBunch / kQuad;
    constexpr int kQuadBytes = Layout::kOctetBytes / 2;
    const int64_t at = ribbons_.weights + static_cast<uint64_t>(k) / kOctet * Layout::kOctetBytes;
    if (index * kQuadBytes % kCacheLineBytes < kQuadBytes) ribbons_.fetch_ahead(v, at + index * kQuadBytes);
    return Format::quad(ribbons_.starts[v] + at + index / kQuads * kQuads * kQuadBytes, index % kQuads);
  }

  // The scales, or else the zero points or offsets, of a block that holds input k.
  LINNET_INLINE Vec term(int v, int64_t block, int64_t k, int which) const {
    return ribbons_.term(ribbons_.starts[v], Layout::kTerms + block * ribbons_.block_bytes, k, which);
  }

 private:
  Layout ribbons_;
};

// A panel in a product's spare memory, as bytes and floats. It is read as a PackedPanel is.
class UnpackedPanel {
 public:
  static constexpr int kBunch = kOctet;
  static constexpr int kVectors = kTileVectors;

  static int64_t bytes(const PanelShape& shape) {
    return (1 + 2 * shape.blocks + shape.pitch / kQuad) * int64_t{sizeof(Bytes) * kTileVectors};
  }

  LINNET_INLINE explicit UnpackedPanel(const Product& product)
      : terms_(static_cast<Vec*>(product.spare) + kTileVectors),
        quads_(reinterpret_cast<Bytes*>(terms_ + 2 * product.shape->blocks * kTileVectors)) {}

  LINNET_INLINE Vec& biases(int v) const { return terms_[v - kTileVectors]; }
  LINNET_INLINE Bytes& quad(int v, int64_t k, int index) const {
    return quads_[(static_cast<uint64_t>(k) / kQuad + index) * kTileVectors + v];
  }
  LINNET_INLINE Vec& term(int v, int64_t block, int64_t /*k*/, int which) const {
    return terms_[(2 * block + which) * kTileVectors + v];
  }

 private:
  Vec* terms_;
  Bytes* quads_;
};

template <typename Format>
[[gnu::noinline]] void unpack(const Product& product, int first) {
  const PanelShape shape = *product.shape;
  const PackedPanel<Format, kTileVectors> packed(product, first, 1);
  const UnpackedPanel unpacked(product);
  const int terms = shape.has_zero_points || shape.has_offsets ? 2 : 1;
  LINNET_KEEP_LOOP
  for (int v = 0; v < kTileVectors; ++v) {
    unpacked.biases(v) = packed.biases(v);
    for (int64_t block = 0, k = 0; block < shape.blocks; ++block, k += shape.block) {
      LINNET_KEEP_LOOP
      for (int which = 0; which < terms; ++which)
        unpacked.term(v, block, k, which) = packed.term(v, block, k, which);
    }
    for (int64_t k = 0; k < shape.pitch; k += Format::kBunch) {
      LINNET_UNROLL
      for (int index = 0; index < Format::kBunch / kQuad; ++index)
        unpacked.quad(v, k, index) = packed.quad(v, k, index);
    }
  }
}

template <int kRows, int kVectors, typename Each>
LINNET_INLINE void for_each_sum(const Each& each) {
  LINNET_UNROLL
  for (int i = 0; i < kRows * kVectors; ++i) each(i / kVectors, i % kVectors);
}

// Rows from `first` on, times the ribbons that lie `apart` from `ribbon` on. Past the last row, that is read
// again. If kUsual, every block has kUsualBlock inputs.
template <int kBits, int kRows, bool kUsual, typename Panel>
[[gnu::noinline]] void multiply_tile(const Product& product, int64_t first, const Panel panel, int ribbon,
                                     int apart) {
  constexpr int kVectors = Panel::kVectors;
  constexpr int kRun = kUsual ? kUsualBlock : Panel::kBunch;
  const PanelShape shape = *product.shape;
  const uint8_t* rows[kRows];
  LINNET_UNROLL
  for (int row = 0; row < kRows; ++row) {
    rows[row] = reinterpret_cast<const uint8_t*>(product.floats() + smaller(first + row, product.pixels - 1) *
                                                                        product.input_stride);
  }
  Vec totals[kRows][kVectors];
  for_each_sum<kRows, kVectors>([&](int row, int v) LINNET_INLINED { totals[row][v] = panel.biases(v); });
  int64_t input_terms = terms_offset(shape) * int64_t{sizeof(float)};
  for (int64_t k = 0, block = 0, block_end = shape.block; k < shape.pitch;
       input_terms += sizeof(BlockTerms)) {
    if (k == block_end) {
      block_end += shape.block;
      ++block;
    }
    const auto terms = [&](int row) LINNET_INLINED -> const BlockTerms& {
      return *reinterpret_cast<const BlockTerms*>(rows[row] + input_terms);
    };
    const int64_t start = k;
    const int64_t end = smaller(k + shape.input_block, shape.pitch);
    // Unrolled, the first sums are in 16 bits, and there is no register to spare for the initial ones.
    QuadSum<kBits> sums[kRows][kVectors];
    for_each_sum<kRows, kVectors>([&](int row, int v) LINNET_INLINED {
      sums[row][v].total = kUsual ? IntVec{} : splat_int(terms(row).initial_sum);
    });
    do {
      LINNET_UNROLL
      for (int quad = 0; quad < kRun / kQuad; ++quad) {
        Bytes weights[kVectors];
        LINNET_UNROLL
        for (int v = 0; v < kVectors; ++v) weights[v] = panel.quad(v, k, quad);
        for_each_sum<kRows, kVectors>([&](int row, int v) LINNET_INLINED {
          sums[row][v].add(weights[v], rows[row] + k, quad, kRun / kQuad);
        });
      }
      k += kRun;
    } while (!kUsual && k < end);

    Vec reals[kRows][kVectors];
    for_each_sum<kRows, kVectors>([&](int row, int v) LINNET_INLINED {
      reals[row][v] = to_float(sums[row][v].total + (kUsual ? terms(row).initial_sum : 0));
    });
    if (shape.has_zero_points) {
      for_each_sum<kRows, kVectors>([&](int row, int v) LINNET_INLINED {
        reals[row][v] -= panel.term(v, block, start, 1) * terms(row).sum;
      });
    }
    for_each_sum<kRows, kVectors>([&](int row, int v)
                                      LINNET_INLINED { reals[row][v] *= panel.term(v, block, start, 0); });
    if (shape.has_offsets) {
      for_each_sum<kRows, kVectors>([&](int row, int v) LINNET_INLINED {
        reals[row][v] += panel.term(v, block, start, 1) * terms(row).sum;
      });
    }
    for_each_sum<kRows, kVectors>([&](int row, int v)
                                      LINNET_INLINED { totals[row][v] += reals[row][v] * terms(row).scale; });
  }
  const int64_t vectors = smaller<int64_t>(kRows, product.pixels - first) * kVectors;
  LINNET_KEEP_LOOP
  for (int64_t i = 0; i < vectors; ++i) {
    store_results(product, first + i / kVectors, (ribbon + i % kVectors * apart) * kLanes,
                  totals[i / kVectors][i % kVectors]);
  }
}

// The integer sums take half of the registers.
constexpr int kRoundedRows = kRegisters / 2 / kTileVectors;
constexpr int kStreams = 4;

template <typename Format, bool kUsual>
LINNET_INLINE void multiply_panels(const Product& product) {
  if (2 * product.pixels <= kRoundedRows) {
    using Panel = PackedPanel<Format, kStreams>;
    const int apart = Panel::Layout::stream_length(product);
    for (int first = 0; first < apart; ++first) {
      for (int64_t row = 0; row < product.pixels; ++row)
        multiply_tile<Format::kBits, 1, kUsual>(product, row, Panel(product, first, apart), first, apart);
    }
    return;
  }
  for (int first = 0; first * kLanes < product.channels; first += kTileVectors) {
    unpack<Format>(product, first);
    for (int64_t row = 0; row < product.pixels; row += kRoundedRows)
      multiply_tile<Format::kBits, kRoundedRows, kUsual>(product, row, UnpackedPanel(product), first, 1);
  }
}

template <typename Format>
void multiply_rounded(const Product& product) {
  // On NEON, unrolling would gain too little for its code.
  if constexpr (!kNeon) {
    const PanelShape& shape = *product.shape;
    if (shape.input_block == kUsualBlock && shape.pitch % kUsualBlock == 0)
      return multiply_panels<Format, true>(product);
  }
  multiply_panels<Format, false>(product);
}

template <typename Format>
constexpr PanelFormat kRoundedFormat = ribbon_format<Format>(kTileVectors);

template <typename Format>
constexpr ProductKernel rounded_kernel(const char* name, Number weights) {
  return {.name = name,
          .input = Number::kRoundedByte,
          .weights = weights,
          .format = &kRoundedFormat<Format>,
          .pitch = rounded_up<Format::kBunch>,
          .tile_rows = kRoundedRows,
          .multiply_adds_per_cycle = 32,
          .spans_panels = true,
          .spare_bytes = UnpackedPanel::bytes,
          .convert =
              [](const Product& product, float* rows) {
                round_rows(product, rows, product.shape->has_offsets ? 0 : Format::kOffset);
              },
          .row_floats = rounded_row_floats,
          .multiply = multiply_rounded<Format>};
}

// The bits of `mask` in each byte of a vector, after its lanes are shifted up by `shift`, or down if that is
// negative.
LINNET_INLINE Bytes shifted_bits(const uint8_t* vector, int shift, uint8_t mask) {
  const auto lanes = as<UintVec>(load_byte_lanes(vector));
  return as<Bytes>(shift < 0 ? lanes >> -shift : lanes << shift) & mask;
}

}  // namespace
}  // namespace linnet::cpu
