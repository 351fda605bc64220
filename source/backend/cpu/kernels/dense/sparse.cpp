// A tile is one pixel by many channels, since no two pixels have the same zeros. Each product then loads a
// weight, which is only fast from the first-level cache. So the inputs are taken in chunks whose weights fit
// there, and the sums wait in memory between chunks.
#include "backend/cpu/kernels/dense/sparse.h"

#include "backend/cpu/kernels/dense/panel_span.h"
#include "backend/cpu/kernels/dense/tile.h"

namespace linnet::cpu {

#if defined(__AVX2__)
LINNET_DECLARE_TABLE(LINNET_ISA, ProductKernel, kRealGemm)

namespace {

constexpr int kWidth = PanelSpan::kWidest;
constexpr int kMostVectors = kMostSparsePanels * kMostPanelVectors;
// Its weights take three quarters of the smallest first-level cache.
constexpr int kChunk = (24 << 10) / (kMostVectors * sizeof(Vec));
constexpr int kChunkLines = kChunk * kWidth * sizeof(float) / kCacheLineBytes;
constexpr int kPassPixels = 128;
// With more inputs than this share that are not zero, the ordinary kernel is faster. Wide vectors have
// shorter chunks.
constexpr float kMostDensity = sizeof(Vec) < kCacheLineBytes ? 0.6F : 0.4F;

// A bit for each of up to kChunk inputs that is not zero.
LINNET_INLINE uint64_t find_nonzero(const float* inputs, int64_t count) {
  const auto bits_at = [&](int first, Vec values) { return uint64_t{lane_bits(values != 0.0F)} << first; };
  uint64_t bits = 0;
  if (count == kChunk) [[likely]] {
    LINNET_UNROLL
    for (int first = 0; first < kChunk; first += kLanes) bits |= bits_at(first, load(inputs + first));
  } else {
    for (int first = 0; first < count; first += kLanes)
      bits |= bits_at(first, load_up_to(inputs + first, count - first));
  }
  return bits;
}

bool suits(const Product& product) {
  constexpr int kSamples = 8;
  const int64_t segments = product.segments_end - product.segments;
  int64_t seen = 0;
  int nonzero = 0;
  for (int i = 0; i < kSamples; ++i) {
    const Segment& segment = product.segments[i % segments];
    const int64_t count = smaller<int64_t>(segment.end - segment.begin, kChunk);
    const int64_t first = segment.begin + (segment.end - segment.begin - count) * i / (kSamples - 1);
    const float* pixel = pixel_inputs(product, product.pixels * (2 * i + 1) / (2 * kSamples));
    nonzero += __builtin_popcountll(find_nonzero(pixel + first, count));
    seen += count;
  }
  return static_cast<float>(nonzero) <= kMostDensity * static_cast<float>(seen);
}

// The pixels that share one pass over the weights.
struct Pass {
  int64_t first;
  int64_t pixels;
  const float* inputs[kPassPixels];
};

// Neighbouring panels, of kVectors vectors in all.
template <int kVectors>
class Group {
 public:
  static constexpr PanelSpan kSpan{kVectors};
  static constexpr int kPanels = kSpan.panels;
  using Sums = Vec[kVectors];

  LINNET_INLINE Group(const Product& product, int64_t first_row) : product_(product), first_row_(first_row) {}

  LINNET_INLINE void multiply() const {
    if (has_negative_zero_bias()) return multiply_every_input();
    const int64_t passes = (product_.pixels + kPassPixels - 1) / kPassPixels;
    for (int64_t index = 0; index < passes; ++index) {
      Pass pass;
      pass.first = product_.pixels * index / passes;
      pass.pixels = product_.pixels * (index + 1) / passes - pass.first;
      for (int64_t i = 0; i < pass.pixels; ++i) pass.inputs[i] = pixel_inputs(product_, pass.first + i);
      if (!multiply(pass)) return multiply_every_input();
    }
  }

 private:
  // Consecutive inputs of each pixel.
  struct Chunk {
    int64_t begin;
    int64_t count;
    // Each panel's row for the first, and how many rows further on the next chunk's lie.
    const float* rows[kPanels];
    int64_t to_next;
    bool is_first;
    bool is_last;
  };

  // Row -1 has the biases.
  LINNET_INLINE const float* row(int panel, int64_t index) const {
    return reals(product_.weights) + kSpan.column(panel) * (1 + product_.shape->depth) +
           (1 + index) * kSpan.width(panel);
  }

  LINNET_INLINE static void add_row(Sums& sums, const Chunk& chunk, int64_t k, Vec input) {
    LINNET_UNROLL
    for (int panel = 0; panel < kPanels; ++panel) {
      const float* weights = chunk.rows[panel] + k * kSpan.width(panel);
      keep_in_register(weights);
      LINNET_UNROLL
      for (int lane = 0; lane < kWidth; lane += kLanes) {
        if (lane < kSpan.width(panel))
          accumulate_from(sums[(kSpan.column(panel) + lane) / kLanes], input, weights + lane);
      }
    }
  }

  // Adding a zero may change its sign.
  LINNET_INLINE bool has_negative_zero_bias() const {
    IntVec found{};
    for (int panel = 0; panel < kPanels; ++panel) {
      for (int lane = 0; lane < kSpan.width(panel); lane += kLanes)
        found |= bits_of(load(row(panel, -1) + lane)) == ~kMagnitudeBits;
    }
    return any(found);
  }

