// A few rows of floats times many of the matrix kernel's panels, with the same results as that kernel.
//
// Such a product waits for its weights, and memory delivers several distant streams much faster than one. So
// the panels are cut into streams, which take turns of some inputs each. Between turns, the sums wait in the
// first-level cache. During every turn, the weights of all streams' next turns are fetched side by side.
#include "backend/cpu/kernels/dense/panel_span.h"
#include "backend/cpu/kernels/dense/tile.h"
#include "backend/cpu/kernels/staged_rows.h"

#if defined(__AVX2__)
namespace linnet::cpu {
namespace {

constexpr int kStreams = 4;
constexpr int kTileRows = 4;
// With more, the arithmetic takes as long as one stream does.
constexpr int kMostRows = 8;
// Taller tiles have more sums to put away, so their turns are longer.
constexpr int kTurnPerRow = 16;
// The inputs for each prefetch of every stream.
constexpr int kRound = kCacheLineBytes / sizeof(Vec);

struct Stream {
  Vec sums[kMostRows * kMostPanelVectors];
  // The row after the biases.
  const float* weights;
  int width;
  int column;
};

// A narrow panel's last vector is read twice.
LINNET_INLINE void load_row(const float*& weights, int64_t width, Vec (&row)[kMostPanelVectors]) {
  LINNET_UNROLL
  for (int v = 0; v + 1 < kMostPanelVectors; ++v) row[v] = load(weights + v * kLanes);
  weights += width;
  row[kMostPanelVectors - 1] = load(weights - kLanes);
}

// The product with one panel of each stream.
class Streams {
 public:
  LINNET_INLINE Streams(const Product& product, const PanelSpan& span, int first_panel, int apart)
      : product_(product), heights_(product.pixels, kTileRows) {
    for (int pixel = 0; pixel < product.pixels; ++pixel) pixels_[pixel] = pixel_inputs(product, pixel);
    for (int panel = first_panel; panel < span.panels; panel += apart) {
      Stream& stream = streams_[count_++];
      stream.column = span.column(panel);
      stream.width = span.width(panel);
      stream.weights = reals(product.bias) + stream.column * (1 + product.shape->depth);
      Vec biases[kMostPanelVectors];
      load_row(stream.weights, stream.width, biases);
#pragma GCC unroll 1
      for (int pixel = 0; pixel < product.pixels; ++pixel)
        __builtin_memcpy(stream.sums + pixel * kMostPanelVectors, biases, sizeof(biases));
    }
    // If there are fewer streams, each has several lines fetched at once.
    for (int i = 0; i < kStreams; ++i)
      to_fetch_[i] = reinterpret_cast<uintptr_t>(streams_[i % count_].weights) + i / count_ * kCacheLineBytes;
    fetch_step_ = kRound * kRowBytes / (count_ * heights_.tiles);
  }

  LINNET_INLINE void multiply() {
    if (product_.pixels == 1) return multiply_one_row();
    const int64_t turn = kTurnPerRow * heights_.rows;
    int64_t row = 0;
    for (const Segment* segment = product_.segments; segment != product_.segments_end; ++segment) {
      for (int64_t k = segment->begin; k < segment->end; k += turn) {
        const int64_t count = smaller(turn, segment->end - k);
        fetched_ = (row + turn) * kRowBytes;
        for (uint32_t tile = 0, pixel = 0; tile < heights_.tiles; ++tile) {
          const uint32_t height = heights_.rows - (tile < heights_.tall ? 0 : 1);
          take_turns_of(height, pixel, k, row, count);
          pixel += height;
        }
        row += count;
      }
    }
  }

  LINNET_INLINE void finish() const {
    for (const Stream* stream = streams_; stream != streams_ + count_; ++stream) {
#pragma GCC unroll 1
      for (int pixel = 0; pixel < product_.pixels; ++pixel) {
#pragma GCC unroll 1
        for (int v = 0; v < stream->width / kLanes; ++v) {
          store_results(product_, pixel, stream->column + v * kLanes,
                        stream->sums[pixel * kMostPanelVectors + v]);
        }
      }
    }
  }

 private:
  static constexpr int kRowBytes = kMostPanelVectors * sizeof(Vec);

