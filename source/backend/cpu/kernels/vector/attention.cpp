#include "backend/cpu/kernels/vector/attention.h"

#include "backend/cpu/kernels/vector/block.h"
#include "backend/cpu/kernels/vector/small_product.h"
#include "backend/cpu/simd/softmax_weights.h"

namespace linnet::cpu {

// The same build of the kernels that it calls.
LINNET_DECLARE_TABLE(LINNET_ISA, ElementwiseKernels, kElementwiseKernels)
LINNET_DECLARE_TABLE(LINNET_ISA, MoveKernels, kMoveKernels)

namespace {

constexpr int64_t kFloat = sizeof(float);
constexpr int64_t kKeyBlock = 128;
constexpr int64_t kMostStrips = 24;
// With this many strips, it pays to gather a block's rows, which may share few of the cache's sets.
constexpr int64_t kStripsToStage = 5;
// Values are read down their columns. This much more between rows spreads those over all sets.
constexpr int64_t kValuePadding = 16;

// Strides count bytes.
struct Matrix {
  const float* floats() const { return reinterpret_cast<const float*>(data); }

  uint8_t* data;
  int64_t row_stride;
  int64_t column_stride;
  bool halves;
};

Matrix part_of(const HeadMatrices& all, int64_t head, int64_t row, int64_t column = 0) {
  return {all.data + head * all.head_stride + row * all.row_stride + column * all.column_stride,
          all.row_stride, all.column_stride, all.halves};
}

Matrix rows_at(float* data, int64_t stride) {
  return {reinterpret_cast<uint8_t*>(data), stride * kFloat, kFloat, false};
}

// A matrix with a row for each query, stored with the queries across the lanes.
Matrix strip_at(float* data) {
  return {reinterpret_cast<uint8_t*>(data), kFloat, kStripWidth * kFloat, false};
}

// If either is of halves, the columns of both are consecutive.
[[gnu::noinline]] void copy_matrix(const Matrix& to, const Matrix& from, int64_t rows, int64_t columns) {
  constexpr int kSize = 2;
  const MoveKernels& moves = LINNET_ISA::kMoveKernels;
  const bool transposes = (to.row_stride == kFloat && from.column_stride == kFloat) ||
                          (to.column_stride == kFloat && from.row_stride == kFloat);
  BlockKernel kernel = transposes ? moves.transpose[kSize] : moves.strided[kSize];
  if (to.column_stride == kFloat && from.column_stride == kFloat) kernel = moves.copy_rows;
  if (from.halves) kernel = LINNET_ISA::kElementwiseKernels.from_half;
  if (to.halves) kernel = LINNET_ISA::kElementwiseKernels.to_half;
  kernel({{to.row_stride, from.row_stride}, {to.column_stride, from.column_stride}},
         {rows, columns, {to.data, from.data}});
}

// Lanes without a query hold zeros, so that they never slow down on subnormals.
void fill_strip(float* strip, const Matrix& from, int64_t queries, int64_t columns) {
  if (queries < kStripWidth) __builtin_memset(strip, 0, columns * kStripWidth * sizeof(float));
  copy_matrix(strip_at(strip), from, queries, columns);
}

// One number for each query of a strip.
using Lanes = Vec[kStripVectors];

// The softmax of a strip over the keys so far.
class RunningSoftmax {
 public:
  RunningSoftmax() {
    for (Vec& largest : largest_) largest = splat(-kInfinity);
  }

