// Lays out the inputs of each output pixel as one row. Part of product.cpp.
//
// Rows are written from the first byte to the last in whole registers, each of which may run over into
// what is written next.
#pragma once

#include "backend/cpu/kernels/integer/finish.h"

namespace linnet::cpu {
namespace {

static_assert(kByteLanes <= kRowSlack);

// The input cell that a tap joins to an output, or -1.
LINNET_INLINE int64_t source_of(const Window& window, bool transposed, int64_t output, int64_t tap,
                                int64_t size) {
  int64_t cell = output * window.stride + tap * window.dilation - window.before;
  if (transposed) [[unlikely]] {
    const int64_t distance = output + window.before - tap * window.dilation;
    cell = distance % window.stride == 0 ? distance / window.stride : -1;
  }
  return cell >= 0 && cell < size ? cell : -1;
}

// For any pixel.
void unfold_pixel(const Unfolding& unfolding, const uint8_t* data, int64_t y, int64_t x, uint8_t* row) {
  const ByteImage image = unfolding.image;
  const Bytes flip = splat_byte(image.flip);
  const Bytes padding = splat_byte(image.zero) ^ flip;
  GuardedReader readable(image.end);
  for (int64_t i = 0; i < unfolding.rows.size; ++i) {
    const int64_t from_y = source_of(unfolding.rows, unfolding.transposed, y, i, image.height);
    for (int64_t j = 0; j < unfolding.columns.size; ++j, row += image.channels) {
      const int64_t from_x = source_of(unfolding.columns, unfolding.transposed, x, j, image.width);
      if (from_y < 0 || from_x < 0) {
        for (int64_t c = 0; c < image.channels; c += kByteLanes) store_byte_lanes(row + c, padding);
        continue;
      }
      const uint8_t* source = data + from_y * image.row_stride + from_x * image.pixel_stride;
      for (int64_t c = 0; c < image.channels; c += kByteLanes) {
        store_byte_lanes(row + c, load_byte_lanes(readable(source + c)) ^ flip);
      }
    }
  }
}

// The taps of one output along an axis that are inside the input.
struct Taps {
  Taps(const Window& window, int64_t output, int64_t size) : cell(output * window.stride - window.before) {
    int64_t end = cell + window.reach() - 1;
    for (last = window.size; last > 0 && end >= size; --last) end -= window.dilation;
    for (first = 0; first < last && cell < 0; ++first) cell += window.dilation;
  }

