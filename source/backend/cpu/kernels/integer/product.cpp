#include "backend/cpu/kernels/integer/product.h"

#include "backend/cpu/kernels/integer/tile.h"
#include "backend/cpu/kernels/integer/unfold.h"

namespace linnet::cpu {
namespace {

// A panel is its channels' terms, an index, and the weights of each step.
//
// The index is empty unless some steps need guarding. Then the plain steps come first, and the index has
// their count, followed by where in a row each step's inputs are. Two tight loops beat a branch per step.
LINNET_INLINE int64_t index_bytes([[maybe_unused]] int64_t pitch) {
#if defined(LINNET_GUARDS_STEPS)
  return ((pitch / kStepDepth + 1) * sizeof(uint32_t) + kStepBytes - 1) / kStepBytes * kStepBytes;
#else
  return 0;
#endif
}

int64_t panel_bytes(int64_t pitch) { return kTermsBytes + index_bytes(pitch) + pitch * kTileColumns; }

// A panel, ready for the inner loops.
struct Steps {
  Steps(const uint8_t* panel, int64_t pitch)
      : weights(reinterpret_cast<const int8_t*>(panel + kTermsBytes + index_bytes(pitch))),
        end(weights + pitch * kTileColumns),
        index(reinterpret_cast<const uint32_t*>(panel + kTermsBytes)) {}