  // Turns a block's products into weights, and gives the factors for what earlier blocks have summed.
  // `to_scores(lanes, t)` makes the scores of key t from its products.
  LINNET_INLINE void add_block(float* scores, int64_t keys, const auto& to_scores, Lanes& factors) {
    Lanes largest = {largest_[0], largest_[1]};
    for (int64_t t = 0; t < keys; ++t) {
      float* const row = scores + t * kStripWidth;
      Lanes lanes = {load(row), load(row + kLanes)};
      to_scores(lanes, t);
      LINNET_UNROLL
      for (int i = 0; i < kStripVectors; ++i) {
        store(row + i * kLanes, lanes[i]);
        largest[i] = at_least(largest[i], lanes[i]);
      }
    }
    Lanes offsets;
    Lanes sums;
    LINNET_UNROLL
    for (int i = 0; i < kStripVectors; ++i) {
      offsets[i] = softmax_offset(largest[i]);
      factors[i] = exp_of_negative(largest_[i] - offsets[i]);
      largest_[i] = largest[i];
      sums[i] = Vec{};
    }
    // Keys go in pairs, so an odd one is followed by one of no weight.
    for (int i = 0; i < kStripVectors; ++i)
      store(scores + keys * kStripWidth + i * kLanes, splat(-kInfinity));
    for (int64_t t = 0; t < keys; t += 2) {
      float* const rows = scores + t * kStripWidth;
      Vec weights[2 * kStripVectors];
      LINNET_UNROLL
      for (int i = 0; i < 2 * kStripVectors; ++i)
        weights[i] = load(rows + i * kLanes) - offsets[i % kStripVectors];
      exps_of_negatives(weights);
      LINNET_UNROLL
      for (int i = 0; i < 2 * kStripVectors; ++i) {
        store(rows + i * kLanes, weights[i]);
        sums[i % kStripVectors] += weights[i];
      }
    }
    for (int i = 0; i < kStripVectors; ++i) sums_[i] = mul_add(sums_[i], factors[i], sums[i]);
  }

  Vec sum(int vector) const { return sums_[vector]; }

 private:
  Lanes largest_;
  Lanes sums_{};
};

// Returns the lanes in which a result is NaN.
LINNET_INLINE IntVec scale_lanes(float* strip, int64_t rows, Vec factor) {
  IntVec nans{};
  for (int64_t row = 0; row < rows; ++row, strip += kStripWidth) {
    const Vec scaled = load(strip) * factor;
    store(strip, scaled);
    nans |= is_nan(scaled);
  }
  return nans;
}

int64_t strips_at_once(const AttentionJob& job) {
  return smaller(kMostStrips, job.heads * (rounded_up<kStripWidth>(job.queries) / kStripWidth));
}

bool stages(const HeadMatrices& rows, int64_t strips) { return rows.halves || strips >= kStripsToStage; }

// Where the parts of the scratch space start.
struct Scratch {
  explicit Scratch(const AttentionJob& job) {
    const int64_t block = smaller(kKeyBlock, job.keys);
    const int64_t strips = strips_at_once(job);
    masks = (block + 1) * kStripWidth;
    keys = masks + (job.mask.row_stride != 0 ? block * kStripWidth : 0);
    values = keys + (stages(job.key, strips) ? rounded_up<kLanes>(block * job.key_size) : 0);
    rows = values +
           (stages(job.value, strips) ? rounded_up<kLanes>(block * (job.value_size + kValuePadding)) : 0);
    const int64_t strip = (job.key_size + job.value_size) * kStripWidth;
    first_strip = rows + (job.query.halves || job.output.halves ? strip : 0);
    end = first_strip + strips * strip;
  }

  // The scores of a block come first. `rows` is for halves on their way into a strip or out of it.
  int64_t masks;
  int64_t keys;
  int64_t values;
  int64_t rows;
  int64_t first_strip;
  int64_t end;
};

int64_t scratch_floats(const AttentionJob& job) { return Scratch(job).end; }

struct Strip {
  int64_t head;
  int64_t query;
  int64_t count;
  // The keys that any of its queries sees.
  int64_t first_key;
  int64_t end_key;
  float* queries;
  float* results;
  RunningSoftmax softmax;
  // Whether its results may have taken in a value that their query does not see.
  bool tainted;
};

class Attender {
 public:
  Attender(const AttentionJob& job, float* scratch) : job_(job), scratch_(scratch), parts_(job) {}

