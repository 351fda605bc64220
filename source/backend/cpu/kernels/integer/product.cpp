// The kernel behind every 8-bit convolution and matrix product but the depthwise ones.
//
// A block of output pixels is first unfolded into rows of a small matrix that stays in cache, unless its
// inputs are such a matrix already. That settles padding, strides, signedness and the ends of buffers, so one
// inner loop serves every layer. Sums are exact, so no division of the work can change a bit.
#include "backend/cpu/kernels/integer/trim.h"
#include "backend/cpu/kernels/integer/unfold.h"

namespace linnet::cpu {
namespace {

// Arm's in-order cores would pay for each extra instruction in the inner loop.
#if defined(__ARM_NEON)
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
  for (const int8_t* end = chunks.weights + chunks.head->coupled_end; weights != end;
       weights += 2 * kChunkBytes, entry += 2) {
    look_ahead();
    look_ahead();
    multiply_coupled_chunks<kVectors>(sums, rows, entry[0].offset, entry[1].offset, weights);
  }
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
  ptrdiff_t offset = 0;
  do {
    look_ahead();
    multiply_chunk<kVectors>(sums, rows, offset, weights);
    offset += kChunkDepth;
    weights += kChunkBytes;
  } while (weights != chunks.end);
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

#if defined(LINNET_GUARDS_CHUNKS)
// The same for all whole tiles, where `trim` has been over the rows.
template <int kVectors>
[[gnu::noinline]] void multiply_trimmed_tiles(const ByteRows& rows, const Excess* excess,
                                              const uint8_t* panel, int64_t columns, const ByteSink& sink,
                                              uint8_t* output) {
  const int64_t pitch = rows.pitch;
  const Chunks chunks(panel, pitch);
  const auto* const entries = reinterpret_cast<const IndexEntry*>(chunks.head + 1);
  Lookahead look_ahead(chunks, rows, 0, kTileRows);
  // The panel's own initial sums also cancel the constants of its guarded chunks.
  IntVec starts[kTileVectors];
  for (int v = 0; v < kTileVectors; ++v)
    starts[v] = as<IntVec>(load_term<UintVec>(panel, kWeightSum, v) * -excess->zero);
  for (int64_t row = 0; row + kTileRows <= rows.count; row += kTileRows, excess = excess->next()) {
    if (excess->count == Excess::kUntrimmed) {
      multiply_tiles<kTileRows, kVectors>(rows, row, row + kTileRows, panel, columns, sink, output);
      continue;
    }
    IntVec sums[kTileRows][kTileVectors];
    const uint8_t* inputs[kTileRows];
    LINNET_UNROLL
    for (int i = 0; i < kTileRows; ++i) {
      inputs[i] = kept_apart(rows.data + (row + i) * pitch);
      LINNET_UNROLL
      for (int v = 0; v < kTileVectors; ++v) sums[i][v] = starts[v];
    }
    if (rows.sums != nullptr) subtract_weight_zero_points<kTileRows>(sums, panel, rows.sums + row);
    const IndexEntry* entry = entries;
    for (const int8_t* weights = chunks.weights; weights != chunks.end; weights += kChunkBytes) {
      look_ahead();
      multiply_chunk<kVectors>(sums, inputs, entry++->offset, weights);
    }
    for (const ExtraChunk& extra : *excess) {
      const uint8_t* const lost[] = {extra.inputs[0], extra.inputs[1], extra.inputs[2], extra.inputs[3]};
      multiply_chunk<kVectors>(sums, lost, 0, chunks.weights + entries[extra.chunk].place);
    }
    finish_tile<kTileRows>(sums, columns, panel, sink, output + row * sink.pixel_stride);
  }
}

void unfold_and_trim(const Unfolding& unfolding, int64_t first, const Product& product) {
  unfold(unfolding, first, product);
  if (unfolding.excess_bytes > 0)
    trim(ByteRows(product), unfolding.image.zero ^ unfolding.image.flip, unfolding.excess_bytes,
         product.spare);
}
#endif

#if defined(__x86_64__)
// Chunks are sorted by kind, so each of its branches changes its way once in a panel.
LINNET_INLINE void multiply_nth_chunk(IntVec (&sums)[1][kTileVectors], const uint8_t* const (&row)[1],
                                      const Chunks& chunks, int64_t chunk) {
  const int64_t at = chunk * kChunkBytes;
  const int8_t* weights = chunks.weights + at;
#if defined(LINNET_GUARDS_CHUNKS)
  const IndexEntry* entry = reinterpret_cast<const IndexEntry*>(chunks.head + 1) + chunk;
  if (at < chunks.head->plain_end) return multiply_chunk<kTileVectors>(sums, row, entry->offset, weights);
  if (at < chunks.head->mirrored_end)
    return multiply_mirrored_chunk<kTileVectors>(sums, row, entry->offset, weights, entry);
  multiply_guarded_chunk<kTileVectors>(sums, row, entry->offset, weights);
#else
  multiply_chunk<kTileVectors>(sums, row, chunk * kChunkDepth, weights);
#endif
}

constexpr int kStreams = 4;
constexpr int kPrefetchBytes = 512;

// A single row waits for its weights, and memory delivers several distant streams faster than one. So it
// takes a panel of each stream at a time. Past the last panel, that is read again.
[[gnu::noinline]] void multiply_row(const ByteRows& given, const uint8_t* panels, const ByteSink& sink) {
  const uint8_t* const row[] = {given.data};
  const int64_t pitch = given.pitch;
  const int64_t last = (sink.channels - 1) / kTileColumns;
  const int64_t apart = last / kStreams + 1;
  const int64_t chunks = pitch / kChunkDepth;
  // Prefetching runs a little faster than the weights are read, so that it covers the next panel's terms too.
  const int64_t first_ahead = kTermsBytes + index_bytes(pitch) + kPrefetchBytes;
  const int64_t step = panel_bytes(pitch) / chunks;
  for (int64_t first = 0; first < apart; ++first) {
    const uint8_t* starts[kStreams];
    IntVec sums[kStreams][1][kTileVectors];
    LINNET_UNROLL
    for (int s = 0; s < kStreams; ++s) {
      starts[s] = kept_apart(panels + smaller(first + s * apart, last) * panel_bytes(pitch));
      start_tile(sums[s], starts[s]);
      if (given.sums != nullptr) subtract_weight_zero_points<1>(sums[s], starts[s], given.sums);
    }
    for (int64_t chunk = 0, ahead = first_ahead; chunk < chunks; ++chunk, ahead += step) {
      LINNET_UNROLL
      for (int s = 0; s < kStreams; ++s) {
        for (int line = 0; line < kChunkBytes; line += kCacheLineBytes)
          __builtin_prefetch(starts[s] + ahead + line);
        multiply_nth_chunk(sums[s], row, Chunks(starts[s], pitch), chunk);
      }
    }
    LINNET_UNROLL
    for (int s = 0; s < kStreams; ++s) {
      const int64_t column = (first + s * apart) * kTileColumns;
      if (column < sink.channels)
        finish_tile<1>(sums[s], sink.channels - column, starts[s], sink,
                       sink.data + column * sink.element_bytes);
    }
  }
}
#endif

// What is left after whole tiles goes in halves, which takes less code than a tile of every height.
void multiply(const Product& product) {
  const ByteRows rows(product);
  const ByteSink sink = sink_of(product);
  const auto* panels = static_cast<const uint8_t*>(product.weights);
#if defined(__x86_64__)
  if (rows.count == 1 && sink.channels > 2 * kTileColumns) return multiply_row(rows, panels, sink);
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
#if defined(LINNET_GUARDS_CHUNKS)
    if (product.spare != nullptr && rows.count >= kTileRows) {
      const auto tiles = sink.channels - column <= kNarrowVectors * kLanes
                             ? multiply_trimmed_tiles<kNarrowVectors>
                             : multiply_trimmed_tiles<kTileVectors>;
      tiles(rows, static_cast<const Excess*>(product.spare), panels, sink.channels - column, sink, output);
      done = rows.count / kTileRows * kTileRows;
    }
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
#if defined(LINNET_GUARDS_CHUNKS)
                                        .excess_bytes = excess_bytes,
                                        .unfold = unfold_and_trim,
#else
                                        .unfold = unfold,
#endif
                                        .multiply = multiply};

}  // namespace linnet::cpu
