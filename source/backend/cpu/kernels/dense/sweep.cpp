// The depthwise and max-pooling kernels for the commonest windows: small squares, with stride 1 or 2.
//
// For one vector of channels, it keeps all the weights in registers and sweeps along one or two output rows.
// With a 3x3 window, a column of four inputs then finishes one pair of outputs, continues the next and starts
// a third: 18 multiplications for four loads. It sums by columns, and so rounds differently from the other
// depthwise kernels.
#include "backend/cpu/kernels/dense/depthwise.h"
#include "backend/cpu/kernels/dense/depthwise_prefetch.h"
#include "trim/kept.h"

namespace linnet::cpu {
namespace {

// The next vector's sweep should find its cache lines still there, so sweeps over wide pixels are short.
constexpr int64_t kSweepElements = 4096 / sizeof(Real);
constexpr int64_t kShortSweep = 14;
constexpr int64_t kWidestPixel = 2048;
constexpr int kMostTaps = 5;
constexpr int kMostStride = 2;
constexpr int kMostOutputRows = 8;

static_assert(kLanes >= trim::kFewestLanes && trim::kMostLanes % kLanes == 0);

// Stands in for rows of padding. It is never written, and is not const so that it takes no room in the file.
// A ring may spread pixels a cache line further apart.
alignas(Vec)
    Real zeros[(kShortSweep * kMostStride + kMostTaps) * (kWidestPixel + kCacheLineBytes / sizeof(float))];

// Some columns of some output rows.
struct Stretch {
  // At the first column that is not padding.
  const Real* inputs[kMostOutputRows * kMostStride + kMostTaps];
  Real* output;
  int64_t rows;
  // How many columns of padding it starts with.
  int64_t padding;
  // How many outputs have their last column inside the input, and how many follow those.
  int64_t inner_outputs;
  int64_t outer_outputs;
};

// With a stride, a second row needs more rows of input at hand, and only NEON gains by it.
constexpr int rows_at_once(int64_t taps, int64_t stride) {
  return taps == 3 && (stride == 1 || kNeon) ? 2 : 1;
}

template <int kTapCount, int kStep, bool kTakesMaximum = false>
struct Square {
  static constexpr int kTaps = kTapCount;
  static constexpr int kStride = kStep;
  static constexpr bool kMaximum = kTakesMaximum;
  // The output rows that are made at once, and the input rows that they read.
  static constexpr int kRows = rows_at_once(kTaps, kStride);
  static constexpr int kInputRows = (kRows - 1) * kStride + kTaps;
  // How many columns of outputs are under way at once.
  static constexpr int kLive = (kTaps + kStride - 1) / kStride;
};

// kLimits is as Limiter::count.
template <typename Shape, int kLimits, bool kWhole>
class Sweep : Shape {
  using Shape::kInputRows, Shape::kLive, Shape::kMaximum, Shape::kRows, Shape::kStride, Shape::kTaps;

 public:
  LINNET_INLINE Sweep(const Depthwise& job, const Limiter& limiter, int64_t channel)
      : limiter_(limiter),
        rest_(kWhole ? kLanes : static_cast<int>(job.channels - channel)),
        channel_(channel),
        input_step_(job.input_stride * int64_t{sizeof(Real)}),
        output_stride_(job.output_stride) {
    if constexpr (!kMaximum) {
      bias_ = reals(job.weights) + channel * (1 + kTaps * kTaps);
      first_ = load(bias_);
      LINNET_UNROLL
      for (int tap = 0; tap < kTaps * kTaps; ++tap) weights_[tap] = load(bias_ + (1 + tap) * kLanes);
    }
  }

  // The second row of outputs lies `next_row` further on, which is 0 if only the first is wanted.
  LINNET_INLINE void run(const Stretch& stretch, const Real* const* inputs, Real* output, int64_t next_row) {
    LINNET_UNROLL
    for (int row = 0; row < kInputRows; ++row) inputs_[row] = reinterpret_cast<const char*>(inputs[row]);
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row) outputs_[row] = output + row * next_row + channel_;
    input_ = channel_ * int64_t{sizeof(Real)};
    // The columns before those of the first step.
    LINNET_UNROLL
    for (int column = 0; column < kTaps - kStride; ++column)
      take_column(0, column, column >= stretch.padding);
    for (int64_t left = stretch.inner_outputs; take_steps<0>(left, stretch.outer_outputs);) {
    }
  }

 private:
  using Sums = Vec[kRows];

  // A step finishes one column of outputs. After kLive of them, the sums are back in the same registers. The
  // result is false at the end of the stretch.
  template <int kOldest>
  LINNET_INLINE bool take_steps(int64_t& inner, int64_t outer) {
    if (--inner < 0) {
      // These end in padding. With stride 2 there is at most one, and it has one real column.
      if (outer > 0 && kStride == 2) take_column(kOldest, kTaps - kStride, true);
      if (outer > 0) finish(sums_[kOldest]);
      if (kTaps > 3 && outer > 1) finish(sums_[(kOldest + 1) % kLive]);
      return false;
    }
    LINNET_UNROLL
    for (int column = kTaps - kStride; column < kTaps; ++column) take_column(kOldest, column, true);
    finish(sums_[kOldest]);
    if constexpr (kOldest + 1 < kLive) return take_steps<kOldest + 1>(inner, outer);
    return true;
  }