  const int8_t* weights;
  const int8_t* end;
  const uint32_t* index;
};

template <int kVectors, int kRows>
LINNET_INLINE void multiply_steps(IntVec (&sums)[kRows][kTileVectors], const uint8_t* first_row,
                                  int64_t pitch, const Steps& steps) {
  const uint8_t* rows[kRows];
  LINNET_UNROLL
  for (int row = 0; row < kRows; ++row) rows[row] = kept_apart(first_row + row * pitch);
  const int8_t* weights = steps.weights;
#if defined(LINNET_GUARDS_STEPS)
  const int8_t* guarded = weights + int64_t{steps.index[0]} * kStepBytes;
  const uint32_t* offset = steps.index + 1;
  for (; weights != guarded; weights += kStepBytes) multiply_step<kVectors>(sums, rows, *offset++, weights);
  for (; weights != steps.end; weights += kStepBytes)
    multiply_guarded_step<kVectors>(sums, rows, *offset++, weights);
#else
  int64_t offset = 0;
  do {
    multiply_step<kVectors>(sums, rows, offset, weights);
    offset += kStepDepth;
    weights += kStepBytes;
  } while (weights != steps.end);
#endif
}

template <int kRows>
LINNET_INLINE void exchange_rows([[maybe_unused]] IntVec (&sums)[kRows][kTileVectors]) {
#if defined(LINNET_PAIRS_ROWS)
  LINNET_UNROLL
  for (int row = 0; row < kRows; row += 2) {
    LINNET_UNROLL
    for (int v = 0; v < kTileVectors; ++v) exchange_halves(sums[row][v], sums[row + 1][v]);
  }
#endif
}

// The sum of (x - a)(w - b) is that of (x - a) w, less b times that of x - a.
template <int kRows, int kHeld>
LINNET_INLINE void subtract_weight_zero_points(IntVec (&sums)[kHeld][kTileVectors], const uint8_t* panel,
                                               const int32_t* row_sums) {
  LINNET_UNROLL
  for (int v = 0; v < kTileVectors; ++v) {
    const auto zero_points = load_term<UintVec>(panel, kWeightZeroPoint, v);
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row) {
      sums[row][v] =
          as<IntVec>(as<UintVec>(sums[row][v]) - zero_points * static_cast<uint32_t>(row_sums[row]));
    }
  }
}

// Rows [first, last), in tiles of kRows, times one panel.
template <int kRows, int kVectors = kTileVectors>
[[gnu::noinline]] void multiply_tiles(const ByteRows& rows, int64_t first, int64_t last, const uint8_t* panel,
                                      int64_t columns, const Sink& sink, uint8_t* output) {
  constexpr int kHeld = (kRows + kRowGroup - 1) / kRowGroup * kRowGroup;
  const int64_t pitch = rows.pitch;
  const Steps steps(panel, pitch);
  const uint8_t* inputs = rows.data + first * pitch;
  output += first * sink.pixel_stride;
  for (int64_t row = first; row < last; row += kRows) {
    IntVec sums[kHeld][kTileVectors];
    start_tile(sums, panel);
    if (rows.sums != nullptr) subtract_weight_zero_points<kRows>(sums, panel, rows.sums + row);
    exchange_rows(sums);
    multiply_steps<kVectors>(sums, inputs, pitch, steps);
    exchange_rows(sums);
    finish_tile<kRows>(sums, columns, panel, sink, output);
    inputs += kRows * pitch;
    output += kRows * sink.pixel_stride;
  }
}

// What is left after whole tiles goes in halves, which takes less code than a tile of every height.
void multiply(const ByteRows& rows, const uint8_t* panels, const Sink& sink) {
  const int64_t stride = panel_bytes(rows.pitch);
  for (int64_t column = 0; column < sink.channels; column += kTileColumns, panels += stride) {
    uint8_t* output = sink.data + column * sink.element_bytes;
    int64_t done = 0;
    const auto take = [&]<int kRows, int kVectors = kTileVectors>() {
      const int64_t count = (rows.count - done) / kRows * kRows;
      if (count > 0)
        multiply_tiles<kRows, kVectors>(rows, done, done + count, panels, sink.channels - column, sink,
                                        output);
      done += count;
    };
    if (kNarrowVectors < kTileVectors && sink.channels - column <= kNarrowVectors * kLanes) {
      take.template operator()<kTileRows, kNarrowVectors>();
    }
    take.template operator()<kTileRows>();
    if constexpr (kTileRows > 6) take.template operator()<4>();
    take.template operator()<2>();
    take.template operator()<1>();
  }
}

LINNET_INLINE void pack_step(const int8_t* filters, int64_t pitch, int8_t* weights) {
  for (int k = 0; k < kStepDepth; k += kGroupDepth) {
    for (int column = 0; column < kTileColumns; ++column, weights += kGroupDepth) {
      __builtin_memcpy(weights, filters + column * pitch + k, kGroupDepth);
    }
  }
}

// The initial sums cancel whatever the steps make of a row of zero points, guards' constants included.
void pack(const int8_t* filters, int64_t pitch, uint8_t zero, uint8_t* panel) {
  uint8_t zeros[kByteLanes];
  store_byte_lanes(zeros, splat_byte(zero));
  const uint8_t* rows[kRowGroup];
  for (const uint8_t*& row : rows) row = zeros;
  IntVec sums[kRowGroup][kTileVectors]{};
  auto* weights = reinterpret_cast<int8_t*>(panel + kTermsBytes + index_bytes(pitch));
#if defined(LINNET_GUARDS_STEPS)
  auto* index = reinterpret_cast<uint32_t*>(panel + kTermsBytes);
  int64_t plain = 0;
  int64_t guarded = pitch / kStepDepth;
  for (int64_t k = 0; k < pitch; k += kStepDepth) {
    int8_t step[kStepBytes];
    pack_step(filters + k, pitch, step);
    const bool guard = needs_guard(step);
    const int64_t place = guard ? --guarded : plain++;
    index[1 + place] = static_cast<uint32_t>(k);
    __builtin_memcpy(weights + place * kStepBytes, step, kStepBytes);
    guard ? multiply_guarded_step<kTileVectors>(sums, rows, 0, step)
          : multiply_step<kTileVectors>(sums, rows, 0, step);
  }
  index[0] = static_cast<uint32_t>(plain);
#else
  for (int64_t k = 0; k < pitch; k += kStepDepth, weights += kStepBytes) {
    pack_step(filters + k, pitch, weights);
    multiply_step<kTileVectors>(sums, rows, 0, weights);
  }
#endif
  exchange_rows(sums);
  for (int v = 0; v < kTileVectors; ++v) {
    store_byte_lanes(panel + (kInitialSum * kTileVectors + v) * kByteLanes,
                     as<Bytes>(-as<UintVec>(sums[0][v])));
  }
}

}  // namespace

LINNET_DEFINE_KERNELS(ProductKernels){.signed_inputs = kSignedInputs,
                                      .tile_rows = kTileRows,
                                      .tile_columns = kTileColumns,
                                      .step_depth = kStepDepth,
                                      .panel_bytes = panel_bytes,
                                      .pack = pack,
                                      .unfold = unfold,
                                      .multiply = multiply};

}  // namespace linnet::cpu