  // Zero times an infinite weight is NaN, so such a weight must not be skipped. Looking also brings the chunk
  // into the first-level cache.
  LINNET_INLINE static bool is_finite(const Chunk& chunk) {
    Sums sums{};
    for (int64_t k = 0; k < chunk.count; ++k) add_row(sums, chunk, k, Vec{});
    LINNET_UNROLL
    for (int i = 1; i < kVectors; ++i) sums[0] += sums[i];
    return !any(is_nan(sums[0]));
  }

  // It returns false, having written no output, if it meets a weight that is not finite.
  LINNET_INLINE bool multiply(const Pass& pass) const {
    const int64_t depth = product_.shape->depth;
    int64_t index = first_row_;
    for (const Segment* segment = product_.segments; segment != product_.segments_end; ++segment) {
      for (int64_t begin = segment->begin; begin < segment->end; begin += kChunk) {
        Chunk chunk{.begin = begin,
                    .count = smaller<int64_t>(segment->end - begin, kChunk),
                    .is_first = index == first_row_,
                    .is_last = begin + kChunk >= segment->end && segment + 1 == product_.segments_end};
        LINNET_UNROLL
        for (int panel = 0; panel < kPanels; ++panel) chunk.rows[panel] = row(panel, index);
        // After these panels, the step goes on to as many more.
        chunk.to_next = index + chunk.count < depth ? chunk.count : kPanels * (1 + depth) - index;
        if (pass.first == 0 && !is_finite(chunk)) return false;
        add_chunk(pass, chunk);
        index += chunk.count;
      }
    }
    return true;
  }

  [[gnu::noinline]] void add_chunk(const Pass& pass, const Chunk& shared) const {
    // A copy stays in registers, whereas any store might change the original.
    const Chunk chunk = shared;
    Sums biases{};
    for (int panel = 0; panel < kPanels && chunk.is_first && product_.bias; ++panel)
      __builtin_memcpy(biases + kSpan.column(panel) / kLanes, row(panel, -1),
                       kSpan.width(panel) * sizeof(float));
    Sums* const waiting = static_cast<Sums*>(product_.spare);
    const int64_t pixels = pass.pixels;
    const int64_t lines = (kChunkLines + pixels - 1) / pixels;
    uint64_t next = find_nonzero(pass.inputs[0] + chunk.begin, chunk.count);
    for (int64_t i = 0; i < pixels; ++i) {
      // The next pixel's inputs are looked at early, so that its products need not wait.
      uint64_t left = next;
      if (i + 1 < pixels) next = find_nonzero(pass.inputs[i + 1] + chunk.begin, chunk.count);
      prefetch_next(chunk, i * lines, smaller<int64_t>((i + 1) * lines, kChunkLines));
      const Sums& earlier = chunk.is_first ? biases : waiting[i];
      Sums sums;
      LINNET_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[v] = earlier[v];
      for (const float* inputs = pass.inputs[i] + chunk.begin; left != 0; left &= left - 1) {
        const unsigned k = __builtin_ctzll(left);
        add_row(sums, chunk, k, splat(inputs[k]));
      }
      if (chunk.is_last) {
        finish(sums, pass.first + i);
      } else {
        LINNET_UNROLL
        for (int v = 0; v < kVectors; ++v) waiting[i][v] = sums[v];
      }
    }
  }

  // Some cache lines of each panel's part of the next chunk.
  LINNET_INLINE static void prefetch_next(const Chunk& chunk, int64_t line, int64_t end) {
    for (; line < end; ++line) {
      LINNET_UNROLL
      for (int panel = 0; panel < kPanels; ++panel) {
        const int64_t bytes =
            chunk.to_next * kSpan.width(panel) * int64_t{sizeof(float)} + line * kCacheLineBytes;
        prefetch_to_level2(reinterpret_cast<uintptr_t>(chunk.rows[panel]) + bytes);
      }
    }
  }

  LINNET_INLINE void finish(Sums& sums, int64_t pixel) const {
    if (const float* addend = reals(product_.addend)) {
      LINNET_UNROLL
      for (int v = 0; v < kVectors; ++v)
        sums[v] += load(addend + pixel * product_.addend_stride + v * kLanes);
    }
    Limiter(product_.low, product_.high).apply(sums);
    float* const output = reals(product_.output) + pixel * product_.output_stride;
    LINNET_UNROLL
    for (int v = 0; v < kVectors; ++v) store(output + v * kLanes, sums[v]);
  }

  void multiply_every_input() const {
    for (int panel = 0; panel < kPanels; ++panel) {
      Product each = product_;
      each.weights = row(panel, first_row_);
      each.bias = product_.bias ? row(panel, -1) : nullptr;
      each.channels = kSpan.width(panel);
      each.output = reals(each.output) + kSpan.column(panel);
      if (each.addend) each.addend = reals(each.addend) + kSpan.column(panel);
      LINNET_ISA::kRealGemm.multiply(each);
    }
  }

  const Product& product_;
  int64_t first_row_;
};

template <int kVectors = kMostVectors>
void multiply(const Product& product, int64_t first_row) {
  if constexpr (kVectors > (kLeastSparsePanels - 1) * kMostPanelVectors + 1) {
    if (product.channels < kVectors * kLanes) return multiply<kVectors - 1>(product, first_row);
  }
  Group<kVectors>(product, first_row).multiply();
}

}  // namespace

LINNET_DEFINE_KERNELS(SparseKernels){
    .spare_bytes = kPassPixels * kMostVectors * sizeof(Vec), .suits = suits, .multiply = multiply<>};
#else
LINNET_DEFINE_KERNELS(SparseKernels){};
#endif

}  // namespace linnet::cpu
