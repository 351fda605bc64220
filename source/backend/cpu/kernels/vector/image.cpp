#include "backend/cpu/kernels/vector/image.h"

#include "backend/cpu/kernels/vector/groups.h"
#include "backend/cpu/kernels/vector/short_copy.h"
#include "trim/kept.h"

namespace linnet::cpu {
namespace {

constexpr int kWidestGroup = 4;

// One vector of a window's maxima, with the functions of a WideSum.
class Largest {
 public:
  LINNET_INLINE void add(Vec v) { largest_ = max(v, largest_); }
  LINNET_INLINE Vec over(float /*count*/) const { return largest_; }

 private:
  Vec largest_ = splat(-kInfinity);
};

template <typename Reducer, typename Group>
LINNET_INLINE void pool_window(const PoolRow& row, const Real* line, int64_t rows, int64_t columns,
                               Group width, Reducer (&results)[Group::kVectors]) {
  for (; rows > 0; --rows, line += row.row_step) {
    for (int64_t column = 0; column < columns; ++column) {
      const Real* cell = line + column * row.column_step;
      LINNET_UNROLL
      for (int i = 0; i < Group::kVectors; ++i) results[i].add(width.read(cell, i));
    }
  }
}

template <typename Reducer, typename Group>
LINNET_INLINE void pool_group(const PoolRow& row, int64_t channel, Group width) {
  constexpr int kVectors = Group::kVectors;
  constexpr bool kAverages = __is_same(Reducer, WideSum);
  Real* output = reals(row.output) + channel;
  for (const PoolSpan* span = row.columns; span != row.columns + row.width;
       ++span, output += row.output_stride) {
    Reducer results[kVectors];
    const Real* first = reals(row.input) + row.rows.offset + span->offset + channel;
    // The usual windows are worth unrolling.
    if (!kAverages && span->inside == 2 && row.rows.inside == 2) {
      pool_window<Reducer>(row, first, 2, 2, width, results);
    } else if (!kAverages && span->inside == 3) {
      pool_window<Reducer>(row, first, row.rows.inside, 3, width, results);
    } else {
      pool_window<Reducer>(row, first, row.rows.inside, span->inside, width, results);
    }
    const float counted = larger(row.rows.counted * span->counted, 1.0f);
    LINNET_UNROLL
    for (int i = 0; i < kVectors; ++i) width.write(output, i, results[i].over(counted));
  }
}

template <typename Reducer>
void pool(const PoolRow& shared_row) {
  // A copy stays in registers, whereas any store might change the original.
  const PoolRow row = shared_row;
  for_each_group<kWidestGroup>(
      row.channels, [&](int64_t channel, auto width) { pool_group<Reducer>(row, channel, width); });
}

template <typename Group>
LINNET_INLINE void blend_group(const Blend& job, int64_t taps, int64_t line, int64_t at, Group width) {
  constexpr int kVectors = Group::kVectors;
  Vec sums[kVectors] = {};
  for (int64_t tap = line * taps; tap < (line + 1) * taps; ++tap) {
    const Real* source = reals(job.input) + job.indices[tap] * job.input_stride + at;
    const Vec weight = splat(job.weights[tap]);
    LINNET_UNROLL
    for (int i = 0; i < kVectors; ++i) sums[i] = mul_add(width.read(source, i), weight, sums[i]);
  }
  LINNET_UNROLL
  for (int i = 0; i < kVectors; ++i)
    width.write(reals(job.output) + line * job.output_stride + at, i, sums[i]);
}

LINNET_INLINE void blend_elements(const Blend& job, int64_t taps, int64_t input_stride) {
  const int32_t* indices = job.indices;
  const float* weights = job.weights;
  for (int64_t line = 0; line < job.count; ++line, indices += taps, weights += taps) {
    float sum = 0;
    for (int64_t tap = 0; tap < taps; ++tap) {
      sum += reals(job.input)[indices[tap] * input_stride] * weights[tap];
      // Otherwise the compiler makes many versions of the loop, and all are slower.
      keep_in_register(indices);
    }
    reals(job.output)[line * job.output_stride] = sum;
  }
}

void blend(const Blend& shared_job) {
  // A few lines at a time, so that wide ones are still written nearly in order.
  constexpr int64_t kPieceElements = 1024;
  const Blend job = shared_job;
  // Lines of one element, as in a channels-first image, would leave all other lanes idle.
  if (job.length == 1 && !kHalves) {
    // Linear interpolation is common enough to have its loops unrolled.
    return job.taps == 2 && job.input_stride == 1 ? blend_elements(job, 2, 1)
                                                  : blend_elements(job, job.taps, job.input_stride);
  }
  const int64_t piece = kPieceElements / job.length + 1;
  for (int64_t first = 0; first < job.count; first += piece) {
    const int64_t end = smaller(first + piece, job.count);
    for_each_group<kWidestGroup>(job.length, [&](int64_t at, auto width) {
      if (job.taps == 2) {
        for (int64_t line = first; line < end; ++line) blend_group(job, 2, line, at, width);
      } else {
        for (int64_t line = first; line < end; ++line) blend_group(job, job.taps, line, at, width);
      }
    });
  }
}

void pick(const uint8_t* input, uint8_t* output, const int32_t* indices, int64_t count, int64_t length,
          int64_t input_stride, int64_t output_stride) {
  with_short_copy(length, [=](const auto& copy) {
    for (int64_t line = 0; line < count; ++line)
      copy(output + line * output_stride, input + indices[line] * input_stride);
  });
}

}  // namespace

LINNET_DEFINE_KERNELS(ImageKernels){
    .max_pool = if_kept(trim::kMaxPool, pool<Largest>),
    .average_pool = if_kept(trim::kPool, pool<WideSum>),
    .blend = if_kept(trim::kResize, blend),
    .pick = if_kept(trim::kResize, pick),
};

}  // namespace linnet::cpu
