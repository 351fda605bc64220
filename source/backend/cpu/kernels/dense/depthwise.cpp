#include "backend/cpu/kernels/dense/depthwise.h"

#include "backend/cpu/kernels/dense/depthwise_prefetch.h"
#include "trim/kept.h"

namespace linnet::cpu {
namespace {

// The taps of one output that fall inside the input.
struct Taps {
  int64_t first;
  int64_t end;
  // The input that the first of them meets.
  int64_t input;
};

LINNET_INLINE Taps taps_inside(const Window& axis, int64_t inputs, int64_t output) {
  const int64_t first = axis.taps_before(output, 0);
  return {first, axis.taps_before(output, inputs),
          output * axis.stride - axis.before + first * axis.dilation};
}

LINNET_INLINE int64_t weights_per_vector(const Depthwise& job) {
  return (1 + job.rows.size * job.columns.size) * kLanes;
}

// kVectors vectors of one output pixel, from `channel` on. Only a single vector may be short.
template <int kVectors>
LINNET_INLINE void convolve_channels(const Depthwise& job, const Taps& rows, const Taps& columns,
                                     int64_t channel, Real* output) {
  const int64_t rest = kVectors == 1 ? job.channels - channel : kLanes;
  const int64_t next_vector = weights_per_vector(job);
  const int64_t bias = channel / kLanes * next_vector;
  Vec sums[kVectors];
  LINNET_UNROLL
  for (int i = 0; i < kVectors; ++i) sums[i] = load(reals(job.weights) + bias + i * next_vector);
  for (int64_t tap_row = rows.first, y = rows.input; tap_row < rows.end; ++tap_row, y += job.rows.dilation) {
    const Real* input = reals(job.input) + (y & job.row_mask) * job.input_row_stride +
                        columns.input * job.input_stride + channel;
    const int64_t weights = bias + (1 + tap_row * job.columns.size) * kLanes;
    for (int64_t tap = columns.first; tap < columns.end;
         ++tap, input += job.columns.dilation * job.input_stride) {
      LINNET_UNROLL
      for (int i = 0; i < kVectors; ++i) {
        accumulate(sums[i], load_up_to(input + i * kLanes, rest),
                   load(reals(job.weights) + weights + i * next_vector + tap * kLanes));
      }
    }
  }
  Limiter(job.low, job.high).apply(sums);
  LINNET_UNROLL
  for (int i = 0; i < kVectors; ++i) store_up_to(output + channel + i * kLanes, sums[i], rest);
}

// Any window, a pixel at a time: columns [x, end) of row y.
[[gnu::noinline]] void convolve_pixels(const Depthwise& job, int64_t y, int64_t x, int64_t end) {
  constexpr int kVectors = 4;
  const Taps rows = taps_inside(job.rows, job.input_rows, y);
  for (; x < end; ++x) {
    const Taps columns = taps_inside(job.columns, job.input_columns, x);
    Real* output = reals(job.output) + (y - job.first_row) * job.output_row_stride + x * job.output_stride;
    int64_t channel = 0;
    for (; channel + kVectors * kLanes <= job.channels; channel += kVectors * kLanes) {
      convolve_channels<kVectors>(job, rows, columns, channel, output);
    }
    for (; channel < job.channels; channel += kLanes)
      convolve_channels<1>(job, rows, columns, channel, output);
  }
}

void convolve_each(const Depthwise& job) {
  for (int64_t y = job.first_row; y < job.end_row; ++y) convolve_pixels(job, y, 0, job.output_columns);
}

[[gnu::noinline]] void store_short_pixels(Real* output, int64_t stride, const Vec* sums, int pixels,
                                          int channels) {
  for (int pixel = 0; pixel < pixels; ++pixel) store_partial(output + pixel * stride, sums[pixel], channels);
}

// The most rows in a window that tiles take.
constexpr int kMostTapRows = 32;

// What the tiles of one output row share.
struct Row {
  // The input rows that are not padding, and the first one's weights in elements from the bias.
  const Real* inputs[kMostTapRows];
  int64_t count;
  int64_t weights_offset;
  // A tile whose last pixel lies further along than this would load past the input's end.
  int64_t last_safe_offset;
};

[[gnu::noinline]] void find_row(const Depthwise& job, int64_t y, Row& row) {
  const Taps taps = taps_inside(job.rows, job.input_rows, y);
  row.count = taps.end - taps.first;
  row.weights_offset = (1 + taps.first * job.columns.size) * kLanes;
  const Real* highest = reals(job.input);
#pragma GCC unroll 1
  for (int64_t i = 0; i < row.count; ++i) {
    row.inputs[i] =
        reals(job.input) + ((taps.input + i * job.rows.dilation) & job.row_mask) * job.input_row_stride;
    keep_in_register(row.inputs[i]);
    highest = larger(highest, row.inputs[i]);
  }
  row.last_safe_offset = (reals(job.input_end) - highest) - (job.channels + kLanes - 1) / kLanes * kLanes;
}

// The sums of neighbouring outputs, for one vector of channels.
template <int kPixels>
struct Tile {
  LINNET_INLINE explicit Tile(const Real* bias) {
    LINNET_UNROLL
    for (Vec& sum : sums) sum = load(bias);
  }

