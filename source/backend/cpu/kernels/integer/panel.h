// The panels of the 8-bit matrix kernel, and their packer. Part of product.cpp.
#pragma once

#include "backend/cpu/kernels/integer/bounded.h"

namespace linnet::cpu {
namespace {

// A panel is its channels' terms, an index, and the weights of each chunk.
//
// The index is empty unless there are several kinds of chunk. Then they are sorted by kind, because four
// tight loops beat a branch per chunk, and the index is an IndexHead and an IndexEntry for each chunk.
struct IndexHead {
  // In bytes of weights.
  uint32_t coupled_end;
  uint32_t plain_end;
  uint32_t mirrored_end;
};

struct [[gnu::packed]] IndexEntry {
  union {
    uint32_t mirrors;
    // With low inputs no chunk is mirrored. Entry n then also says where a row's nth chunk has its weights.
    uint32_t place;
  };
  // Where the chunk's inputs are in a row.
  uint16_t offset;
};

LINNET_INLINE int64_t index_bytes([[maybe_unused]] int64_t pitch) {
#if defined(LINNET_GUARDS_CHUNKS)
  static_assert(kMostProductDepth <= UINT16_MAX);
  const int64_t bytes = sizeof(IndexHead) + pitch / kChunkDepth * sizeof(IndexEntry);
  return (bytes + kChunkBytes - 1) / kChunkBytes * kChunkBytes;
#else
  return 0;
#endif
}

int64_t panel_bytes(int64_t pitch) { return kTermsBytes + index_bytes(pitch) + pitch * kTileColumns; }

// A panel, ready for the inner loops.
struct Chunks {
  Chunks(const uint8_t* panel, int64_t pitch)
      : weights(reinterpret_cast<const int8_t*>(panel + kTermsBytes + index_bytes(pitch))),
        end(weights + pitch * kTileColumns),
        head(reinterpret_cast<const IndexHead*>(panel + kTermsBytes)) {}

  const int8_t* weights;
  const int8_t* end;
  const IndexHead* head;
};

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

// Lays out kByteLanes weights of each filter as chunks.
LINNET_INLINE void interleave(const int8_t* filters, int64_t pitch, int8_t* chunks) {
  if constexpr (kGroupDepth == sizeof(float)) {
    for (int v = 0; v < kTileVectors; ++v) {
      Vec groups[kLanes];
      LINNET_UNROLL
      for (int i = 0; i < kLanes; ++i)
        groups[i] = as<Vec>(load_byte_lanes(filters + (v * kLanes + i) * pitch));
      transpose(groups);
      LINNET_UNROLL
      for (int i = 0; i < kLanes; ++i)
        store_byte_lanes(chunks + (i * kTileVectors + v) * kByteLanes, as<Bytes>(groups[i]));
    }
  } else {
    for (int k = 0; k < kByteLanes; k += kGroupDepth) {
      for (int column = 0; column < kTileColumns; ++column, chunks += kGroupDepth)
        __builtin_memcpy(chunks, filters + column * pitch + k, kGroupDepth);
    }
  }
}

// Puts chunks in their places in a panel, and adds up what they make of a row of zero points.
class ChunkWriter {
 public:
  ChunkWriter(uint8_t* panel, const PanelShape& shape, uint8_t zero)
      : weights_(reinterpret_cast<int8_t*>(panel + kTermsBytes + index_bytes(shape.pitch))),
        head_(reinterpret_cast<IndexHead*>(panel + kTermsBytes)),
        shape_(shape),
        first_guarded_(shape.pitch / kChunkDepth) {
    store_byte_lanes(zeros_, splat_byte(zero));
#if defined(LINNET_GUARDS_CHUNKS)
    *head_ = {};
#endif
  }

