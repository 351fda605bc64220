// The kernel for layers with so few output channels that most lanes of the matrix kernel would be idle.
//
// Its vectors run along the inputs instead, and the lanes of each sum are added up at the end. A panel holds
// one filter after another, each of which is a vector that starts with the bias, and then its weights.
#include "backend/cpu/kernels/dense/tile.h"
#include "backend/cpu/simd/lane_sums.h"

namespace linnet::cpu {
namespace {

constexpr int kMostFilters = kLanes > 4 ? 4 : 2;
// So many pixels are finished together. The height of every tile divides it.
constexpr int kBatch = 24;

int64_t filter_floats(const PanelShape& shape) { return kLanes + rounded_up<kLanes>(shape.depth); }

// Writes the totals of some pixels, filter by filter for each.
template <int kFilters, int kRows>
LINNET_INLINE void multiply_tile(const Product& product, const float* const* first_pixel, float* totals) {
  const int64_t next_filter = filter_floats(*product.shape);
  const float* weights = reals(product.bias);
  const float* pixels[kRows];
  Vec sums[kRows * kFilters];
  LINNET_UNROLL
  for (int i = 0; i < kRows * kFilters; ++i) {
    pixels[i / kFilters] = first_pixel[i / kFilters];
    sums[i] = load(weights + i % kFilters * next_filter);
  }
  weights += kLanes;

  // The operands of the tile's shorter side stay in registers, and the others pass through one.
  const auto add = [&](int64_t k, const auto& read) {
    constexpr bool kHoldsWeights = kFilters <= kRows;
    constexpr int kHeld = smaller(kFilters, kRows);
    const auto operand = [&](bool weight, int i) {
      return read(weight ? weights + i * next_filter : pixels[i] + k);
    };
    Vec held[kHeld];
    LINNET_UNROLL
    for (int i = 0; i < kHeld; ++i) held[i] = operand(kHoldsWeights, i);
    LINNET_UNROLL
    for (int j = 0; j < kFilters + kRows - kHeld; ++j) {
      const Vec passing = operand(!kHoldsWeights, j);
      LINNET_UNROLL
      for (int i = 0; i < kHeld; ++i)
        accumulate(sums[kHoldsWeights ? j * kFilters + i : i * kFilters + j], held[i], passing);
    }
  };
  for (const Segment* segment = product.segments; segment != product.segments_end; ++segment) {
    int64_t k = segment->begin;
    for (const int64_t last = segment->end - kLanes; k <= last; k += kLanes, weights += kLanes) {
      keep_in_register(k);
      add(k, load);
    }
    if (const auto rest = static_cast<int>(segment->end - k); rest > 0) {
      add(k, [rest](const float* source) { return load_partial(source, rest); });
      weights += rest;
    }
  }
  LINNET_UNROLL
  for (int i = 0; i < kRows * kFilters; i += 4)
    store_lane_sums(totals + i, {sums[i], sums[i + 1], sums[i + 2], sums[i + 3]});
}

// Stores the results of `count` pixels from `first` on. It works in `totals`, a vector at a time.
template <int kFilters>
LINNET_INLINE void finish(const Product& product, int64_t first, int64_t count, float* totals) {
  const int64_t addend_stride = product.addend_stride;
  const int64_t output_stride = product.output_stride;
  if (const float* addend = reals(product.addend)) {
#pragma GCC unroll 1
    for (int64_t pixel = 0; pixel < count; ++pixel) {
      for (int i = 0; i < kFilters; ++i)
        totals[pixel * kFilters + i] += addend[(first + pixel) * addend_stride + i];
    }
  }
  const Vec low = splat(product.low);
  const Vec high = splat(product.high);
#pragma GCC unroll 1
  for (int64_t i = 0; i < count * kFilters; i += kLanes)
    store(totals + i, clamp(load(totals + i), low, high));
  float* output = reals(product.output) + first * output_stride;
  if (output_stride == kFilters && count == kBatch) {
    __builtin_memcpy(output, totals, kBatch * kFilters * sizeof(float));
    return;
  }
#pragma GCC unroll 1
  for (; count > 0; --count, output += output_stride, totals += kFilters)
    __builtin_memcpy(output, totals, kFilters * sizeof(float));
}

template <int kFilters>
[[gnu::flatten]] void multiply_batch(const Product& product, const float* const* pixels, int64_t first,
                                     int64_t count, float* totals) {
  constexpr int kRows = kFilters == 1 ? 8 : 12 / kFilters;
  for (int64_t row = 0; row < count; row += kRows)
    multiply_tile<kFilters, kRows>(product, pixels + row, totals + row * kFilters);
  finish<kFilters>(product, first, count, totals);
}

void multiply(const Product& product) {
  static constexpr decltype(&multiply_batch<1>) kByFilters[] = {multiply_batch<1>, multiply_batch<2>,
                                                                multiply_batch<smaller(3, kMostFilters)>,
                                                                multiply_batch<kMostFilters>};
  float totals[kBatch * kMostFilters] = {};
  const int64_t stride = product.input_stride;
  const float* next = product.floats();
  for (int64_t first = 0, left = product.line_pixels; first < product.pixels; first += kBatch) {
    const int64_t count = smaller<int64_t>(kBatch, product.pixels - first);
    const float* pixels[kBatch];
#pragma GCC unroll 1
    for (int64_t i = 0; i < count; ++i, next += stride, --left) {
      if (left == 0) [[unlikely]] {
        left = product.line_pixels;
        next += product.line_stride - left * stride;
      }
      pixels[i] = next;
    }
    // The last tile is filled up with the first pixel.
#pragma GCC unroll 1
    for (int64_t i = count; i < kBatch; ++i) pixels[i] = pixels[0];
    kByFilters[product.channels - 1](product, pixels, first, count, totals);
  }
}

void pack(const Packing& packing) {
  Panel wide = packing.panel;
  wide.width = kLanes;
  auto* rows = reinterpret_cast<float*>(packing.spare);
  packing.filters.read_floats(packing.set, wide, rows);
  const int64_t length = filter_floats(packing.shape);
  auto* filter = reinterpret_cast<float*>(packing.to);
  __builtin_memset(filter, 0, wide.channels * length * sizeof(float));
  for (int64_t channel = 0; channel < wide.channels; ++channel, filter += length) {
    filter[0] = rows[channel];
#pragma GCC unroll 1
    for (int64_t k = 0; k < packing.shape.depth; ++k) filter[kLanes + k] = rows[(1 + k) * kLanes + channel];
  }
}

constexpr PanelFormat kFormat{
    .lanes = 1,
    .most_vectors = kMostFilters,
    .column_bytes = [](const PanelShape& shape) { return filter_floats(shape) * int64_t{sizeof(float)}; },
    .spare_bytes = [](const PanelShape& shape) { return (1 + shape.depth) * int64_t{sizeof(Vec)}; },
    .pack = pack};

}  // namespace

LINNET_DEFINE_PRODUCT_KERNEL(kFloatByFewFilters){.name = "dot products",
                                                 .input = Number::kFloat32,
                                                 .weights = Number::kFewFilters,
                                                 .format = &kFormat,
                                                 .multiply_adds_per_cycle = kLanes,
                                                 .multiply = multiply};

}  // namespace linnet::cpu