  // Adds neighbouring taps of one kernel row. It loads each of their inputs once, if `exists(column)`.
  template <int kTaps, int kStride>
  LINNET_INLINE void add(const Real* input, int64_t step, const Real* weights, auto exists) {
    Vec factors[kTaps];
    LINNET_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) factors[tap] = load(weights + tap * kLanes);
    LINNET_UNROLL
    for (int column = 0; column < (kPixels - 1) * kStride + kTaps; ++column) {
      if (!exists(column)) [[unlikely]] {
        input += step;
        continue;
      }
      const Vec value = load_and_step(input, step);
      LINNET_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) {
        const int start = column - tap;
        if (start < 0 || start % kStride != 0 || start / kStride >= kPixels) continue;
        accumulate(sums[start / kStride], value, factors[tap]);
      }
    }
  }

  LINNET_INLINE void finish(const Limiter& limiter, Real* output, int64_t stride, int64_t channels) {
    limiter.apply(sums);
    if (channels < kLanes) [[unlikely]] {
      Vec spilled[kPixels];
      LINNET_UNROLL
      for (int pixel = 0; pixel < kPixels; ++pixel) spilled[pixel] = sums[pixel];
      return store_short_pixels(output, stride, spilled, kPixels, static_cast<int>(channels));
    }
    LINNET_UNROLL
    for (const Vec& sum : sums) store_and_step(output, sum, stride);
  }

  Vec sums[kPixels];
};

// The rows of a window of a usual width and stride, each taken at once.
template <int kTaps, int kStride, int kPixelCount>
struct UsualRow {
  static constexpr int kPixels = kPixelCount;
  static constexpr int kSpan = (kPixels - 1) * kStride + kTaps;
  // How many inputs at either end may be padding.
  static constexpr int kMargin = kTaps / 2;

  // For the tile that starts with output `x`.
  LINNET_INLINE UsualRow(const Depthwise& job, int64_t x)
      : origin(x * kStride - job.columns.before), end(smaller<int64_t>(job.input_columns - origin, kSpan)) {}

  LINNET_INLINE static int64_t taps(const Depthwise& /*job*/) { return kTaps; }
  LINNET_INLINE bool suits() const { return -origin <= kMargin && end >= kSpan - kMargin; }
  LINNET_INLINE void add_to(Tile<kPixels>& tile, const Depthwise& /*job*/, const Real* input, int64_t stride,
                            const Real* weights) const {
    tile.template add<kTaps, kStride>(input, stride, weights, [&](int column) {
      return (column >= kMargin || column >= -origin) && (column < kSpan - kMargin || column < end);
    });
  }

  // The tile's first input, and how many from there on it reads.
  int64_t origin;
  int64_t end;
};

// The rows of any window, a few taps at a time.
struct AnyRow {
  static constexpr int kPixels = 8;

  LINNET_INLINE AnyRow(const Depthwise& job, int64_t x)
      : origin(x * job.columns.stride - job.columns.before),
        end(smaller(job.input_columns - origin, job.columns.reach(kPixels))) {}

  LINNET_INLINE static int64_t taps(const Depthwise& job) { return job.columns.size; }
  LINNET_INLINE static bool suits() { return true; }
  LINNET_INLINE void add_to(Tile<kPixels>& tile, const Depthwise& job, const Real* input, int64_t stride,
                            const Real* weights) const {
    const Window& window = job.columns;
    const auto columns = static_cast<uint64_t>(job.input_columns);
    // It says whether each input in turn exists.
    const auto walk = [&](int64_t first, int64_t step) {
      return [&, step, next = static_cast<uint64_t>(origin + first - step)](int /*column*/) mutable {
        keep_in_register(next);
        return (next += step) < columns;
      };
    };
    int64_t tap = 0;
    for (; !kNeon && window.dilation == 1 && window.stride == 1 && tap + 6 <= window.size; tap += 6)
      tile.add<6, 1>(input + tap * stride, stride, weights + tap * kLanes, walk(tap, 1));
    for (; window.dilation == 1 && window.stride <= 2 && tap + 3 <= window.size; tap += 3) {
      if (window.stride == 1) {
        tile.add<3, 1>(input + tap * stride, stride, weights + tap * kLanes, walk(tap, 1));
      } else {
        tile.add<3, 2>(input + tap * stride, stride, weights + tap * kLanes, walk(tap, 1));
      }
    }
    for (; tap < window.size; ++tap) {
      const int64_t first = tap * window.dilation;
      tile.add<1, 1>(input + first * stride, stride * window.stride, weights + tap * kLanes,
                     walk(first, window.stride));
    }
  }