  // `offset` is where the chunk's inputs are in a row.
  LINNET_INLINE void add(const int8_t* chunk, int64_t offset, IntVec (&sums)[kRowGroup][kTileVectors]) {
    const uint8_t* rows[kRowGroup];
    for (const uint8_t*& row : rows) row = zeros_;
#if defined(LINNET_GUARDS_CHUNKS)
    Bytes columns[] = {load_byte_lanes(chunk), load_byte_lanes(chunk + kByteLanes)};
    uint32_t mirrors = 0;
    const ChunkKind kind = choose_chunk(columns, !shape_.has_low_inputs, mirrors);
    const int64_t place = make_room(kind);
    entries()[place] = {{mirrors}, static_cast<uint16_t>(offset)};
    int8_t* stored = weights_ + place * kChunkBytes;
    for (int v = 0; v < kTileVectors; ++v) store_byte_lanes(stored + v * kByteLanes, columns[v]);
    if (kind == kGuardedChunk) return multiply_guarded_chunk<kTileVectors>(sums, rows, 0, stored);
    multiply_mirrored_chunk<kTileVectors>(sums, rows, 0, stored, &mirrors);
#else
    __builtin_memcpy(weights_ + offset * kTileColumns, chunk, kChunkBytes);
    multiply_chunk<kTileVectors>(sums, rows, 0, chunk);
#endif
  }

  LINNET_INLINE void finish() const {
#if defined(LINNET_GUARDS_CHUNKS)
    couple_chunks();
    for (uint32_t place = 0; shape_.has_low_inputs && place < shape_.pitch / kChunkDepth; ++place)
      entries()[entries()[place].offset / kChunkDepth].place = place * kChunkBytes;
#endif
  }

 private:
#if defined(LINNET_GUARDS_CHUNKS)
  IndexEntry* entries() const { return reinterpret_cast<IndexEntry*>(head_ + 1); }

  void exchange(int64_t a, int64_t b) const {
    const IndexEntry entry = entries()[a];
    entries()[a] = entries()[b];
    entries()[b] = entry;
    for (int at = 0; at < kChunkBytes; at += kByteLanes) {
      const Bytes bytes = load_byte_lanes(weights_ + a * kChunkBytes + at);
      store_byte_lanes(weights_ + a * kChunkBytes + at, load_byte_lanes(weights_ + b * kChunkBytes + at));
      store_byte_lanes(weights_ + b * kChunkBytes + at, bytes);
    }
  }

  // Brings to the front the plain chunks that find a partner among the next few.
  void couple_chunks() const {
    constexpr int64_t kMostTries = 4;
    int64_t done = 0;
    for (int64_t end = head_->plain_end / kChunkBytes; done + 1 < end;) {
      const int64_t last = smaller(done + kMostTries, end - 1);
      int64_t partner = done + 1;
      while (partner <= last && !can_couple(weights_ + done * kChunkBytes, weights_ + partner * kChunkBytes))
        ++partner;
      if (partner > last) {
        exchange(done, --end);
      } else {
        exchange(done + 1, partner);
        done += 2;
      }
    }
    head_->coupled_end = static_cast<uint32_t>(done * kChunkBytes);
  }

  // Guarded chunks fill the panel from its end. A plain one sends the first mirrored one to the back.
  LINNET_INLINE int64_t make_room(ChunkKind kind) {
    if (kind == kGuardedChunk) return --first_guarded_;
    const int64_t back = head_->mirrored_end / kChunkBytes;
    head_->mirrored_end += kChunkBytes;
    if (kind == kMirroredChunk) return back;
    const int64_t place = head_->plain_end / kChunkBytes;
    head_->plain_end += kChunkBytes;
    entries()[back] = entries()[place];
    for (int at = 0; at < kChunkBytes; at += kByteLanes)
      store_byte_lanes(weights_ + back * kChunkBytes + at,
                       load_byte_lanes(weights_ + place * kChunkBytes + at));
    return place;
  }
#endif