  // Takes the next column, which is that `column` of the oldest sums' window, and an earlier one of later
  // windows.
  LINNET_INLINE void take_column(int oldest, int column, bool exists) {
    if (column % kStride == 0) start(sums_[(oldest + column / kStride) % kLive]);
    if (!exists) return;
    Sums largest;
    LINNET_UNROLL
    for (int row = 0; row < kInputRows; ++row) {
      const auto* source = reinterpret_cast<const Real*>(inputs_[row] + input_);
      const Vec value = kWhole ? load(source) : load_short(source, rest_);
      LINNET_UNROLL
      for (int i = 0; i < kRows * kLive; ++i) {
        const int output_row = i / kLive;
        const int tap_row = row - output_row * kStride;
        const int tap_column = column - i % kLive * kStride;
        if (tap_row < 0 || tap_row >= kTaps || tap_column < 0) continue;
        Vec& sum = sums_[(oldest + i % kLive) % kLive][output_row];
        if constexpr (kMaximum) {
          // Neighbouring windows share the column's maximum.
          if (tap_column == column)
            largest[output_row] = tap_row == 0 ? value : max(largest[output_row], value);
          if (tap_row == kTaps - 1)
            sum = tap_column == 0 ? largest[output_row] : max(sum, largest[output_row]);
        } else {
          accumulate(sum, value, weights_[tap_row * kTaps + tap_column]);
        }
      }
    }
    input_ += input_step_;
    keep_in_register(input_);
  }

  LINNET_INLINE void start(Sums& sums) const {
    // Where registers are scarce, the bias is read again each time.
    constexpr bool kHoldsBias = kMaximum || kRegisters >= kTaps * kTaps + 2 * kLive * kRows;
    const Real* bias = bias_;
    if (!kHoldsBias) keep_in_register(bias);
    LINNET_UNROLL
    for (Vec& sum : sums) sum = kHoldsBias ? first_ : load(bias);
  }

  LINNET_INLINE void finish(Sums& sums) {
    limiter_.apply(sums, kLimits);
    LINNET_UNROLL
    for (int row = kRows - 1; row >= 0; --row)
      store_and_step<kWhole>(outputs_[row], sums[row], output_stride_, rest_);
  }