  void start(Strip& strip, int64_t slot, int64_t head, int64_t query, int64_t count) const {
    float* const queries =
        scratch_ + parts_.first_strip + slot * (job_.key_size + job_.value_size) * kStripWidth;
    strip = {head,
             query,
             count,
             larger<int64_t>(job_.first_seen + query, 0),
             smaller(job_.end_seen + query + count - 1, job_.keys),
             queries,
             queries + job_.key_size * kStripWidth};
    Matrix from = part_of(job_.query, head, query);
    if (from.halves) from = staged(from, count, job_.key_size, parts_.rows, job_.key_size);
    fill_strip(queries, from, count, job_.key_size);
  }

  // The strips are in order of their queries. Blocks start at the same keys whichever strips there are.
  void attend(Strip* strips, int64_t count) const {
    const int64_t end_key = strips[count - 1].end_key;
    for (int64_t first = strips[0].first_key; first < end_key;) {
      const int64_t end = smaller(rounded_up<kKeyBlock>(first + 1), end_key);
      Matrix key = part_of(job_.key, 0, first);
      Matrix value = part_of(job_.value, 0, first);
      if (stages(job_.key, count)) key = staged(key, end - first, job_.key_size, parts_.keys, job_.key_size);
      if (stages(job_.value, count))
        value = staged(value, end - first, job_.value_size, parts_.values, job_.value_size + kValuePadding);
      for (int64_t i = 0; i < count; ++i) add_block(strips[i], key, value, first, end);
      first = end;
    }
    for (int64_t i = 0; i < count; ++i) finish(strips[i]);
  }

 private:
  Matrix staged(const Matrix& from, int64_t rows, int64_t columns, int64_t part, int64_t stride) const {
    const Matrix to = rows_at(scratch_ + part, stride);
    copy_matrix(to, from, rows, columns);
    return to;
  }

  // `key` and `value` start at key `block`.
  [[gnu::noinline]] void add_block(Strip& strip, Matrix key, Matrix value, int64_t block, int64_t end) const {
    const int64_t first = larger(block, strip.first_key);
    const int64_t keys = smaller(end, strip.end_key) - first;
    if (keys <= 0) return;
    key.data += (first - block) * key.row_stride;
    value.data += (first - block) * value.row_stride;
    float* const scores = scratch_;
    multiply_strip({key.floats(), key.row_stride / kFloat, key.column_stride / kFloat, strip.queries,
                    kStripWidth, scores, kStripWidth, job_.key_size, false},
                   keys);
    const bool continues = first > strip.first_key;
    weigh(strip, first, keys, continues);
    multiply_strip({value.floats(), value.column_stride / kFloat, value.row_stride / kFloat, scores,
                    kStripWidth, strip.results, kStripWidth, keys, continues},
                   job_.value_size);
  }

  // Turns the scores of `keys` keys from `first` on into weights.
  LINNET_INLINE void weigh(Strip& strip, int64_t first, int64_t keys, bool continues) const {
    static constexpr float kNoMask = 0;
    const Matrix mask = part_of(job_.mask, strip.head, strip.query, first);
    const bool mask_varies = mask.row_stride != 0;
    float* const masks = scratch_ + parts_.masks;
    if (mask_varies) fill_strip(masks, mask, strip.count, keys);
    const float* shared_mask = mask.data != nullptr ? mask.floats() : &kNoMask;
    const int64_t mask_step = mask.column_stride / kFloat;
    const Vec scale = splat(job_.scale);
    const Vec hiding = splat(job_.hiding);
    // The first query sees the block's keys from `low` up to `high`, and each next one a key further on.
    const auto in_block = [&](int64_t seen) {
      return static_cast<Bits>(larger<int64_t>(smaller(seen + strip.query - first, keys), -kStripWidth));
    };
    const Bits low = in_block(job_.first_seen);
    const Bits high = in_block(job_.end_seen);
    const auto to_scores = [=](Lanes& lanes, int64_t t) {
      LINNET_UNROLL
      for (int i = 0; i < kStripVectors; ++i) {
        const Vec added =
            mask_varies ? load(masks + t * kStripWidth + i * kLanes) : splat(shared_mask[t * mask_step]);
        lanes[i] = added <= hiding ? added : mul_add(lanes[i], scale, added);
      }
      if (t >= low + kStripWidth - 1 && t < high) [[likely]]
        return;
      LINNET_UNROLL
      for (int i = 0; i < kStripVectors; ++i) {
        const IntVec place = static_cast<Bits>(t - i * kLanes) - lane_numbers();
        lanes[i] = ((place >= low) & (place < high)) != 0 ? lanes[i] : splat(-kInfinity);
      }
    };
    Lanes factors;
    strip.softmax.add_block(scratch_, keys, to_scores, factors);
    for (int i = 0; continues && i < kStripVectors; ++i)
      scale_lanes(strip.results + i * kLanes, job_.value_size, factors[i]);
  }

