// The 8-bit matrix kernel for Intel's Advanced Matrix Extensions.
//
// One instruction multiplies 16 rows by 16 columns over 64 inputs, at up to eight times the rate of VNNI. The
// kernel reads the rows and the panels of the avx512vnni one, and gives the same bits.
#include "backend/cpu/kernels/integer/unfold.h"

// GCC's intrinsics pass a stride as a `long`, which on Windows is too short for an address.
#if defined(_WIN64) && !defined(__clang__)
#undef _tile_loadd
#undef _tile_stream_loadd
#undef _tile_stored
#define LINNET_MOVE_TILE(text, base, stride) asm volatile(text : : "r"(base), "r"(int64_t{stride}) : "memory")
#define _tile_loadd(tile, ...) LINNET_MOVE_TILE("tileloadd (%0,%1), %%tmm" #tile, __VA_ARGS__)
#define _tile_stream_loadd(tile, ...) LINNET_MOVE_TILE("tileloaddt1 (%0,%1), %%tmm" #tile, __VA_ARGS__)
#define _tile_stored(tile, ...) LINNET_MOVE_TILE("tilestored %%tmm" #tile ", (%0,%1)", __VA_ARGS__)
#endif

namespace linnet::cpu {
namespace {

constexpr int kRows = 16;
constexpr int kDepth = 64;
static_assert(kTileVectors == 2 && kRows % kTileRows == 0);

// The registers: 0 to 3 hold the sums of an upper and a lower tile of rows with the two halves of a panel, 4
// and 5 those rows, and 6 and 7 the weights.
struct alignas(64) Configuration {
  uint8_t palette;
  uint8_t reserved[15];
  uint16_t row_bytes[16];
  uint8_t rows[16];
};

// GCC's intrinsics do not tell the optimiser what memory they read.
LINNET_INLINE void publish(const void* memory) { asm volatile("" : : "r"(memory) : "memory"); }

LINNET_INLINE void configure(int64_t depth) {
  const auto bytes = static_cast<uint16_t>(depth);
  const auto chunks = static_cast<uint8_t>(depth / kChunkDepth);
  const Configuration configuration{
      .palette = 1,
      .row_bytes = {kByteLanes, kByteLanes, kByteLanes, kByteLanes, bytes, bytes, kByteLanes, kByteLanes},
      .rows = {kRows, kRows, kRows, kRows, kRows, kRows, chunks, chunks}};
  publish(&configuration);
  _tile_loadconfig(&configuration);
}

// Sums that have left the tile registers, and are finished while the next ones are being multiplied.
class Pending {
 public:
  Pending(const ByteRows& rows, const ByteSink& sink) : row_sums_(rows.sums), sink_(sink) {}

  template <bool kLower>
  LINNET_INLINE void take(const uint8_t* panel, int64_t column, int64_t row, int64_t end) {
    _tile_stored(0, &sums_[0][0], sizeof sums_[0]);
    _tile_stored(1, &sums_[0][1], sizeof sums_[0]);
    if constexpr (kLower) {
      _tile_stored(2, &sums_[kRows][0], sizeof sums_[0]);
      _tile_stored(3, &sums_[kRows][1], sizeof sums_[0]);
    }
    panel_ = panel;
    column_ = column;
    first_ = next_ = row;
    end_ = end;
  }

  LINNET_INLINE void finish_some() {
    if (end_ - next_ >= kTileRows) finish<kTileRows>();
  }

  LINNET_INLINE void finish_all() {
    while (end_ - next_ >= kTileRows) finish<kTileRows>();
    while (next_ < end_) finish<1>();
  }

 private:
  template <int kCount>
  LINNET_INLINE void finish() {
    IntVec sums[kCount][kTileVectors];
    start_tile(sums, panel_);
    if (row_sums_ != nullptr) subtract_weight_zero_points<kCount>(sums, panel_, row_sums_ + next_);
    LINNET_UNROLL
    for (int row = 0; row < kCount; ++row) {
      LINNET_UNROLL
      for (int v = 0; v < kTileVectors; ++v) accumulate(sums[row][v], raw(sums_[next_ - first_ + row][v]));
    }
    finish_tile<kCount>(sums, sink_.channels - column_, panel_, sink_,
                        sink_.data + next_ * sink_.pixel_stride + column_ * sink_.element_bytes);
    next_ += kCount;
  }

