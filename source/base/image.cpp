// Samples an image into a tensor, a strip of one row at a time.
//
// A sample's address is the sum of an offset for its row and one for its column, so cropping, resizing and
// rotating only change two tables. Every pixel format is gathered into 32-bit words, and every change of
// colours is one matrix, which leaves a single SIMD loop for all of the arithmetic. Gathering takes most
// of the time, so the loop gains little from vectors wider than the baseline's.
#include <linnet/image.h>

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "base/data_types.h"
#include "base/status.h"
#include "base/tensor_checks.h"

namespace linnet {
namespace {

constexpr int kChannels = 3;
constexpr int kLanes = 4;
constexpr int kStrip = 256;
constexpr int kCorners = 4;
constexpr float kWhite = 255;
// Adding this rounds a small float to an integer, which is left in the sum's low bits.
constexpr float kRounder = 0x1.8p23F;

using Floats = float __attribute__((vector_size(kLanes * sizeof(float))));
using Words = int32_t __attribute__((vector_size(kLanes * sizeof(int32_t))));

// Weights for a pixel's three bytes, then a constant.
using ColourRow = std::array<float, kChannels + 1>;
using ColourMatrix = std::array<ColourRow, kChannels>;

bool is_nv21(PixelFormat format) {
  return format == PixelFormat::kNv21 || format == PixelFormat::kNv21FullRange;
}

// In the first plane. 0 for an unknown format.
size_t bytes_per_pixel(PixelFormat format) {
  if (format == PixelFormat::kRgb || format == PixelFormat::kBgr) return kChannels;
  if (format == PixelFormat::kRgba || format == PixelFormat::kBgra) return kChannels + 1;
  return format == PixelFormat::kGrey || is_nv21(format) ? 1 : 0;
}

// BT.601's shares of red, green and blue in brightness.
constexpr std::array<float, kChannels> kLuma = {0.299F, 0.587F, 0.114F};

ColourMatrix yvu_to_rgb(bool full_range) {
  const float black = full_range ? 0 : 16;
  const float y = full_range ? 1 : kWhite / 219;
  const float chroma = full_range ? 1 : kWhite / 224;
  const float v = 2 * (1 - kLuma[0]) * chroma;
  const float u = 2 * (1 - kLuma[2]) * chroma;
  ColourMatrix matrix = {{{y, v, 0}, {y, -v * kLuma[0] / kLuma[1], -u * kLuma[2] / kLuma[1]}, {y, 0, u}}};
  constexpr float kNoColour = 128;
  for (ColourRow& row : matrix) row[kChannels] = -black * y - kNoColour * (row[1] + row[2]);
  return matrix;
}

ColourMatrix colour_matrix(PixelFormat format, bool bgr, int channels) {
  ColourMatrix matrix = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  if (format == PixelFormat::kGrey) return {matrix[0], matrix[0], matrix[0]};
  if (format == PixelFormat::kBgr || format == PixelFormat::kBgra) std::swap(matrix[0], matrix[2]);
  if (is_nv21(format)) matrix = yvu_to_rgb(format == PixelFormat::kNv21FullRange);
  if (channels == 1) {
    for (size_t i = 0; i < matrix[0].size(); ++i) {
      matrix[0][i] = kLuma[0] * matrix[0][i] + kLuma[1] * matrix[1][i] + kLuma[2] * matrix[2][i];
    }
  } else if (bgr) {
    std::swap(matrix[0], matrix[2]);
  }
  return matrix;
}

// The two pixels between which a sample lies along one axis, as offsets into each plane.
struct Taps {
  std::array<size_t, 2> pixel;
  std::array<size_t, 2> chroma;
  float fraction;
};

// One axis of the crop, as one axis of the tensor walks it.
struct Axis {
  Taps taps(int64_t index, int64_t count) const {
    const double centre =
        (static_cast<double>(reversed ? count - 1 - index : index) + 0.5) / static_cast<double>(count);
    const double position = std::clamp(centre * size - 0.5, 0.0, size - 1.0);
    const auto before = static_cast<int>(position);
    const size_t first = start + before;
    const size_t second = start + std::min(before + 1, size - 1);
    return {{first * step, second * step},
            {first / 2 * chroma_step, second / 2 * chroma_step},
            static_cast<float>(position - before)};
  }