  Limiter limiter_;
  const Real* bias_ = nullptr;
  Vec first_ = splat(-kInfinity);
  int rest_;
  int64_t channel_;
  // These two count bytes.
  int64_t input_ = 0;
  int64_t input_step_;
  int64_t output_stride_;
  const char* inputs_[kInputRows];
  Real* outputs_[kRows];
  Vec weights_[kTaps * kTaps];
  Sums sums_[kLive];
};

// The rows of input that earlier outputs have not read, and the outputs from `output` on.
template <typename Shape>
LINNET_INLINE void prefetch_next_stretch(const Depthwise& job, const Stretch& stretch, int64_t row,
                                         const Real* output, int64_t channel) {
  const int64_t length = stretch.inner_outputs + stretch.outer_outputs;
  for (int i = Shape::kTaps - Shape::kStride; job.row_mask == -1 && i < Shape::kInputRows; ++i)
    prefetch_next_pixels(job, stretch.inputs[row * Shape::kStride + i], length * Shape::kStride,
                         job.input_stride, channel);
  for (int i = 0; i < Shape::kRows; ++i)
    prefetch_next_pixels(job, output + i * job.output_row_stride, length, job.output_stride, channel);
}

template <typename Shape, int kLimits, bool kWhole>
[[gnu::noinline]] void sweep_vectors(const Depthwise& job, const Stretch& stretch) {
  const Limiter limiter(job.low, job.high);
  const int64_t whole = job.channels / kLanes * kLanes;
  for (int64_t channel = kWhole ? 0 : whole; channel < (kWhole ? whole : job.channels); channel += kLanes) {
    Sweep<Shape, kLimits, kWhole> sweep(job, limiter, channel);
    Real* output = stretch.output;
    for (int64_t row = 0; row < stretch.rows; row += Shape::kRows) {
      if (kPrefetchesPixels && kWhole && job.cold)
        prefetch_next_stretch<Shape>(job, stretch, row, output, channel);
      sweep.run(stretch, stretch.inputs + row * Shape::kStride, output,
                row + 1 < stretch.rows ? job.output_row_stride : 0);
      output += Shape::kRows * job.output_row_stride;
    }
  }
}

// For output rows [y, end_y) and columns [x, end_x).
template <typename Shape>
LINNET_INLINE void find_stretch(const Depthwise& job, int64_t y, int64_t end_y, int64_t x, int64_t end_x,
                                Stretch& stretch) {
  constexpr int kTaps = Shape::kTaps;
  constexpr int kStride = Shape::kStride;
  const int64_t origin = x * kStride - job.columns.before;
  const int64_t first = larger<int64_t>(origin, 0);
  stretch.rows = end_y - y;
  stretch.output = reals(job.output) + (y - job.first_row) * job.output_row_stride + x * job.output_stride;
  stretch.padding = first - origin;
  stretch.inner_outputs = smaller((job.input_columns - origin - kTaps + kStride) / kStride, end_x - x);
  stretch.outer_outputs = end_x - x - stretch.inner_outputs;

  // A maximum is none the worse for meeting a row twice. A row that is only made to fill a pair reads
  // padding.
  const int64_t top = y * kStride - job.rows.before;
  const int64_t end = smaller(top + (stretch.rows - 1) * kStride + kTaps, job.input_rows);
  const Real* input = reals(job.input) + first * job.input_stride;
  const int64_t count = (rounded_up<Shape::kRows>(stretch.rows) - 1) * kStride + kTaps;
#pragma GCC unroll 1
  for (int64_t i = 0; i < count; ++i) {
    const int64_t row = Shape::kMaximum ? smaller(larger<int64_t>(top + i, 0), end - 1) : top + i;
    stretch.inputs[i] = row >= 0 && row < end ? input + (row & job.row_mask) * job.input_row_stride : zeros;
  }
}

// Only the commonest shapes have a variant for a low limit alone.
template <typename Shape>
void sweep(const Depthwise& job) {
  constexpr int kLowAlone = Shape::kTaps == 3 && !(kNeon && Shape::kMaximum) ? 1 : 2;
  const auto whole_vectors = job.high != kInfinity   ? sweep_vectors<Shape, 2, true>
                             : job.low != -kInfinity ? sweep_vectors<Shape, kLowAlone, true>
                                                     : sweep_vectors<Shape, 0, true>;
  const auto pixel_elements =
      static_cast<uint32_t>(larger<int64_t>(job.input_stride, kLanes) * Shape::kStride);
  const int64_t longest = larger<int64_t>(uint32_t{kSweepElements} / pixel_elements, kShortSweep);
  int64_t length = job.output_columns;
  int64_t rows = Shape::kRows;
  if (length > longest) {
    const int64_t stretches = (length + longest - 1) / longest;
    length = (length + stretches - 1) / stretches;
  }
  // Short rows share their weights.
  while (rows < kMostOutputRows && rows * length <= longest) rows *= 2;
  for (int64_t y = job.first_row; y < job.end_row; y += rows) {
    for (int64_t x = 0; x < job.output_columns; x += length) {
      Stretch stretch;
      // The last stretch must have enough real columns to start with, even if it then makes some outputs
      // again.
      const int64_t first = smaller(x, larger<int64_t>(job.output_columns - Shape::kTaps / 2, 0));
      find_stretch<Shape>(job, y, smaller(y + rows, job.end_row), first,
                          smaller(x + length, job.output_columns), stretch);
      whole_vectors(job, stretch);
      if constexpr (Shape::kTaps < kMostTaps) {
        if (job.channels % kLanes != 0)
          if_kept(trim::kOddDepthwise, sweep_vectors<Shape, 2, false>)(job, stretch);
      }
    }
  }
}

DepthwiseKernel choose(const Window& rows, const Window& columns, bool maximum, int64_t input_columns,
                       int64_t output_columns, int64_t channels, int64_t input_stride) {
  const int64_t taps = columns.size;
  const int64_t stride = columns.stride;
  // The columns before a stretch's first step may start with padding, but not end with it.
  const int64_t after = (output_columns - 1) * stride + taps - columns.before - input_columns;
  const bool suits = rows.size == taps && rows.stride == stride && rows.dilation == 1 &&
                     columns.dilation == 1 && columns.before >= 0 && columns.before <= taps - stride &&
                     after <= taps / 2 && input_columns + columns.before >= taps - stride &&
                     larger(channels, input_stride) <= kWidestPixel;
  if (!suits) return nullptr;
  if (maximum) {
    if (!keeps(trim::kMaxPool) || stride != 2) return nullptr;
    return taps == 2 ? sweep<Square<2, 2, true>> : taps == 3 ? sweep<Square<3, 2, true>> : nullptr;
  }
  if (taps == 3 && stride == 1) return sweep<Square<3, 1>>;
#if defined(__aarch64__)
  // Elsewhere the tiles of depthwise.cpp do as well.
  if (taps == 3 && stride == 2) return sweep<Square<3, 2>>;
  // A variant for a short last vector would not be worth its size.
  if (keeps(trim::kOtherDepthwise) && taps == 5 && stride == 1 && channels % kLanes == 0)
    return sweep<Square<5, 1>>;
#endif
  return nullptr;
}

}  // namespace

LINNET_DEFINE_KERNELS(SweepKernels){.choose = choose, .rows_at_once = rows_at_once};

}  // namespace linnet::cpu