  int64_t origin;
  int64_t end;
};

// For rows of at least a tile. The last tile overlaps the one before it.
template <typename WindowRow>
[[gnu::flatten]] void convolve_tiles(const Depthwise& job) {
  constexpr int kPixels = WindowRow::kPixels;
  const int64_t stride = job.input_stride;
  const int64_t next_vector = weights_per_vector(job);
  const Limiter limiter(job.low, job.high);
  Row row;
  for (int64_t y = job.first_row; y < job.end_row; ++y) {
    find_row(job, y, row);
    for (int64_t next = 0; next < job.output_columns; next += kPixels) {
      const int64_t x = smaller(next, job.output_columns - kPixels);
      const WindowRow window(job, x);
      if (!window.suits() || (window.origin + window.end - 1) * stride > row.last_safe_offset) [[unlikely]] {
        convolve_pixels(job, y, next, x + kPixels);
        continue;
      }
      Real* output = reals(job.output) + (y - job.first_row) * job.output_row_stride + x * job.output_stride;
      const Real* bias = reals(job.weights);
      for (int64_t channel = 0; channel < job.channels; channel += kLanes, bias += next_vector) {
        if (kPrefetchesPixels && job.cold) [[unlikely]] {
          prefetch_next_pixels(job, output, kPixels, job.output_stride, channel);
          for (int64_t i = larger<int64_t>(row.count - job.rows.stride, 0);
               job.row_mask == -1 && i < row.count; ++i)
            prefetch_next_pixels(job, row.inputs[i] + window.origin * stride, kPixels * job.columns.stride,
                                 stride, channel);
        }
        Tile<kPixels> tile(bias);
        const Real* weights = bias + row.weights_offset;
#pragma GCC unroll 1
        for (int64_t i = 0; i < row.count; ++i, weights += WindowRow::taps(job) * kLanes)
          window.add_to(tile, job, row.inputs[i] + (window.origin * stride + channel), stride, weights);
        tile.finish(limiter, output + channel, job.output_stride, job.channels - channel);
      }
    }
  }
}

// Images are most often a multiple of 7 or of 8 wide.
template <int kTaps, int kStride>
DepthwiseKernel choose_tile(int64_t columns) {
  if (columns < 4) return convolve_each;
  if (columns < 7) return convolve_tiles<UsualRow<kTaps, kStride, 4>>;
  // On NEON, sweeps take most layers, and a second width would not be worth its size.
  if constexpr (!kNeon) {
    if ((columns + 6) / 7 != (columns + 7) / 8) return convolve_tiles<UsualRow<kTaps, kStride, 8>>;
  }
  return convolve_tiles<UsualRow<kTaps, kStride, 7>>;
}

DepthwiseKernel choose_along_rows(const Window& rows, const Window& columns, int64_t output_columns);

// With stride 1, outputs that are a dilation apart make an ordinary layer of the inputs that are as far
// apart.
void convolve_dilated(const Depthwise& job) {
  const int64_t dilation = job.columns.dilation;
  Depthwise phase = job;
  phase.columns.dilation = 1;
  phase.input_stride *= dilation;
  phase.output_stride *= dilation;
  for (int64_t x = 0; x < dilation; ++x) {
    const int64_t origin = x - job.columns.before;
    const int64_t first = (origin % dilation + dilation) % dilation;
    phase.columns.before = (first - origin) / dilation;
    phase.input = reals(job.input) + first * job.input_stride;
    phase.input_columns = (job.input_columns - first + dilation - 1) / dilation;
    phase.output = reals(job.output) + x * job.output_stride;
    phase.output_columns = (job.output_columns - x + dilation - 1) / dilation;
    choose_along_rows(phase.rows, phase.columns, phase.output_columns)(phase);
  }
}

// With taps that lie apart, a tile loads an input for each product, and saves only on weights. That is worth
// less than reading wide pixels in the order of memory.
void convolve_unshared(const Depthwise& job) {
  constexpr int64_t kWidePixel = 8 * kLanes;
  job.channels < kWidePixel ? convolve_tiles<AnyRow>(job) : convolve_each(job);
}

