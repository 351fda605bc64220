// The kernel behind every 8-bit convolution and matrix product but the depthwise ones.
//
// A block of output pixels is first unfolded into rows of a small matrix that stays in cache, unless its
// inputs are such a matrix already. That settles padding, strides, signedness and the ends of buffers, so one
// inner loop serves every layer. Sums are exact, so no division of the work can change a bit.
#include "backend/cpu/kernels/integer/bounded.h"
#include "backend/cpu/kernels/integer/unfold.h"

namespace linnet::cpu {
namespace {

// A panel is its channels' terms, an index, and the weights of each chunk.
//
// The index is empty unless there are several kinds of chunk. Then they are sorted by kind, because three
// tight loops beat a branch per chunk, and the index is an IndexHead and an IndexEntry for each chunk.
struct IndexHead {
  // In bytes of weights.
  uint32_t plain_end;
  uint32_t mirrored_end;
};

struct [[gnu::packed]] IndexEntry {
  uint32_t mirrors;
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

// Arm's in-order cores would pay for each extra instruction in the inner loop.
#if defined(__aarch64__)
constexpr bool kLooksAhead = false;
#else
constexpr bool kLooksAhead = true;
#endif

// Fetches the next panel a little at each chunk, so that it has all arrived when this one is done.
class Lookahead {
 public:
  Lookahead(const Chunks& chunks, const ByteRows& rows, int64_t first_row, int tile_rows) {
    const auto count = static_cast<uint32_t>(rows.count);
    per_chunk_ = (kChunkBytes * tile_rows + count - 1) / count;
    next_ = chunks.end + static_cast<uint32_t>(first_row) * kChunkBytes / count * (rows.pitch / kChunkDepth);
  }

  LINNET_INLINE void operator()() {
    if constexpr (kLooksAhead) {
      __builtin_prefetch(next_, 0, 2);
      next_ += per_chunk_;
    }
  }

