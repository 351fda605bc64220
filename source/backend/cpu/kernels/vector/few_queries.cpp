#include "backend/cpu/kernels/vector/few_queries.h"

#include "backend/cpu/kernels/vector/small_product.h"
#include "backend/cpu/simd/lane_sums.h"
#include "backend/cpu/simd/softmax_weights.h"

namespace linnet::cpu {
namespace {

constexpr int64_t kKeyBlock = FewQueryKernels::kKeyBlock;
// A tile is some heads by four keys, or by four vectors of a value. Its sums stay in registers.
constexpr int kTileHeads = 3;
constexpr int kTileWidth = 4;

// The vectors of one head's state. The last vector of a value overlaps the one before, if it has to.
enum StateVector { kLargest, kSum, kFirstResult };

int64_t head_floats(const AttentionJob& job) {
  return kFirstResult * kLanes + rounded_up<kTileWidth * kLanes>(job.value_size);
}

int64_t state_floats(const AttentionJob& job) { return job.heads * head_floats(job); }

LINNET_INLINE Vec read(const float* source) { return load(source); }
LINNET_INLINE Vec read(const uint16_t* source) { return load_half(source); }

template <typename T>
LINNET_INLINE const T* numbers_at(const uint8_t* bytes) {
  return reinterpret_cast<const T*>(bytes);
}

// Fetches the rows of the next block while this one is computed. Memory is a quarter faster for two streams
// at once than for each in turn, so keys and values go together.
struct Lookahead {
  LINNET_INLINE void fetch_row(const AttentionJob& job) {
    if (row >= end) return;
    const uint8_t* key = job.key.data + row * job.key.row_stride;
    const uint8_t* value = job.value.data + row++ * job.value.row_stride;
#pragma GCC unroll 1
    for (int64_t at = 0; at < row_bytes; at += kCacheLineBytes) {
      __builtin_prefetch(key + at);
      __builtin_prefetch(value + at);
    }
  }

