// Plain chunks for any weights, where the inputs are mostly small. Part of product.cpp.
//
// Without VNNI, a pair of products can saturate only if its inputs sum past 256. After a ReLU or the like,
// few do. So once a tile of rows is unfolded, each chunk with such a pair is trimmed: its inputs are cut down
// to 128, and what they lose becomes an extra chunk. Both parts are safe, and all the panels share the work.
//
// A tile with more such chunks than the panels repay stays as it is, and takes their guarded chunks.
#pragma once

#include "backend/cpu/kernels/integer/panel.h"

#if defined(LINNET_GUARDS_CHUNKS)
namespace linnet::cpu {
namespace {

struct ExtraChunk {
  uint8_t inputs[kTileRows][kChunkDepth];
  // Which of a row's chunks it adds to.
  uint32_t chunk;
};

// Each whole tile has one of these in Product::spare, followed by room for its extra chunks.
struct Excess {
  static constexpr int32_t kUntrimmed = -1;

  LINNET_INLINE const ExtraChunk* begin() const { return reinterpret_cast<const ExtraChunk*>(this + 1); }
  LINNET_INLINE const ExtraChunk* end() const { return begin() + count; }
  LINNET_INLINE const Excess* next() const {
    return reinterpret_cast<const Excess*>(reinterpret_cast<const uint8_t*>(this) + bytes);
  }

  int32_t count;
  uint32_t bytes;
  // The inputs' zero point.
  uint32_t zero;
};

// An extra chunk costs about what this many guarded ones save by being plain.
constexpr int kGuardedPerExtra = 3;

int64_t excess_bytes(const uint8_t* panel, const PanelShape& shape) {
  const int64_t guarded =
      shape.pitch / kChunkDepth - Chunks(panel, shape.pitch).head->plain_end / kChunkBytes;
  if (!shape.has_low_inputs || guarded < kGuardedPerExtra) return 0;
  return static_cast<int64_t>(sizeof(Excess) + guarded / kGuardedPerExtra * sizeof(ExtraChunk)) / kTileRows;
}

// Notes the chunks that need trimming, and returns how many there are, unless that is more than `most`.
LINNET_INLINE int32_t find_unsafe_chunks(const uint8_t* tile, int64_t pitch, ExtraChunk* extras,
                                         int64_t most) {
  int32_t count = 0;
  for (int64_t first = 0; first < pitch; first += kByteLanes) {
    Bytes rows[kTileRows];
    LINNET_UNROLL
    for (int row = 0; row < kTileRows; ++row) rows[row] = load_byte_lanes(tile + row * pitch + first);
    const uint32_t present = (1U << smaller<int64_t>((pitch - first) / kChunkDepth, kLanes)) - 1;
    for (uint32_t unsafe = unsafe_quads(rows) & present; unsafe != 0; unsafe &= unsafe - 1) {
      if (count == most) return Excess::kUntrimmed;
      extras[count++].chunk = first / kChunkDepth + __builtin_ctz(unsafe);
    }
  }
  return count;
}

void trim(const ByteRows& rows, uint8_t zero, int64_t row_bytes, void* spare) {
  using Quads = uint8_t __attribute__((vector_size(sizeof(ExtraChunk::inputs))));
  using Lanes = uint32_t __attribute__((vector_size(sizeof(Quads))));
  const auto tile_bytes = static_cast<uint32_t>(row_bytes * kTileRows);
  const auto most = static_cast<int64_t>((tile_bytes - sizeof(Excess)) / sizeof(ExtraChunk));
  const int64_t pitch = rows.pitch;
  for (int64_t tile = 0; tile < rows.count / kTileRows; ++tile) {
    uint8_t* const inputs = rows.data + tile * kTileRows * pitch;
    auto* const excess = reinterpret_cast<Excess*>(static_cast<uint8_t*>(spare) + tile * tile_bytes);
    auto* const extras = reinterpret_cast<ExtraChunk*>(excess + 1);
    const int32_t count = find_unsafe_chunks(inputs, pitch, extras, most);
    *excess = {count, tile_bytes, zero};
    for (int32_t i = 0; i < count; ++i) {
      uint8_t* const chunk = inputs + int64_t{extras[i].chunk} * kChunkDepth;
      Lanes whole;
      LINNET_UNROLL
      for (int row = 0; row < kTileRows; ++row) whole[row] = read_unaligned<uint32_t>(chunk + row * pitch);
      const Quads kept = smaller(as<Quads>(whole), Quads{} + kSignBit);
      write_unaligned(extras[i].inputs, as<Quads>(whole) - kept);
      LINNET_UNROLL
      for (int row = 0; row < kTileRows; ++row)
        write_unaligned<uint32_t>(chunk + row * pitch, as<Lanes>(kept)[row]);
    }
  }
}

}  // namespace
}  // namespace linnet::cpu
#endif