 private:
  const int8_t* next_;
  int64_t per_chunk_;
};

template <int kVectors, int kRows>
LINNET_INLINE void multiply_chunks(IntVec (&sums)[kRows][kTileVectors], const uint8_t* first_row,
                                   int64_t pitch, const Chunks& chunks,
                                   [[maybe_unused]] Lookahead& look_ahead) {
#if defined(LINNET_JOINS_CHUNKS)
  // Offsets count up to 0 at the end of the joined chunks, so that stepping one also tests it.
  const int64_t joined = pitch & -(2 * kChunkDepth);
  first_row += joined;
#endif
  const uint8_t* rows[kRows];
  LINNET_UNROLL
  for (int row = 0; row < kRows; ++row) rows[row] = kept_apart(first_row + row * pitch);
  const int8_t* weights = chunks.weights;
#if defined(LINNET_GUARDS_CHUNKS)
  const auto* entry = reinterpret_cast<const IndexEntry*>(chunks.head + 1);
  for (const int8_t* end = chunks.weights + chunks.head->plain_end; weights != end; weights += kChunkBytes) {
    look_ahead();
    multiply_chunk<kVectors>(sums, rows, entry++->offset, weights);
  }
  for (const int8_t* end = chunks.weights + chunks.head->mirrored_end; weights != end;
       weights += kChunkBytes) {
    look_ahead();
    multiply_mirrored_chunk<kVectors>(sums, rows, entry->offset, weights, entry);
    ++entry;
  }
  for (; weights != chunks.end; weights += kChunkBytes) {
    look_ahead();
    multiply_guarded_chunk<kVectors>(sums, rows, entry++->offset, weights);
  }
#elif defined(LINNET_JOINS_CHUNKS)
  for (int64_t offset = -joined; offset != 0; offset += 2 * kChunkDepth)
    multiply_next_chunks<kVectors, 2>(sums, rows, offset, weights);
  if (joined != pitch) multiply_next_chunks<kVectors, 1>(sums, rows, 0, weights);
#else
  int64_t offset = 0;
  do {
    look_ahead();
    multiply_chunk<kVectors>(sums, rows, offset, weights);
    offset += kChunkDepth;
    weights += kChunkBytes;
  } while (weights != chunks.end);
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

// Rows [first, last), in tiles of kRows, times one panel.
template <int kRows, int kVectors = kTileVectors>
[[gnu::noinline]] void multiply_tiles(const ByteRows& rows, int64_t first, int64_t last, const uint8_t* panel,
                                      int64_t columns, const ByteSink& sink, uint8_t* output) {
  constexpr int kHeld = (kRows + kRowGroup - 1) / kRowGroup * kRowGroup;
  const int64_t pitch = rows.pitch;
  const Chunks chunks(panel, pitch);
  Lookahead look_ahead(chunks, rows, first, kRows);
  const uint8_t* inputs = rows.data + first * pitch;
  output += first * sink.pixel_stride;
  for (int64_t row = first; row < last; row += kRows) {
    IntVec sums[kHeld][kTileVectors];
    start_tile(sums, panel);
    if (rows.sums != nullptr) subtract_weight_zero_points<kRows>(sums, panel, rows.sums + row);
    exchange_rows(sums);
    multiply_chunks<kVectors>(sums, inputs, pitch, chunks, look_ahead);
    exchange_rows(sums);
    finish_tile<kRows>(sums, columns, panel, sink, output);
    inputs += kRows * pitch;
    output += kRows * sink.pixel_stride;
  }
}

#if defined(LINNET_BOUNDS_SUMS)
// The first `count` rows, in whole tiles, times the first kVectors vectors of a bounded panel.
template <int kVectors>
[[gnu::noinline]] void multiply_bounded_tiles(const ByteRows& rows, int64_t count, const uint8_t* panel,
                                              const ByteSink& sink, uint8_t* output) {
  const int64_t pitch = rows.pitch;
  Chunks chunks(kept_apart(panel), pitch);
  Lookahead look_ahead(chunks, rows, 0, kTileRows);
  BoundedSink bounded(panel, sink);
  IntVec starts[kRowGroup][kTileVectors];
  start_from_base(starts, panel, bounded.base());
  exchange_rows(starts);
  const auto* const first_sums = kept_apart(starts);
  const int32_t* row_sums = rows.sums;
  const uint8_t* const end = rows.data + count * pitch;
  for (const uint8_t* inputs = rows.data; inputs != end; inputs += kTileRows * pitch) {
    IntVec sums[kTileRows][kTileVectors];
    LINNET_UNROLL
    for (int row = 0; row < kTileRows; ++row) load_row(row, sums[row], first_sums[row % kRowGroup]);
    multiply_chunks<kVectors>(sums, inputs, pitch, chunks, look_ahead);
    exchange_rows(sums);
    if (row_sums != nullptr) [[unlikely]] {
      subtract_weight_zero_points<kTileRows>(sums, panel, row_sums);
      row_sums += kTileRows;
    }
    bounded.finish<kVectors>(sums, output);
  }
}

// Takes the whole tiles of a bounded panel that is full or half full, and returns how many rows that was.
LINNET_INLINE int64_t multiply_if_bounded(const ByteRows& rows, const uint8_t* panel, int64_t columns,
                                          const ByteSink& sink, uint8_t* output) {
  const int64_t count = rows.count / kTileRows * kTileRows;
  if (count == 0 || sink.kind != ByteSink::kRequantized || !has_mark(panel, kBounded)) return 0;
  if (columns >= kTileColumns) {
    multiply_bounded_tiles<kTileVectors>(rows, count, panel, sink, output);
  } else if (columns == kTileColumns / 2) {
    multiply_bounded_tiles<kTileVectors / 2>(rows, count, panel, sink, output);
  } else {
    return 0;
  }
  return count;
}
#endif

#if defined(LINNET_HAS_VNNI)
// One row has so few sums that each chunk would wait for the last, so the chunks take turns among several.
[[gnu::noinline]] void multiply_row(const ByteRows& given, const uint8_t* panel, const ByteSink& sink) {
  constexpr int kTurns = 4;
  const uint8_t* const row[] = {given.data};
  const int64_t pitch = given.pitch;
  for (int64_t column = 0; column < sink.channels; column += kTileColumns, panel += panel_bytes(pitch)) {
    IntVec sums[kTurns][1][kTileVectors]{};
    start_tile(sums[0], panel);
    if (given.sums != nullptr) subtract_weight_zero_points<1>(sums[0], panel, given.sums);
    const int8_t* weights = Chunks(panel, pitch).weights;
    int64_t offset = 0;
    for (; offset + kTurns * kChunkDepth <= pitch;
         offset += kTurns * kChunkDepth, weights += kTurns * kChunkBytes) {
      LINNET_UNROLL
      for (int turn = 0; turn < kTurns; ++turn)
        multiply_chunk<kTileVectors>(sums[turn], row, offset + turn * kChunkDepth,
                                     weights + turn * kChunkBytes);
    }
    for (; offset < pitch; offset += kChunkDepth, weights += kChunkBytes)
      multiply_chunk<kTileVectors>(sums[0], row, offset, weights);
    LINNET_UNROLL
    for (int i = kTileVectors; i < kTurns * kTileVectors; ++i)
      accumulate(sums[0][0][i % kTileVectors], raw(sums[i / kTileVectors][0][i % kTileVectors]));
    finish_tile<1>(sums[0], sink.channels - column, panel, sink, sink.data + column * sink.element_bytes);
  }
}
#endif

// What is left after whole tiles goes in halves, which takes less code than a tile of every height.
void multiply(const Product& product) {
  const ByteRows rows(product);
  const ByteSink sink = sink_of(product);
  const auto* panels = static_cast<const uint8_t*>(product.weights);
#if defined(LINNET_HAS_VNNI)
  if (rows.count == 1) return multiply_row(rows, panels, sink);
#endif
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
#if defined(LINNET_BOUNDS_SUMS)
    done = multiply_if_bounded(rows, panels, sink.channels - column, sink, output);
    if (done == rows.count) continue;
#endif
    if (kNarrowVectors < kTileVectors && sink.channels - column <= kNarrowVectors * kLanes) {
      take.template operator()<kTileRows, kNarrowVectors>();
    }
    take.template operator()<kTileRows>();
    if constexpr (kTileRows > 6) take.template operator()<4>();
    take.template operator()<2>();
    take.template operator()<1>();
  }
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
  ChunkWriter(uint8_t* panel, int64_t pitch, uint8_t zero)
      : weights_(reinterpret_cast<int8_t*>(panel + kTermsBytes + index_bytes(pitch))),
        head_(reinterpret_cast<IndexHead*>(panel + kTermsBytes)),
        first_guarded_(pitch / kChunkDepth) {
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
    const ChunkKind kind = choose_chunk(columns, mirrors);
    const int64_t place = make_room(kind);
    entries()[place] = {mirrors, static_cast<uint16_t>(offset)};
    int8_t* stored = weights_ + place * kChunkBytes;
    for (int v = 0; v < kTileVectors; ++v) store_byte_lanes(stored + v * kByteLanes, columns[v]);
    if (kind == kGuardedChunk) return multiply_guarded_chunk<kTileVectors>(sums, rows, 0, stored);
    multiply_mirrored_chunk<kTileVectors>(sums, rows, 0, stored, &mirrors);
#else
    __builtin_memcpy(weights_ + offset * kTileColumns, chunk, kChunkBytes);
    multiply_chunk<kTileVectors>(sums, rows, 0, chunk);
#endif
  }

 private:
#if defined(LINNET_GUARDS_CHUNKS)
  IndexEntry* entries() const { return reinterpret_cast<IndexEntry*>(head_ + 1); }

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
  [[maybe_unused]] int64_t first_guarded_;
  uint8_t zeros_[kByteLanes];
};

int64_t spare_bytes(const PanelShape& shape) { return shape.pitch * kTileColumns + kByteLanes; }

// The other terms are there already. The initial sums cancel whatever the chunks make of a row of zero
// points, their constants included.
void pack(const Packing& packing) {
  const int64_t pitch = packing.shape.pitch;
  uint8_t* const panel = packing.to;
  auto* const filters = reinterpret_cast<int8_t*>(packing.spare);
  __builtin_memset(filters, 0, spare_bytes(packing.shape));
  for (int64_t i = 0; i < packing.panel.channels; ++i)
    packing.filters.read_stored(packing.set, packing.panel.first_channel + i, filters + i * pitch);
#if defined(LINNET_BOUNDS_SUMS)
  mark_if_bounded(panel, filters, pitch, packing.input_zero);
#endif
  ChunkWriter writer(panel, pitch, packing.input_zero);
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
  }
  return head.plain_end % kChunkBytes == 0 && head.mirrored_end % kChunkBytes == 0 &&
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

LINNET_DEFINE_PRODUCT_KERNEL(kByteGemm){.name = "int8 gemm",
                                        .input = Number::kByte,
                                        .weights = Number::kByte,
                                        .format = &kFormat,
                                        .pitch = rounded_up<kChunkDepth>,
                                        .tile_rows = kTileRows,
                                        .multiply_adds_per_cycle = 32,
                                        .spans_panels = true,
                                        .signed_inputs = kSignedInputs,
                                        .reads_in_place = kRowGroup == 1,
                                        .unfold = unfold,
                                        .multiply = multiply};

}  // namespace linnet::cpu
