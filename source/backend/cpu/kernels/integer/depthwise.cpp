#include "backend/cpu/kernels/integer/depthwise.h"

#include "backend/cpu/kernels/integer/slide.h"

namespace linnet::cpu {
namespace {

constexpr int kTapVectors = kTapBytes / kByteLanes;

// Fills one plane of one row. `pixel(x)` gives the pixel in column x.
template <typename PixelAt>
LINNET_INLINE void spread_plane(const PixelAt& pixel, int64_t x, int64_t stride, int64_t dilation,
                                uint8_t* position, const uint8_t* end) {
  Pixel taps[kTapDepth];
  if (stride == dilation) {
    // Each position has all but one of the last one's pixels.
    LINNET_UNROLL
    for (int tap = 1; tap < kTapDepth; ++tap, x += stride) taps[tap] = pixel(x);
    for (; position != end; position += kTapBytes, x += stride) {
      LINNET_UNROLL
      for (int tap = 1; tap < kTapDepth; ++tap) taps[tap - 1] = taps[tap];
      taps[kTapDepth - 1] = pixel(x);
      store_taps(position, taps);
    }
    return;
  }
  for (; position != end; position += kTapBytes, x += stride) {
    LINNET_UNROLL
    for (int tap = 0; tap < kTapDepth; ++tap) taps[tap] = pixel(x + tap * dilation);
    store_taps(position, taps);
  }
}

// Spreads the channels from `channel` on. Only a tensor with fewer than a panel of them needs kGuarded.
template <bool kGuarded>
void spread(const ByteImage image, const PatchLayout layout, const Patch& patch, int64_t channel) {
  uint8_t zeros[kByteLanes];
  store_byte_lanes(zeros, splat_byte(image.zero));
  const Bytes flip = splat_byte(image.flip);
  const int64_t used_bytes = (patch.output_columns + layout.extra_positions) * kTapBytes;
  GuardedReader readable(image.end);
  uint8_t* plane = patch.scratch;
  const int64_t bottom = patch.top + patch.input_rows;
  for (int64_t y = patch.top; y < bottom; ++y) {
    const bool inside = y >= 0 && y < image.height;
    const uint8_t* row = image.data + (inside ? y * image.row_stride + channel : 0);
    // Columns are counted in bytes, and those left of the image are large as unsigned numbers.
    const uint64_t row_bytes = inside ? image.width * image.pixel_stride : 0;
    const auto pixel = [&](int64_t x) {
      if (static_cast<uint64_t>(x) >= row_bytes) [[unlikely]] {
        return load_pixel(zeros, flip);
      }
      return load_pixel(kGuarded ? readable(row + x) : row + x, flip);
    };
    for (int64_t i = 0; i < layout.plane_count; ++i, plane += layout.plane_bytes) {
      spread_plane(pixel, (patch.left + layout.plane_starts[i]) * image.pixel_stride,
                   layout.column_stride * image.pixel_stride, layout.column_dilation * image.pixel_stride,
                   plane, plane + used_bytes);
    }
  }
}

// A strip of the patch, kPixels wide.
template <int kPixels>
[[gnu::noinline]] void convolve_strip(const PatchLayout& layout, const Patch& patch, const uint8_t* positions,
                                      const uint8_t* panel, const ByteSink& sink, uint8_t* output) {
  const int32_t* const groups = layout.groups;
  const int32_t* const groups_end = groups + layout.group_count;
  for (int64_t row = patch.output_rows; row > 0; --row) {
    IntVec sums[kPixels][kTileVectors];
    start_tile(sums, panel);
    const uint8_t* next_weights = panel + kTermsBytes;
    const int32_t* group = groups;
    do {
      Bytes weights[kTapVectors];
      LINNET_UNROLL
      for (int v = 0; v < kTapVectors; ++v, next_weights += kByteLanes)
        weights[v] = load_byte_lanes(next_weights);
      const uint8_t* taps = kept_apart(positions + *group);
      LINNET_UNROLL
      for (int pixel = 0; pixel < kPixels; ++pixel)
        multiply_taps(sums[pixel], taps + pixel * kTapBytes, weights);
    } while (++group != groups_end);
    finish_tile<kPixels>(sums, sink.channels, panel, sink, output);
    positions += layout.output_row_bytes;
    output += patch.output_row_stride;
  }
}

// Covers the columns from `column` on with strips, as wide as they can be without leaving a lone pixel.
template <int kPixels>
LINNET_INLINE void convolve_strips(const PatchLayout& layout, const Patch& patch, int64_t column,
                                   const uint8_t* panel, const ByteSink& sink, uint8_t* output) {
  for (; column + kPixels <= patch.output_columns; column += kPixels) {
    if (kPixels > 4 && patch.output_columns - column - kPixels == 1) break;
    convolve_strip<kPixels>(layout, patch, patch.scratch + column * kTapBytes, panel, sink,
                            output + column * sink.pixel_stride);
  }
  if constexpr (kPixels > 1) {
    convolve_strips<(kPixels > 4 ? kPixels - 2 : kPixels - 1)>(layout, patch, column, panel, sink, output);
  }
}

void convolve(const ByteImage& image, const PatchLayout& layout, const Patch& patch, const uint8_t* panels,
              const ByteSink& sink) {
  const int64_t panel_bytes = kTermsBytes + layout.group_count * kTapBytes;
#if defined(LINNET_SLIDES)
  if (patch.padding != nullptr) {
    for (int64_t x = 0; x < (patch.output_columns - 1) * layout.column_stride + kSide; ++x)
      store_byte_lanes(patch.padding + x * image.pixel_stride, splat_byte(image.zero));
  }
#endif
  for (int64_t panel = patch.first_panel; panel < patch.last_panel; ++panel) {
    const int64_t channel = smaller(panel * kTileColumns, larger<int64_t>(image.channels - kTileColumns, 0));
#if defined(LINNET_SLIDES)
    // A mark alone cannot be trusted, since it may have come from a file.
    if (patch.padding != nullptr && has_mark(panels + panel * panel_bytes, kSliding)) {
      const auto loop = layout.column_stride == 1 ? (image.flip != 0 ? slide<1, true> : slide<1, false>)
                                                  : (image.flip != 0 ? slide<2, true> : slide<2, false>);
      loop(image, layout, patch, channel, panels + panel * panel_bytes, sink);
      for (int64_t row = 0; sink.kind == ByteSink::kCurved && row < patch.output_rows; ++row) {
        finish_curved(reinterpret_cast<const Words(*)[kRowWords]>(patch.scratch) + row * patch.output_columns,
                      static_cast<int>(patch.output_columns), panels + panel * panel_bytes, sink,
                      sink.data + row * patch.output_row_stride + channel, sink.pixel_stride, true);
      }
      continue;
    }
#endif
    (image.channels < kTileColumns ? spread<true> : spread<false>)(image, layout, patch, channel);
    convolve_strips<kTilePixels>(layout, patch, 0, panels + panel * panel_bytes, sink,
                                 sink.data + channel * sink.element_bytes);
  }
}

}  // namespace

LINNET_DEFINE_KERNELS(ByteDepthwiseKernels){.signed_inputs = kSignedInputs,
                                            .panel_channels = kTileColumns,
                                            .tap_depth = kTapDepth,
                                            .weight_bytes = sizeof(TapWeight),
                                            .position_bytes = kTapBytes,
#if defined(LINNET_SLIDES)
                                            .arrange_for_sliding = arrange_for_sliding,
#endif
                                            .convolve = convolve};

}  // namespace linnet::cpu