  int64_t row;
  int64_t end;
  int64_t row_bytes;
};

// A block of keys, for the heads of a tile.
struct Tile {
  Lookahead ahead;
  const uint8_t* query;
  const uint8_t* keys;
  const uint8_t* values;
  int64_t count;
  float* state;
  float scores[kTileHeads][kKeyBlock];
  // For what earlier blocks have summed.
  Vec factors[kTileHeads];
};

// Scores past the last key repeat its own. Meanwhile, half of the next block is fetched.
template <typename T, int kHeads>
void score_keys(const AttentionJob& job, Tile& tile) {
  const int64_t size = job.key_size;
  const float* queries[kHeads];
  LINNET_UNROLL
  for (int h = 0; h < kHeads; ++h) queries[h] = numbers_at<float>(tile.query + h * job.query.head_stride);
  for (int64_t first = 0; first < tile.count; first += kTileWidth) {
    const T* keys[kTileWidth];
    LINNET_UNROLL
    for (int t = 0; t < kTileWidth; ++t)
      keys[t] = numbers_at<T>(tile.keys + smaller(first + t, tile.count - 1) * job.key.row_stride);
#pragma GCC unroll 1
    for (int t = 0; t < kTileWidth / 2; ++t) tile.ahead.fetch_row(job);
    Vec sums[kHeads][kTileWidth] = {};
    const auto add = [&](int64_t at, const auto& keep) {
      Vec query[kHeads];
      LINNET_UNROLL
      for (int h = 0; h < kHeads; ++h) query[h] = keep(load(queries[h] + at));
      LINNET_UNROLL
      for (int t = 0; t < kTileWidth; ++t) {
        const Vec key = keep(read(keys[t] + at));
        LINNET_UNROLL
        for (int h = 0; h < kHeads; ++h) sums[h][t] = mul_add(query[h], key, sums[h][t]);
      }
    };
    int64_t at = 0;
    for (; at + kLanes <= size; at += kLanes) add(at, [](Vec v) { return v; });
    if (at < size) [[unlikely]]
      add(size - kLanes, [&](Vec v) { return first_lanes(Vec{}, static_cast<int>(at + kLanes - size), v); });
    LINNET_UNROLL
    for (int h = 0; h < kHeads; ++h) store_lane_sums(tile.scores[h] + first, sums[h]);
  }
}

// Meanwhile, the other half is fetched.
template <typename T, int kHeads>
void add_values(const AttentionJob& job, Tile& tile) {
  const int64_t stride = head_floats(job);
  const int64_t keys_per_fetch = 2 * (stride / (kTileWidth * kLanes));
  int64_t until_fetch = 1;
  for (int64_t first = 0; first < job.value_size; first += kTileWidth * kLanes) {
    float* const results = tile.state + kFirstResult * kLanes + first;
    int64_t columns[kTileWidth];
    Vec sums[kHeads][kTileWidth];
    LINNET_UNROLL
    for (int i = 0; i < kTileWidth; ++i) {
      columns[i] = smaller(first + i * kLanes, job.value_size - kLanes);
      LINNET_UNROLL
      for (int h = 0; h < kHeads; ++h) sums[h][i] = load(results + h * stride + i * kLanes) * tile.factors[h];
    }
    const uint8_t* value = tile.values;
    for (int64_t t = 0; t < tile.count; ++t, value += job.value.row_stride) {
      if (--until_fetch == 0) {
        tile.ahead.fetch_row(job);
        until_fetch = keys_per_fetch;
      }
      Vec weights[kHeads];
      LINNET_UNROLL
      for (int h = 0; h < kHeads; ++h) weights[h] = splat(tile.scores[h][t]);
      LINNET_UNROLL
      for (int i = 0; i < kTileWidth; ++i) {
        const Vec numbers = read(numbers_at<T>(value) + columns[i]);
        LINNET_UNROLL
        for (int h = 0; h < kHeads; ++h) sums[h][i] = mul_add(weights[h], numbers, sums[h][i]);
      }
    }
    LINNET_UNROLL
    for (int h = 0; h < kHeads; ++h) {
      LINNET_UNROLL
      for (int i = 0; i < kTileWidth; ++i) store(results + h * stride + i * kLanes, sums[h][i]);
    }
  }
}

struct TileFunctions {
  void (*score_keys)(const AttentionJob&, Tile&);
  void (*add_values)(const AttentionJob&, Tile&);
};

// By the number of heads, from 1.
template <typename T>
constexpr TileFunctions kTileFunctions[kTileHeads] = {{score_keys<T, 1>, add_values<T, 1>},
                                                      {score_keys<T, 2>, add_values<T, 2>},
                                                      {score_keys<T, 3>, add_values<T, 3>}};

[[gnu::noinline]] void score_transposed_keys(const AttentionJob& job, Tile& tile, int head) {
  multiply_row(
      {numbers_at<float>(tile.query + head * job.query.head_stride), 0, 1, numbers_at<float>(tile.keys),
       job.key.column_stride / int64_t{sizeof(float)}, tile.scores[head], 0, job.key_size, false},
      tile.count);
}

// Turns one head's products into scores, and returns the largest so far. What follows the last key, up to a
// whole number of tiles, is -infinity.
[[gnu::noinline]] Vec to_scores(const AttentionJob& job, float* scores, int64_t count, const uint8_t* mask,
                                Vec largest) {
  float scale = job.scale;
  if (job.mask.data != nullptr) {
    for (int64_t t = 0; t < count; ++t) {
      const float added = *numbers_at<float>(mask + t * job.mask.column_stride);
      scores[t] = added <= job.hiding ? added : scores[t] * scale + added;
    }
    scale = 1;
  }
#pragma GCC unroll 1
  for (int64_t t = 0; t < rounded_up<kTileWidth * kLanes>(count); t += kLanes) {
    Vec score = load(scores + t) * scale;
    if (t + kLanes > count) score = first_lanes(score, static_cast<int>(count - t), splat(-kInfinity));
    store(scores + t, score);
    largest = at_least(largest, score);
  }
  return splat(max_lanes(largest));
}

// Turns those into weights, and returns the factor for what earlier blocks have summed.
[[gnu::noinline]] Vec to_weights(float* scores, int64_t count, Vec largest, float* state) {
  const Vec offset = softmax_offset(largest);
  const Vec factor = exp_of_negative(load(state + kLargest * kLanes) - offset);
  Vec sum{};
  for (int64_t t = 0; t < count; t += kTileWidth * kLanes) {
    Vec weights[kTileWidth];
    LINNET_UNROLL
    for (int i = 0; i < kTileWidth; ++i) weights[i] = load(scores + t + i * kLanes) - offset;
    exps_of_negatives(weights);
    LINNET_UNROLL
    for (int i = 0; i < kTileWidth; ++i) {
      store(scores + t + i * kLanes, weights[i]);
      sum += weights[i];
    }
  }
  store(state + kLargest * kLanes, largest);
  store(state + kSum * kLanes, mul_add(load(state + kSum * kLanes), factor, sum));
  return factor;
}

void attend_part(const AttentionJob& job, int64_t query, int64_t first, int64_t end, float* state) {
  const int64_t stride = head_floats(job);
  __builtin_memset(state, 0, job.heads * stride * sizeof(float));
  for (int64_t head = 0; head < job.heads; ++head) store(state + head * stride, splat(-kInfinity));
  const TileFunctions* functions = job.key.halves ? kTileFunctions<uint16_t> : kTileFunctions<float>;
  const bool transposed = !job.key.halves && job.key.column_stride != sizeof(float);
  const int64_t end_seen = smaller(job.end_seen + query, job.keys);
  Tile tile{};
  tile.ahead = {first, smaller(first + kKeyBlock, end),
                larger(job.key_size, job.value_size) * (job.key.halves ? 2 : 4)};
  for (; first < end; first += kKeyBlock) {
    while (tile.ahead.row < tile.ahead.end) tile.ahead.fetch_row(job);
    // The next part is often the same thread's.
    tile.ahead.end = smaller(tile.ahead.end + kKeyBlock, end_seen);
    tile.count = smaller(kKeyBlock, end - first);
    tile.keys = job.key.data + first * job.key.row_stride;
    tile.values = job.value.data + first * job.value.row_stride;
    for (int64_t head = 0; head < job.heads;) {
      // A tile of one head would leave the multipliers waiting.
      const int64_t heads =
          job.heads - head == kTileHeads + 1 ? 2 : smaller<int64_t>(kTileHeads, job.heads - head);
      tile.query = job.query.data + head * job.query.head_stride + query * job.query.row_stride;
      tile.state = state + head * stride;
      if (!transposed) functions[heads - 1].score_keys(job, tile);
      Vec largest[kTileHeads];
      for (int h = 0; h < heads; ++h, ++head) {
        if (transposed) score_transposed_keys(job, tile, h);
        const uint8_t* mask = job.mask.data + head * job.mask.head_stride + query * job.mask.row_stride +
                              first * job.mask.column_stride;
        largest[h] = to_scores(job, tile.scores[h], tile.count, mask, load(state + head * stride));
      }
      for (int h = 0; h < heads; ++h)
        tile.factors[h] = to_weights(tile.scores[h], tile.count, largest[h], tile.state + h * stride);
      functions[heads - 1].add_values(job, tile);
    }
  }
}

void merge_parts(const AttentionJob& job, int64_t query, const float* states, int64_t parts) {
  const int64_t stride = state_floats(job);
  for (int64_t head = 0; head < job.heads; ++head, states += head_floats(job)) {
    Vec largest = splat(-kInfinity);
#pragma GCC unroll 1
    for (int64_t part = 0; part < parts; ++part) largest = at_least(largest, load(states + part * stride));
    Vec factors[FewQueryKernels::kMostParts];
#pragma GCC unroll 1
    for (int64_t part = 0; part < parts; ++part)
      factors[part] = exp_of_negative(load(states + part * stride) - softmax_offset(largest));
    const auto total = [&](int64_t at) {
      Vec sum{};
#pragma GCC unroll 1
      for (int64_t part = 0; part < parts; ++part)
        sum = mul_add(load(states + part * stride + at), factors[part], sum);
      return sum;
    };
    const float factor = parts > 0 ? 1 / sum_lanes(total(kSum * kLanes)) : 0;
    auto* output = reinterpret_cast<float*>(job.output.data + head * job.output.head_stride +
                                            query * job.output.row_stride);
    for (int64_t at = 0; at < job.value_size; at += kLanes)
      store(output + smaller(at, job.value_size - kLanes), total(kFirstResult * kLanes + at) * factor);
  }
}

}  // namespace

LINNET_DEFINE_KERNELS(FewQueryKernels){
    .lanes = kLanes,
    .state_floats = state_floats,
    .attend_part = attend_part,
    .merge_parts = merge_parts,
};

}  // namespace linnet::cpu