  // Where the first of them lies.
  int64_t cell;
  int64_t first;
  int64_t last;
};

// For a pixel at an edge, whose taps along a row are consecutive bytes.
LINNET_INLINE void unfold_clipped(const Unfolding& unfolding, const uint8_t* data, const Taps& rows,
                                  int64_t x, uint8_t* row, GuardedReader& readable) {
  const ByteImage image = unfolding.image;
  const Bytes flip = splat_byte(image.flip);
  const Bytes padding = splat_byte(image.zero) ^ flip;
  const Taps columns(unfolding.columns, x, image.width);
  const int64_t row_length = unfolding.columns.size * image.channels;
  const int64_t length = (columns.last - columns.first) * image.channels;
  const int64_t row_step = unfolding.rows.dilation * image.row_stride;
  const uint8_t* const end = row + unfolding.rows.size * row_length;
  uint8_t* run = row + rows.first * row_length + columns.first * image.channels;
  int64_t source = rows.cell * image.row_stride + columns.cell * image.pixel_stride;
  for (int64_t left = rows.last - rows.first; left > 0; --left, run += row_length, source += row_step) {
    for (; row < run; row += kByteLanes) store_byte_lanes(row, padding);
    for (int64_t c = 0; c < length; c += kByteLanes) {
      store_byte_lanes(run + c, load_byte_lanes(readable(data + source + c)) ^ flip);
    }
    row = run + length;
  }
  for (; row < end; row += kByteLanes) store_byte_lanes(row, padding);
}

// Pixels whose windows are `runs` runs of consecutive bytes, all of them well inside the image.
struct Runs {
  int64_t pixels;
  int64_t pixel_step;
  int64_t runs;
  int64_t run_step;
  int64_t length;
};

// For runs of at most kSize bytes. kRuns is their number, or 0 for any.
template <int kSize, int kRuns = 0>
LINNET_INLINE void copy_short_runs(const Runs& runs, const uint8_t* source, uint8_t flip, uint8_t* row,
                                   int64_t pitch) {
  typedef uint8_t Run __attribute__((vector_size(kSize), aligned(1), may_alias));
  for (int64_t pixel = 0; pixel < runs.pixels; ++pixel, source += runs.pixel_step, row += pitch) {
    const uint8_t* from = source;
    uint8_t* to = row;
    for (int64_t run = 0; run < (kRuns > 0 ? kRuns : runs.runs);
         ++run, from += runs.run_step, to += runs.length)
      *reinterpret_cast<Run*>(to) = *reinterpret_cast<const Run*>(from) ^ flip;
  }
}

// Short runs, such as those of a picture's three channels, go faster in short registers.
void copy_runs(Runs runs, const uint8_t* source, uint8_t flip, uint8_t* row, int64_t pitch) {
  if (runs.runs == 1 && runs.pixel_step == pitch)
    runs = {1, 0, 1, 0, (runs.pixels - 1) * pitch + runs.length};
  if (runs.length <= 16 && runs.runs == 3) return copy_short_runs<16, 3>(runs, source, flip, row, pitch);
  if (runs.length <= 16) return copy_short_runs<16>(runs, source, flip, row, pitch);
  if constexpr (kByteLanes >= 32) {
    if (runs.length <= 32) return copy_short_runs<32>(runs, source, flip, row, pitch);
  }
  for (int64_t pixel = 0; pixel < runs.pixels; ++pixel, source += runs.pixel_step, row += pitch) {
    const uint8_t* from = source;
    uint8_t* to = row;
    for (int64_t run = 0; run < runs.runs; ++run, from += runs.run_step, to += runs.length) {
      for (int64_t c = 0; c < runs.length; c += kByteLanes)
        store_byte_lanes(to + c, load_byte_lanes(from + c) ^ flip);
    }
  }
}

// Output pixels [first, last) of line y.
void unfold_line(const Unfolding& unfolding, const uint8_t* data, int64_t y, int64_t first, int64_t last,
                 uint8_t* row, int64_t pitch, GuardedReader& readable) {
  const ByteImage& image = unfolding.image;
  const Window& rows = unfolding.rows;
  const Window& columns = unfolding.columns;
  if (unfolding.transposed || (columns.size > 1 && columns.dilation * image.pixel_stride != image.channels)) {
    for (int64_t x = first; x < last; ++x, row += pitch) unfold_pixel(unfolding, data, y, x, row);
    return;
  }
  const Taps taps(rows, y, image.height);
  const auto left = [&](int64_t x) { return x * columns.stride - columns.before; };
  // The pixels [start, end) need no care.
  int64_t start = last;
  int64_t end = last;
  if (taps.last - taps.first == rows.size) {
    const int64_t bottom = taps.cell + rows.reach() - 1;
    const auto is_inside = [&](int64_t x) {
      const int64_t right = left(x) + columns.reach() - 1;
      const int64_t reach =
          bottom * image.row_stride + right * image.pixel_stride + image.channels + kByteLanes;
      return right < image.width && reach <= image.end - data;
    };
    for (start = first; start < last && left(start) < 0;) ++start;
    while (end > start && !is_inside(end - 1)) --end;
  }
  for (int64_t x = first; x < last;) {
    if (x == start && end > start) {
      copy_runs({end - x, columns.stride * image.pixel_stride, rows.size, rows.dilation * image.row_stride,
                 columns.size * image.channels},
                data + taps.cell * image.row_stride + left(x) * image.pixel_stride, image.flip,
                row + (x - first) * pitch, pitch);
      x = end;
    } else {
      unfold_clipped(unfolding, data, taps, x, row + (x - first) * pitch, readable);
      ++x;
    }
  }
}

void sum_rows(const ByteRows rows, uint8_t zero) {
  const int32_t zero_point = kSignedInputs ? static_cast<int8_t>(zero) : zero;
  const int64_t whole = (rows.depth - 1) / kByteLanes * kByteLanes;
  Bytes last_mask{};
  for (int lane = 0; lane < kByteLanes; ++lane) last_mask[lane] = whole + lane < rows.depth ? UINT8_MAX : 0;
  for (int64_t row = 0; row < rows.count; ++row) {
    const uint8_t* inputs = rows.data + row * rows.pitch;
    IntVec sums = sum_inputs(load_byte_lanes(inputs + whole) & last_mask);
    for (int64_t k = 0; k < whole; k += kByteLanes) sums += sum_inputs(load_byte_lanes(inputs + k));
    int32_t sum = -zero_point * static_cast<int32_t>(rows.depth);
    for (int lane = 0; lane < kLanes; ++lane) sum += sums[lane];
    rows.sums[row] = sum;
  }
}

#if defined(LINNET_PAIRS_ROWS)
void pair_rows(const ByteRows rows) {
  for (int64_t row = 0; row < rows.count; row += 2) {
    uint8_t* upper = rows.data + row * rows.pitch;
    for (int64_t k = 0; k < rows.pitch; k += kByteLanes) {
      auto a = as<IntVec>(load_byte_lanes(upper + k));
      auto b = as<IntVec>(load_byte_lanes(upper + rows.pitch + k));
      exchange_halves(a, b);
      store_byte_lanes(upper + k, as<Bytes>(a));
      store_byte_lanes(upper + rows.pitch + k, as<Bytes>(b));
    }
  }
}
#endif

void unfold_unpaired(const Unfolding& unfolding, int64_t first, const Product& product) {
  const ByteRows rows(product);
  const int64_t width = unfolding.output_width;
  const int64_t line = first / width;
  int64_t x = first % width;
  int64_t y = line % unfolding.output_height;
  int64_t batch = line / unfolding.output_height;
  GuardedReader readable(unfolding.image.end);
  for (int64_t done = 0; done < rows.count; x = 0) {
    const int64_t count = smaller(rows.count - done, width - x);
    unfold_line(unfolding, unfolding.image.data + batch * unfolding.batch_stride, y, x, x + count,
                rows.data + done * rows.pitch, rows.pitch, readable);
    done += count;
    if (++y == unfolding.output_height) {
      y = 0;
      ++batch;
    }
  }
  if (rows.sums != nullptr) sum_rows(rows, unfolding.image.zero ^ unfolding.image.flip);
}

[[maybe_unused]] void unfold(const Unfolding& unfolding, int64_t first, const Product& product) {
  unfold_unpaired(unfolding, first, product);
#if defined(LINNET_PAIRS_ROWS)
  pair_rows(ByteRows(product));
#endif
}

}  // namespace
}  // namespace linnet::cpu