  IntVec sums_[2 * kRows][kTileVectors];
  const int32_t* row_sums_;
  const ByteSink sink_;
  const uint8_t* panel_ = nullptr;
  int64_t column_ = 0;
  int64_t first_ = 0;
  int64_t next_ = 0;
  int64_t end_ = 0;
};

// Fetches the next panel evenly over the chunks of this one.
struct Lookahead {
  LINNET_INLINE void operator()() {
    for (int64_t line = 0; line < lines_per_chunk; ++line, next += kCacheLineBytes)
      __builtin_prefetch(next, 0, 2);
  }

  const uint8_t* next;
  int64_t lines_per_chunk;
};

// The rows stream past, so that the panel stays in the first-level cache.
template <bool kLower>
LINNET_INLINE void multiply_block(const uint8_t* inputs, int64_t pitch, const uint8_t* weights,
                                  Lookahead& look_ahead, Pending& pending) {
  _tile_zero(0);
  _tile_zero(1);
  if constexpr (kLower) {
    _tile_zero(2);
    _tile_zero(3);
  }
  for (int64_t k = 0; k < pitch; k += kDepth, weights += kDepth * kTileColumns) {
    _tile_stream_loadd(4, inputs + k, pitch);
    _tile_loadd(6, weights, kChunkBytes);
    _tile_dpbusd(0, 4, 6);
    _tile_loadd(7, weights + kByteLanes, kChunkBytes);
    _tile_dpbusd(1, 4, 7);
    if constexpr (kLower) {
      _tile_stream_loadd(5, inputs + kRows * pitch + k, pitch);
      _tile_dpbusd(2, 5, 6);
      _tile_dpbusd(3, 5, 7);
    }
    look_ahead();
    pending.finish_some();
  }
  pending.finish_all();
}

void multiply(const Product& product) {
  const ByteRows rows(product);
  const ByteSink sink = sink_of(product);
  const auto* panel = static_cast<const uint8_t*>(product.weights);
  const int64_t pitch = rows.pitch;
  const int64_t panel_bytes = kTermsBytes + pitch * kTileColumns;
  const int64_t chunks = (rows.count + 2 * kRows - 1) / (2 * kRows) * ((pitch + kDepth - 1) / kDepth);
  const int64_t lines_per_chunk = (panel_bytes / kCacheLineBytes + chunks - 1) / chunks;
  configure(smaller<int64_t>(pitch, kDepth));
  Pending pending(rows, sink);
  for (int64_t column = 0; column < sink.channels; column += kTileColumns, panel += panel_bytes) {
    Lookahead look_ahead{panel + panel_bytes, lines_per_chunk};
    int64_t row = 0;
    for (; rows.count - row > kRows; row += 2 * kRows) {
      multiply_block<true>(rows.data + row * pitch, pitch, panel + kTermsBytes, look_ahead, pending);
      pending.take<true>(panel, column, row, smaller(row + 2 * kRows, rows.count));
    }
    if (row < rows.count) {
      multiply_block<false>(rows.data + row * pitch, pitch, panel + kTermsBytes, look_ahead, pending);
      pending.take<false>(panel, column, row, rows.count);
    }
  }
  // Tiles in use would be saved at every context switch, and keep the core out of its deep sleep.
  _tile_release();
  pending.finish_all();
}

int64_t pitch_for(int64_t depth) {
  return depth <= kDepth ? rounded_up<kChunkDepth>(depth) : rounded_up<kDepth>(depth);
}

}  // namespace

// With fewer rows or inputs, most of a tile would be padding, and moving its sums costs more than VNNI takes
// in all.
LINNET_DEFINE_PRODUCT_KERNEL(kAmxGemm){.name = "int8 gemm amx",
                                       .input = Number::kByte,
                                       .weights = Number::kByte,
                                       .least_rows = 8,
                                       .least_depth = 40,
                                       .pitch = pitch_for,
                                       .tile_rows = kRows,
                                       .multiply_adds_per_cycle = 256,
                                       .spans_panels = true,
                                       .streams_rows = true,
                                       .unfold = unfold,
                                       .multiply = multiply};

}  // namespace linnet::cpu
