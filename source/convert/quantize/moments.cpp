#include "convert/quantize/moments.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/arithmetic.h"
#include "convert/quantize/weights.h"

namespace linnet {
namespace {

// How many rows are taken in all. A row is the inputs of one pixel of a result.
constexpr int64_t kRowsPerInputOfBlock = 8;
constexpr int64_t kFewestRows = 256;

// Where a layer's windows lie in its input. A matrix product has no spatial axes, and its rows are images.
class Windows {
 public:
  static constexpr int64_t kOutside = -1;

  Windows(const Graph& graph, const Node& layer, const Shape& input, const Shape& result, int64_t channels)
      : transposed_(layer.op == "ConvTranspose") {
    const Shape& kernel = *graph.values[layer.inputs[kWeightsInput]].shape;
    const bool channels_first = layer.attributes.get_bool("channels_first");
    const std::string_view padding = layer.attributes.get_string("padding", "explicit");
    image_size_ = channels_first ? 1 : channels;
    for (int spatial = kernel.rank() - 3; spatial >= 0; --spatial) {
      const auto setting = [&](std::string_view name, int64_t fallback) {
        const std::span<const int64_t> list = layer.attributes.get_ints(name);
        return spatial < std::ssize(list) ? list[spatial] : fallback;
      };
      const int at = spatial + (channels_first ? 2 : 1);
      Axis axis{input[at],          result[at], kernel[at], setting("strides", 1), setting("dilations", 1),
                setting("pads", 0), image_size_};
      if (padding != "explicit") {
        const auto [few, many] =
            transposed_ ? std::pair(axis.size, axis.results) : std::pair(axis.results, axis.size);
        const int64_t excess = (few - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1 - many;
        axis.before = std::max<int64_t>(padding == "same_lower" ? excess + 1 : excess, 0) / 2;
      }
      image_size_ *= axis.size;
      pixels_ *= axis.results;
      axes_.push_back(axis);
    }
    channel_stride_ = channels_first ? image_size_ : 1;
    if (channels_first) image_size_ *= channels;
    pixels_ *= input.element_count() / image_size_;
  }

  int64_t pixels() const { return pixels_; }
  int64_t channel_stride() const { return channel_stride_; }

  // Where the first channel is that a pixel of the result reads at that tap, or kOutside.
  int64_t offset(int64_t pixel, int64_t tap) const {
    int64_t offset = 0;
    for (const Axis& axis : axes_) {
      const int64_t place = pixel % axis.results;
      const int64_t reach = tap % axis.taps * axis.dilation - axis.before;
      if (transposed_ && (place - reach) % axis.stride != 0) return kOutside;
      const int64_t cell = transposed_ ? (place - reach) / axis.stride : place * axis.stride + reach;
      if (cell < 0 || cell >= axis.size) return kOutside;
      offset += cell * axis.pitch;
      pixel /= axis.results;
      tap /= axis.taps;
    }
    return offset + pixel * image_size_;
  }

 private:
  struct Axis {
    int64_t size;
    int64_t results;
    int64_t taps;
    int64_t stride;
    int64_t dilation;
    int64_t before;
    int64_t pitch;
  };

  bool transposed_;
  // From the innermost.
  std::vector<Axis> axes_;
  int64_t image_size_ = 1;
  int64_t channel_stride_ = 1;
  int64_t pixels_ = 1;
};

}  // namespace

Moments::Moments(const FilterLayout& layout, size_t calls)
    : layout_(layout),
      block_size_(divide_up(layout.depth(), divide_up(layout.depth(), kMostInBlock))),
      pitch_(divide_up(block_size_, kRun) * kRun),
      rows_per_call_(divide_up(std::max(kRowsPerInputOfBlock * block_size_, kFewestRows),
                               std::max<int64_t>(static_cast<int64_t>(calls), 1))),
      sums_(layout.groups * layout.depth()),
      rounding_errors_(sums_.size()),
      products_(sums_.size() * pitch_) {}

void Moments::add(const Graph& graph, const Node& layer, const TensorView& input, const Shape& result,
                  const Encoding& encoding) {
  const std::span<const float> numbers = input.as<float>();
  if (numbers.empty() || layer.attributes.get_bool("transpose_a")) return;
  const int64_t channels = layout_.groups * layout_.channels;
  const Windows windows(graph, layer, input.shape(), result, channels);
  std::vector<float> row(sums_.size() + kRun);
  std::vector<int64_t> offsets(layout_.taps);
  for (int64_t index = 0; index < std::min(rows_per_call_, windows.pixels()); ++index) {
    // Multiples of the golden ratio spread evenly, and fall in step with no image's rows.
    const double share = std::fmod(static_cast<double>(rows_) * std::numbers::phi, 1.0);
    const int64_t pixel = windows.pixels() <= rows_per_call_
                              ? index
                              : static_cast<int64_t>(share * static_cast<double>(windows.pixels()));
    for (int64_t tap = 0; tap < layout_.taps; ++tap) offsets[tap] = windows.offset(pixel, tap);
    float* to = row.data();
    for (int64_t channel = 0; channel < channels; ++channel) {
      const float gain = encoding.gains.empty() ? 1 : encoding.gains[channel];
      const float* from = numbers.data() + channel * windows.channel_stride();
      for (const int64_t offset : offsets) *to++ = offset == Windows::kOutside ? 0 : from[offset] * gain;
    }
    add_row(row, encoding.type);
  }
}

void Moments::add_row(std::span<float> row, const ValueType& type) {
  if (rows_++ == 0) origin_.assign(row.begin(), row.end());
  const float scale = type.quantization.scales.front();
  const auto lowest = static_cast<float>(INT8_MIN - type.quantization.zero_points.front());
  for (size_t input = 0; input < sums_.size(); ++input) {
    const float level = std::rint(std::clamp(row[input] / scale, lowest, lowest + UINT8_MAX));
    rounding_errors_[input] += level * scale - row[input];
    row[input] -= origin_[input];
    sums_[input] += row[input];
  }
  const int64_t depth = layout_.depth();
  for (int64_t group = 0; group < layout_.groups; ++group) {
    for (int64_t first = 0; first < depth; first += block_size_) {
      const int64_t start = group * depth + first;
      for (int64_t i = 0; i < std::min(block_size_, depth - first); ++i)
        add_multiple(&products_[(start + i) * pitch_], &row[start], row[start + i], i + 1);
    }
  }
}

double Moments::mean(int64_t group, int64_t input) const {
  const int64_t at = group * layout_.depth() + input;
  return origin_[at] + sums_[at] / static_cast<double>(rows_);
}

double Moments::rounded_mean(int64_t group, int64_t input) const {
  return mean(group, input) + rounding_errors_[group * layout_.depth() + input] / static_cast<double>(rows_);
}

double Moments::covariance(int64_t group, int64_t input, int64_t other) const {
  const int64_t start = group * layout_.depth();
  const auto count = static_cast<double>(rows_);
  return (products_[(start + input) * pitch_ + other % block_size_] -
          sums_[start + input] * sums_[start + other] / count) /
         count;
}

}  // namespace linnet
