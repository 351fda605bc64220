// The small descriptions of memory that the steps of float layers work with while they run.
#pragma once

#include <algorithm>

#include "backend/cpu/machine.h"
#include "backend/layer.h"
#include "backend/step.h"
#include "base/arithmetic.h"
#include "base/memory.h"

namespace linnet::cpu {

// How far to shift a count of a layer's elements, which are float32 or float16, to get their bytes.
inline int element_shift(const View& view) { return view.type.data == DataType::kFloat16 ? 1 : 2; }

// Rows of pixels, each with consecutive channels. Strides count elements.
struct Raster {
  [[gnu::always_inline]] Raster at(int64_t row, int64_t column, int64_t channel = 0) const {
    return {data + ((row * row_stride + column * stride + channel) << shift), row_stride, stride, shift};
  }

  std::byte* data = nullptr;
  int64_t row_stride = 0;
  int64_t stride = 0;
  // As element_shift gives it.
  int shift = 0;
};

// A rectangle of pixels in one image, which lie the steps apart.
struct Region {
  int64_t image;
  int64_t row;
  int64_t column;
  int64_t rows;
  int64_t columns;
  int64_t row_step = 1;
  int64_t column_step = 1;
};

// A view of images without its shape, which would only crowd the cache.
class Images {
 public:
  explicit Images(const View& view)
      : buffer_(view.buffer),
        shift_(element_shift(view)),
        offset_(view.offset),
        image_stride_(view.strides[kImageAxis]),
        row_stride_(view.strides[kRowAxis]),
        stride_(view.strides[kColumnAxis]) {}

  bool present() const { return buffer_ != kNoBuffer; }

  // A raster without data if the view is absent.
  [[gnu::always_inline]] Raster at(const RunContext& context, int64_t image, int64_t row = 0,
                                   int64_t column = 0, int64_t channel = 0) const {
    if (!present()) return {};
    return Raster{context.buffers[buffer_], row_stride_, stride_, shift_}.at(
        row, column, channel + offset_ + image * image_stride_);
  }
  Raster at(const RunContext& context, const Region& region, int64_t channel = 0) const {
    Raster raster = at(context, region.image, region.row, region.column, channel);
    raster.row_stride *= region.row_step;
    raster.stride *= region.column_step;
    return raster;
  }

 private:
  BufferId buffer_;
  int shift_;
  int64_t offset_;
  int64_t image_stride_;
  int64_t row_stride_;
  int64_t stride_;
};

// All the region's rows if its pixels are evenly spaced in each of the rasters, and otherwise 1.
template <typename... Rasters>
int64_t even_rows(const Region& region, const Rasters&... rasters) {
  return ((rasters.row_stride == region.columns * rasters.stride) && ...) ? region.rows : 1;
}

// Calls `work(row, rows)` for so many rows at a time.
template <typename Work, typename... Rasters>
void for_each_even_run(const Region& region, const Work& work, const Rasters&... rasters) {
  const int64_t rows = even_rows(region, rasters...);
  for (int64_t row = 0; row < region.rows; row += rows) work(row, rows);
}

inline constexpr int64_t kCacheLineFloats = kAlignment / sizeof(float);
// Pixels that are closer than this are as good as consecutive to the processor's own prefetching.
inline constexpr int64_t kForeseenStride = 4 * kCacheLineFloats;

// Memory for the matrix kernel to prefetch. That is normally the next weights. But where all the weights stay
// in cache, it is better spent on the next inputs.
struct Upcoming {
  static bool suits_inputs(const Machine& machine, int64_t weights) {
    return weights <= machine.level2_floats() / 3;
  }

  Upcoming part(int64_t index, int64_t count) const { return {data + bytes / count * index, bytes / count}; }
  uint32_t size() const { return static_cast<uint32_t>(std::clamp<int64_t>(bytes, 0, 1 << 22)); }

  const std::byte* data = nullptr;
  int64_t bytes = 0;
};

}  // namespace linnet::cpu