  // The registers hold all its sums, so it needs no turns, and the processor's own prefetching does best.
  // Streams that are missing read the first again, and their sums are never used.
  [[gnu::noinline]] void multiply_one_row() {
    const float* weights[kStreams];
    int64_t widths[kStreams];
    Vec sums[kStreams][kMostPanelVectors];
    LINNET_UNROLL
    for (int s = 0; s < kStreams; ++s) {
      const Stream& stream = streams_[s < count_ ? s : 0];
      weights[s] = stream.weights;
      widths[s] = stream.width;
      LINNET_UNROLL
      for (int v = 0; v < kMostPanelVectors; ++v) sums[s][v] = stream.sums[v];
    }
    for (const Segment* segment = product_.segments; segment != product_.segments_end; ++segment) {
      for (int64_t k = segment->begin; k < segment->end; ++k) {
        const Vec input = splat(pixels_[0][k]);
        LINNET_UNROLL
        for (int s = 0; s < kStreams; ++s) {
          Vec factors[kMostPanelVectors];
          load_row(weights[s], widths[s], factors);
          LINNET_UNROLL
          for (int v = 0; v < kMostPanelVectors; ++v) accumulate(sums[s][v], factors[v], input);
        }
      }
    }
    LINNET_UNROLL
    for (int s = 0; s < kStreams; ++s) {
      LINNET_UNROLL
      for (int v = 0; v < kMostPanelVectors; ++v) streams_[s].sums[v] = sums[s][v];
    }
  }

  template <int kRows = kTileRows>
  LINNET_INLINE void take_turns_of(uint32_t height, int first_pixel, int64_t k, int64_t row, int64_t count) {
    if constexpr (kRows > 1) {
      if (height < kRows) return take_turns_of<kRows - 1>(height, first_pixel, k, row, count);
    }
    take_turns<kRows>(first_pixel, k, row, count);
  }

  // Each stream adds `count` inputs of kRows pixels, from the kth on, times its weights from `row` on.
  template <int kRows>
  [[gnu::noinline]] void take_turns(int first_pixel, int64_t k, int64_t row, int64_t count) {
    const float* ends[kRows];
    LINNET_UNROLL
    for (int i = 0; i < kRows; ++i) ends[i] = pixels_[first_pixel + i] + k + count;
    uintptr_t to_fetch[kStreams];
    LINNET_UNROLL
    for (int i = 0; i < kStreams; ++i) to_fetch[i] = to_fetch_[i];
    uintptr_t fetched = fetched_;
    const uintptr_t fetch_step = fetch_step_;
    for (Stream* stream = streams_; stream != streams_ + count_; ++stream) {
      auto* const waiting = reinterpret_cast<float*>(stream->sums + first_pixel * kMostPanelVectors);
      Vec sums[kRows * kMostPanelVectors];
      LINNET_UNROLL
      for (int i = 0; i < kRows * kMostPanelVectors; ++i) sums[i] = load(waiting + i * kLanes);
      const int64_t width = stream->width;
      const float* weights = stream->weights + row * width;
      const auto add_input = [&](int64_t at) {
        Vec factors[kMostPanelVectors];
        load_row(weights, width, factors);
        LINNET_UNROLL
        for (int i = 0; i < kRows; ++i) {
          const Vec input = splat(ends[i][at]);
          LINNET_UNROLL
          for (int v = 0; v < kMostPanelVectors; ++v)
            accumulate(sums[i * kMostPanelVectors + v], factors[v], input);
        }
      };
      static_assert(kRound <= 2);
      if (count % kRound != 0) add_input(-count);
      // It counts up to 0, so that stepping it also tests it.
      for (int64_t at = count % kRound - count; at != 0; at += kRound, fetched += fetch_step) {
        keep_in_register(at);
        keep_in_register(fetched);
        LINNET_UNROLL
        for (int i = 0; i < kStreams; ++i) {
          prefetch_to_level2(to_fetch[i] + fetched);
          if ((i + 1) % (kStreams / kRound) == 0) add_input(at + i * kRound / kStreams);
        }
      }
      LINNET_UNROLL
      for (int i = 0; i < kRows * kMostPanelVectors; ++i) store(waiting + i * kLanes, sums[i]);
    }
    fetched_ = fetched;
  }

  Stream streams_[kStreams];
  const Product& product_;
  const float* pixels_[kMostRows];
  Heights heights_;
  int count_ = 0;
  uintptr_t to_fetch_[kStreams];
  // How far past those the next prefetch is, and how far it moves in a round.
  uintptr_t fetched_ = 0;
  uintptr_t fetch_step_;
};

void multiply(const Product& product) {
  const PanelSpan span((product.channels + kLanes - 1) / kLanes);
  const int apart = (span.panels + kStreams - 1) / kStreams;
  for (int first = 0; first < apart; ++first) {
    Streams streams(product, span, first, apart);
    streams.multiply();
    streams.finish();
  }
}

}  // namespace

LINNET_DEFINE_PRODUCT_KERNEL(kFewRowGemm){.name = "gemm of few rows",
                                          .input = Number::kFloat32,
                                          .weights = Number::kFloat32,
                                          .most_rows = kMostRows,
                                          .least_depth = 128,
                                          .least_channels = 192,
                                          .multiply_adds_per_cycle = 2 * kLanes,
                                          .spans_panels = true,
                                          .multiply = multiply};

}  // namespace linnet::cpu
#endif