[[gnu::noinline]] DepthwiseKernel choose_along_rows(const Window& rows, const Window& columns,
                                                    int64_t output_columns) {
  if (rows.size > kMostTapRows) return convolve_each;
  const bool usual = columns.size == 3 && columns.dilation == 1;
  if (usual && columns.stride == 1) return choose_tile<3, 1>(output_columns);
#if !defined(__aarch64__)
  // On aarch64, a sweep takes nearly all of these.
  if (usual && columns.stride == 2) return choose_tile<3, 2>(output_columns);
#endif
  if (!keeps(trim::kOtherDepthwise)) return convolve_each;
  const DepthwiseKernel any = output_columns < AnyRow::kPixels ? convolve_each : convolve_tiles<AnyRow>;
  if (columns.dilation != 1 && columns.stride == 1 && output_columns >= 4 * columns.dilation)
    return convolve_dilated;
  if (columns.dilation != 1) return output_columns < AnyRow::kPixels ? convolve_each : convolve_unshared;
  if (columns.size == 5 && columns.stride == 1) return choose_tile<5, 1>(output_columns);
  if (columns.size == 5 && columns.stride == 2) return choose_tile<5, 2>(output_columns);
  if (output_columns < 7) return any;
  if (columns.size == 7 && columns.stride == 1) return convolve_tiles<UsualRow<7, 1, 7>>;
  // On a phone, these rarer windows would not be worth their size.
  if constexpr (!kNeon) {
    if (columns.size == 7 && columns.stride == 2) return convolve_tiles<UsualRow<7, 2, 7>>;
    if (columns.size == 1 && columns.stride == 1) return convolve_tiles<UsualRow<1, 1, 7>>;
  }
  return any;
}

// A tile that runs down the image, for a window that is one column. Its rows may all compete
// for one set of the cache, so they are few, and each takes a whole line at once.
constexpr int kColumnVectors = 2;

LINNET_INLINE void convolve_column_tile(const Depthwise& job, const Real* input, const Real* bias,
                                        const Limiter& limiter, Real* output) {
  const int64_t next_vector = (1 + job.rows.size) * kLanes;
  Vec sums[kColumnTileRows * kColumnVectors];
  LINNET_UNROLL
  for (int i = 0; i < kColumnTileRows * kColumnVectors; ++i)
    sums[i] = load(bias + i % kColumnVectors * next_vector);
  int64_t top = job.first_row - job.rows.before;
  const Real* const last = bias + job.rows.size * kLanes;
  for (const Real* weights = bias; weights != last; top += job.rows.dilation) {
    weights += kLanes;
    const Vec factors[kColumnVectors] = {load(weights), load(weights + next_vector)};
    const Real* source = input + top * job.input_row_stride;
    const auto add_rows = [&](auto exists) {
      LINNET_UNROLL
      for (int row = 0; row < kColumnTileRows; ++row, source += job.input_row_stride) {
        keep_in_register(source);
        if (!exists(top + row)) continue;
        LINNET_UNROLL
        for (int i = 0; i < kColumnVectors; ++i)
          accumulate_from(sums[row * kColumnVectors + i], factors[i], source + i * kLanes);
      }
    };
    if (top >= 0 && top + kColumnTileRows <= job.input_rows) [[likely]] {
      add_rows([](int64_t /*row*/) { return true; });
    } else {
      add_rows([&](int64_t row) { return row >= 0 && row < job.input_rows; });
    }
  }
  limiter.apply(sums);
  LINNET_UNROLL
  for (int i = 0; i < kColumnTileRows * kColumnVectors; ++i)
    store(output + i / kColumnVectors * job.output_row_stride + i % kColumnVectors * kLanes, sums[i]);
}

// Outputs side by side share no inputs of such a window, and would fetch each row again for every tap.
[[gnu::flatten]] void convolve_columns(const Depthwise& shared_job) {
  constexpr int kWidth = kColumnVectors * kLanes;
  const Depthwise job = shared_job;
  const bool suits = job.row_mask == -1 && job.end_row - job.first_row == kColumnTileRows &&
                     job.channels % kWidth == 0 && job.output_columns <= job.input_columns;
  if (!suits) return choose_along_rows(job.rows, job.columns, job.output_columns)(shared_job);
  const Limiter limiter(job.low, job.high);
  for (int64_t x = 0; x < job.output_columns; ++x) {
    for (int64_t channel = 0; channel < job.channels; channel += kWidth) {
      convolve_column_tile(job, reals(job.input) + x * job.input_stride + channel,
                           reals(job.weights) + channel * (1 + job.rows.size), limiter,
                           reals(job.output) + x * job.output_stride + channel);
    }
  }
}

DepthwiseKernel choose(const Window& rows, const Window& columns, int64_t output_columns) {
  // On a phone, it would not be worth its size.
  if (!kNeon && keeps(trim::kOtherDepthwise) && is_column(rows, columns)) return convolve_columns;
  return choose_along_rows(rows, columns, output_columns);
}

}  // namespace

LINNET_DEFINE_KERNELS(DepthwiseKernels){.choose = choose};

}  // namespace linnet::cpu