  int8_t* weights_;
  [[maybe_unused]] IndexHead* head_;
  [[maybe_unused]] const PanelShape& shape_;
  [[maybe_unused]] int64_t first_guarded_;
  uint8_t zeros_[kByteLanes];
};

int64_t spare_bytes(const PanelShape& shape) { return shape.pitch * kTileColumns + kByteLanes; }

#if defined(LINNET_GUARDS_CHUNKS)
// Moves a filter and its zero point as far towards a zero point of 0 as bytes allow. Its weights then lie
// around 0, where they make the cheapest chunks.
void centre(int8_t* filter, int64_t depth, int32_t& zero_point) {
  if (zero_point == 0) return;
  int8_t least = INT8_MAX;
  int8_t greatest = INT8_MIN;
  for (int64_t k = 0; k < depth; ++k) {
    least = smaller(least, filter[k]);
    greatest = larger(greatest, filter[k]);
  }
  const int32_t shift = smaller(larger(zero_point, greatest - INT8_MAX), least - INT8_MIN);
  for (int64_t k = 0; k < depth; ++k) filter[k] = static_cast<int8_t>(filter[k] - shift);
  zero_point -= shift;
}
#endif

// The other terms are there already. The initial sums cancel whatever the chunks make of a row of zero
// points, their constants included.
void pack(const Packing& packing) {
  const int64_t pitch = packing.shape.pitch;
  uint8_t* const panel = packing.to;
  auto* const filters = reinterpret_cast<int8_t*>(packing.spare);
  __builtin_memset(filters, 0, spare_bytes(packing.shape));
  for (int64_t i = 0; i < packing.panel.channels; ++i)
    packing.filters.read_stored(packing.set, packing.panel.first_channel + i, filters + i * pitch);
#if defined(LINNET_GUARDS_CHUNKS)
  auto* const zero_points = reinterpret_cast<int32_t*>(term_of(panel, kWeightZeroPoint));
  for (int64_t i = 0; i < packing.panel.channels; ++i)
    centre(filters + i * pitch, packing.shape.depth, zero_points[i]);
#endif
#if defined(LINNET_BOUNDS_SUMS)
  mark_if_bounded(panel, filters, pitch, packing.input_zero);
#endif
  ChunkWriter writer(panel, packing.shape, packing.input_zero);
  IntVec sums[kRowGroup][kTileVectors]{};
  IntVec weight_sums[kRowGroup][kTileVectors]{};
  uint8_t ones[kByteLanes];
  store_byte_lanes(ones, splat_byte(1));
  const uint8_t* rows_of_ones[kRowGroup];
  for (const uint8_t*& row : rows_of_ones) row = ones;
  for (int64_t first = 0; first < pitch; first += kByteLanes) {
    alignas(kByteLanes) int8_t chunks[kByteLanes * kTileColumns];
    interleave(filters + first, pitch, chunks);
    for (int64_t k = 0; k < smaller<int64_t>(kByteLanes, pitch - first); k += kChunkDepth) {
      writer.add(chunks + k * kTileColumns, first + k, sums);
      multiply_chunk<kTileVectors>(weight_sums, rows_of_ones, 0, chunks + k * kTileColumns);
    }
  }
  writer.finish();
  exchange_rows(sums);
  exchange_rows(weight_sums);
  for (int v = 0; v < kTileVectors; ++v) {
    store_byte_lanes(term_of(panel, kWeightSum) + v * kByteLanes, as<Bytes>(weight_sums[0][v]));
    store_byte_lanes(panel + (kInitialSum * kTileVectors + v) * kByteLanes,
                     as<Bytes>(-as<UintVec>(sums[0][v])));
  }
}

bool is_safe([[maybe_unused]] const uint8_t* panel, [[maybe_unused]] const PanelShape& shape) {
#if defined(LINNET_GUARDS_CHUNKS)
  const int64_t pitch = shape.pitch;
  const IndexHead& head = *Chunks(panel, pitch).head;
  const auto* entries = reinterpret_cast<const IndexEntry*>(&head + 1);
  for (int64_t chunk = 0; chunk < pitch / kChunkDepth; ++chunk) {
    if (entries[chunk].offset > pitch - kChunkDepth) return false;
    if (shape.has_low_inputs && entries[chunk].place > pitch * kTileColumns - kChunkBytes) return false;
  }
  return head.coupled_end % (2 * kChunkBytes) == 0 && head.coupled_end <= head.plain_end &&
         head.plain_end % kChunkBytes == 0 && head.mirrored_end % kChunkBytes == 0 &&
         head.plain_end <= head.mirrored_end && head.mirrored_end <= pitch * kTileColumns;
#else
  return true;
#endif
}

constexpr PanelFormat kFormat{
    .lanes = kTileColumns,
    .most_vectors = 1,
    .column_bytes = [](const PanelShape& shape) { return panel_bytes(shape.pitch) / kTileColumns; },
    .spare_bytes = spare_bytes,
    .pack = pack,
    .is_safe = is_safe};

}  // namespace
}  // namespace linnet::cpu