  int start = 0;
  int size = 0;
  size_t step = 0;
  size_t chroma_step = 0;
  bool reversed = false;
};

struct Source {
  PixelFormat format;
  const uint8_t* pixels;
  const uint8_t* chroma;
  Axis rows;
  Axis columns;
};

// An element is (colour - mean) * gain, kept within [lowest, highest], plus an offset.
struct Normalisation {
  float mean;
  float gain;
  float lowest;
  float highest;
  float offset;
};

struct Destination {
  std::byte* data;
  bool quantized;
  int channels;
  int64_t height;
  int64_t width;
  // In elements.
  int64_t pixel_step;
  int64_t channel_step;
  std::array<Normalisation, kChannels> normalisations;
};

struct Strip {
  int count;
  Taps columns[kStrip];
  Floats fractions[kStrip / kLanes];
  Words corners[kCorners][kStrip / kLanes];
};

// Whether `rows` rows of `row_bytes`, `stride` apart, fit in `available` bytes.
bool rows_fit(size_t available, size_t rows, size_t row_bytes, size_t stride) {
  return stride >= row_bytes && available >= row_bytes && (available - row_bytes) / stride >= rows - 1;
}

Result<Source> describe_source(const Image& image, const ImageOptions& options) {
  const size_t pixel_bytes = bytes_per_pixel(image.format);
  if (pixel_bytes == 0) return fail(ErrorCode::kInvalidArgument, "the image's pixel format is unknown");
  if (image.width <= 0 || image.height <= 0) {
    return fail(ErrorCode::kShape, "an image cannot be {}x{} pixels", image.width, image.height);
  }
  const size_t row_bytes = image.width * pixel_bytes;
  const size_t stride = image.row_stride != 0 ? image.row_stride : row_bytes;
  bool fits = rows_fit(image.pixels.size(), image.height, row_bytes, stride);
  std::span<const uint8_t> chroma = image.chroma;
  const size_t chroma_row_bytes = round_up<size_t>(image.width, 2);
  const size_t chroma_stride = image.row_stride != 0 ? image.row_stride : chroma_row_bytes;
  if (fits && is_nv21(image.format)) {
    if (chroma.empty()) chroma = image.pixels.subspan(std::min(image.pixels.size(), stride * image.height));
    fits = rows_fit(chroma.size(), divide_up(image.height, 2), chroma_row_bytes, chroma_stride);
  }
  if (!fits) {
    return fail(ErrorCode::kInvalidArgument, "{} bytes in rows of {} do not hold an image of {}x{} pixels",
                image.pixels.size() + image.chroma.size(), stride, image.width, image.height);
  }

  const Rectangle crop =
      options.crop == Rectangle() ? Rectangle{0, 0, image.width, image.height} : options.crop;
  if (crop.x < 0 || crop.y < 0 || crop.width <= 0 || crop.height <= 0 || crop.width > image.width - crop.x ||
      crop.height > image.height - crop.y) {
    return fail(ErrorCode::kInvalidArgument,
                "the crop of {}x{} at ({}, {}) is empty or leaves the image of {}x{}", crop.width,
                crop.height, crop.x, crop.y, image.width, image.height);
  }
  Source source{image.format,
                image.pixels.data(),
                chroma.data(),
                {crop.y, crop.height, stride, chroma_stride},
                {crop.x, crop.width, pixel_bytes, 2}};
  for (int turns = options.quarter_turns & 3; turns > 0; --turns) {
    std::swap(source.rows, source.columns);
    source.columns.reversed = !source.columns.reversed;
  }
  return source;
}

// One clamp serves both to keep colours between black and white, and to saturate an 8-bit type.
Result<Normalisation> normalisation(DataType type, const ImageOptions& options, int channel) {
  const Quantization& quantization = options.quantization;
  const bool has_scale = type != DataType::kFloat32 && !quantization.scales.empty();
  if (has_scale && (quantization.scales.size() != 1 || quantization.zero_points.size() != 1 ||
                    !(quantization.scales[0] > 0))) {
    return fail(ErrorCode::kType, "an image's tensor needs one positive scale and one zero point");
  }
  const float mean = options.mean[channel];
  const float gain = options.scale[channel] / (has_scale ? quantization.scales[0] : 1);
  const auto [lowest, highest] = std::minmax({-mean * gain, (kWhite - mean) * gain});
  if (type == DataType::kFloat32) return Normalisation{mean, gain, lowest, highest, 0};

  const int32_t zero_point = has_scale ? quantization.zero_points[0] : 0;
  const auto saturated = [&](float steps) {
    return std::clamp(steps, static_cast<float>(lowest_value(type) - zero_point),
                      static_cast<float>(highest_value(type) - zero_point));
  };
  return Normalisation{mean, gain, saturated(lowest), saturated(highest),
                       static_cast<float>(zero_point) + kRounder};
}

Result<Destination> describe_destination(const MutableTensorView& tensor, const ImageOptions& options) {
  LINNET_TRY(check_size(tensor));
  if (!is_aligned(tensor.bytes().data(), tensor.type())) {
    return fail(ErrorCode::kInvalidArgument, "the tensor is not aligned for {}", tensor.type());
  }
  const DataType type = tensor.type();
  const bool quantized = type == DataType::kUInt8 || type == DataType::kInt8;
  if (!quantized && type != DataType::kFloat32) {
    return fail(ErrorCode::kType, "an image becomes float32, uint8 or int8, not {}", type);
  }
  const Shape& shape = tensor.shape();
  const int first = shape.rank() - 3;
  const bool planar = options.channels_first;
  const int64_t channels =
      first == 0 || (first == 1 && shape[0] == 1) ? shape[planar ? first : first + 2] : 0;
  if (channels != 1 && channels != kChannels) {
    return fail(ErrorCode::kShape, "an image becomes {} with 1 or 3 channels, not {}",
                planar ? "[1,C,H,W]" : "[1,H,W,C]", shape);
  }
  const int64_t height = shape[planar ? first + 1 : first];
  const int64_t width = shape[planar ? first + 2 : first + 1];
  Destination destination{
      tensor.bytes().data(),      quantized, static_cast<int>(channels), height, width, planar ? 1 : channels,
      planar ? height * width : 1};
  for (int channel = 0; channel < kChannels; ++channel) {
    LINNET_ASSIGN(destination.normalisations[channel], normalisation(type, options, channel));
  }
  return destination;
}

// `kPixelBytes` come from the first plane. The pixel after the last may not exist, so no load is wider.
template <int kPixelBytes, bool kHasChroma>
void gather(const Source& source, const Taps& row, Strip& strip) {
  const uint8_t* pixels[] = {source.pixels + row.pixel[0], source.pixels + row.pixel[1]};
  const uint8_t* chroma[] = {nullptr, nullptr};
  for (int y = 0; kHasChroma && y < 2; ++y) chroma[y] = source.chroma + row.chroma[y];
  for (int i = 0, count = strip.count; i < count; ++i) {
    const Taps column = strip.columns[i];
#pragma GCC unroll 4
    for (int corner = 0; corner < kCorners; ++corner) {
      const uint8_t* pixel = pixels[corner / 2] + column.pixel[corner % 2];
      uint16_t rest = 0;
      if (kPixelBytes > 1) std::memcpy(&rest, pixel + 1, sizeof rest);
      if (kHasChroma) std::memcpy(&rest, chroma[corner / 2] + column.chroma[corner % 2], sizeof rest);
      reinterpret_cast<int32_t*>(strip.corners[corner])[i] = *pixel | rest << 8;
    }
  }
}

Floats clamp(Floats value, Floats lowest, Floats highest) {
  value = value > lowest ? value : lowest;
  return value < highest ? value : highest;
}

// Interpolates each of the three bytes of the pixels in one vector. Each keeps its place value in the word.
std::array<Floats, kChannels> interpolate(const Strip& strip, int vector, float row_fraction) {
  std::array<Floats, kChannels> bytes;
#pragma GCC unroll 3
  for (int byte = 0; byte < kChannels; ++byte) {
    const auto corner = [&](int i) {
      return __builtin_convertvector(strip.corners[i][vector] & (0xff << 8 * byte), Floats);
    };
    const Floats upper = corner(0) + (corner(1) - corner(0)) * strip.fractions[vector];
    const Floats lower = corner(2) + (corner(3) - corner(2)) * strip.fractions[vector];
    bytes[byte] = upper + (lower - upper) * row_fraction;
  }
  return bytes;
}

// Copies the low bytes of each word to every `step`th element.
template <typename T>
void scatter(const Floats* values, int count, T* elements, int64_t step) {
  const auto* lanes = reinterpret_cast<const float*>(values);
#pragma GCC unroll 4
  for (int i = 0; i < count; ++i) std::memcpy(elements + i * step, lanes + i, sizeof(T));
}

void store_strip(const Strip& strip, float row_fraction, const ColourMatrix& colours, const Destination& to,
                 int64_t first_pixel) {
  const int vectors = divide_up(strip.count, kLanes);
  std::array<Floats, kChannels> samples[kStrip / kLanes];
  for (int i = 0; i < vectors; ++i) samples[i] = interpolate(strip, i, row_fraction);

  for (int channel = 0; channel < to.channels; ++channel) {
    const float first = colours[channel][0];
    const float second = colours[channel][1] / (1 << 8);
    const float third = colours[channel][2] / (1 << 16);
    const float constant = colours[channel][kChannels];
    const auto [mean, gain, lowest, highest, offset] = to.normalisations[channel];
    const Floats low = Floats{} + lowest;
    const Floats high = Floats{} + highest;
    Floats values[kStrip / kLanes];
    for (int i = 0; i < vectors; ++i) {
      const Floats colour = samples[i][0] * first + samples[i][1] * second + samples[i][2] * third + constant;
      values[i] = clamp((colour - mean) * gain, low, high) + offset;
    }
    const int64_t start = first_pixel * to.pixel_step + channel * to.channel_step;
    if (to.quantized) {
      scatter(values, strip.count, to.data + start, to.pixel_step);
    } else {
      scatter(values, strip.count, reinterpret_cast<float*>(to.data) + start, to.pixel_step);
    }
  }
}

}  // namespace

Status image_to_tensor(const Image& image, const ImageOptions& options, const MutableTensorView& tensor) {
  LINNET_ASSIGN(const Source source, describe_source(image, options));
  LINNET_ASSIGN(const Destination destination, describe_destination(tensor, options));
  const ColourMatrix colours = colour_matrix(image.format, options.bgr, destination.channels);
  const auto gather_strip = is_nv21(image.format)                ? gather<1, true>
                            : image.format == PixelFormat::kGrey ? gather<1, false>
                                                                 : gather<kChannels, false>;
  Strip strip{};
  for (int64_t left = 0; left < destination.width && destination.height > 0; left += kStrip) {
    strip.count = static_cast<int>(std::min<int64_t>(kStrip, destination.width - left));
    for (int i = 0; i < strip.count; ++i) {
      strip.columns[i] = source.columns.taps(left + i, destination.width);
      strip.fractions[i / kLanes][i % kLanes] = strip.columns[i].fraction;
    }
    for (int64_t y = 0; y < destination.height; ++y) {
      const Taps row = source.rows.taps(y, destination.height);
      gather_strip(source, row, strip);
      store_strip(strip, row.fraction, colours, destination, y * destination.width + left);
    }
  }
  return {};
}

}  // namespace linnet