  void finish(Strip& strip) const {
    const int64_t size = job_.value_size;
    if (strip.first_key >= strip.end_key)
      __builtin_memset(strip.results, 0, size * kStripWidth * sizeof(float));
    // A hidden key has the weight 0, which does not hide a value that is not finite.
    const int64_t last = strip.query + strip.count - 1;
    const bool hides =
        job_.first_seen + last > strip.first_key || job_.end_seen + strip.query < strip.end_key;
#pragma GCC unroll 1
    for (int i = 0; i < kStripVectors; ++i) {
      Vec factor = 1.0f / strip.softmax.sum(i);
      // A query that sees no key gives zeros.
      const int suspects = any(factor == kInfinity) ? kLanes : 0;
#pragma GCC unroll 1
      for (int lane = 0; lane < suspects; ++lane) {
        const int64_t query = strip.query + i * kLanes + lane;
        if (larger<int64_t>(job_.first_seen + query, 0) >= smaller(job_.end_seen + query, job_.keys))
          factor[lane] = 0;
      }
      const IntVec nans = scale_lanes(strip.results + i * kLanes, size, factor);
      const IntVec used = lane_numbers() < static_cast<Bits>(strip.count - i * kLanes);
      strip.tainted |= hides && strip.count > 1 && any(nans & used);
    }
    Matrix from = strip_at(strip.results);
    if (job_.output.halves) from = staged(from, strip.count, size, parts_.rows, size);
    copy_matrix(part_of(job_.output, strip.head, strip.query), from, strip.count, size);
  }

  const AttentionJob& job_;
  float* scratch_;
  Scratch parts_;
};

// The job of one query. With a strip to itself, it reads only what it sees.
AttentionJob job_of_query(AttentionJob job, int64_t head, int64_t query) {
  job.output.data = part_of(job.output, head, query).data;
  job.query.data = part_of(job.query, head, query).data;
  job.mask.data = part_of(job.mask, head, query).data;
  job.heads = job.queries = 1;
  job.first_seen += query;
  job.end_seen += query;
  return job;
}

[[gnu::noinline]] void attend_strips(const AttentionJob& job, int64_t first, int64_t end, float* scratch) {
  const Attender attender(job, scratch);
  Strip strips[kMostStrips];
  while (first < end) {
    // The last round is about as long as the others.
    const int64_t rounds = rounded_up<kMostStrips>(end - first) / kMostStrips;
    const int64_t count = (end - first) / rounds;
    for (int64_t i = 0; i < count; ++i, ++first) {
      const int64_t query = first / job.heads * kStripWidth;
      attender.start(strips[i], i, first % job.heads, query,
                     smaller<int64_t>(kStripWidth, job.queries - query));
    }
    attender.attend(strips, count);
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t lane = 0; strips[i].tainted && lane < strips[i].count; ++lane)
        attend_strips(job_of_query(job, strips[i].head, strips[i].query + lane), 0, 1, scratch);
    }
  }
}

}  // namespace

LINNET_DEFINE_KERNELS(AttentionKernels){
    .strip_width = kStripWidth,
    .scratch_floats = scratch_floats,
    .attend_strips = attend_strips,
};

}  // namespace linnet::cpu
