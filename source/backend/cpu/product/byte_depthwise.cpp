#include "backend/cpu/product/byte_depthwise.h"

#include <cstring>
#include <limits>

namespace linnet::cpu {
namespace {

// Narrow patches waste less of the cache on the rows that they share with their neighbours. Every width of
// tile divides this.
constexpr int64_t kWidestPatch = 24;
// A sliding window starts anew in each row of a patch.
constexpr int64_t kWidestSlidingPatch = 56;
constexpr int64_t kLeastSharedRows = 7;

// Stores a filter less its zero point as parts that each fit a T, and returns its sum.
template <typename T>
int32_t store_in_parts(std::span<const int8_t> filter, int32_t zero_point, std::span<const int64_t> places,
                       uint8_t* weights) {
  int32_t sum = 0;
  for (size_t tap = 0; tap < filter.size(); ++tap) {
    int32_t rest = filter[tap] - zero_point;
    sum += rest;
    for (size_t place = tap; place < places.size(); place += filter.size()) {
      const int32_t part =
          std::clamp<int32_t>(rest, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
      reinterpret_cast<T*>(weights)[places[place]] = static_cast<T>(part);
      rest -= part;
    }
  }
  return sum;
}

// Weights of a byte cannot take a zero point as well, so they are applied in as many parts as that needs.
int64_t part_count(const Filters& filters, int64_t channels, const ByteDepthwiseKernels& kernels) {
  int64_t parts = 1;
  for (int64_t channel = 0; channel < channels && kernels.weight_bytes == 1; ++channel) {
    const float zero_point = filters.zero_point(channel, 0);
    parts = std::max<int64_t>(parts, zero_point == 0 ? 1 : zero_point == INT8_MIN ? 3 : 2);
  }
  return parts;
}

bool can_slide(const Layer& layer, ByteSink::Kind kind, const ByteDepthwiseKernels& kernels) {
  const Window& columns = layer.columns;
  return kernels.arrange_for_sliding && layer.rows.size == 3 && columns.size == 3 && columns.stride <= 2 &&
         columns.dilation == 1 && columns.before <= 1 && layer.channels() >= kernels.panel_channels &&
         kind <= ByteSink::kCurved;
}

}  // namespace

ByteDepthwise::ByteDepthwise(const Schedule& schedule, const ByteLayer& given, ScratchLayout& scratch)
    : kernels_(kernels<ByteDepthwiseKernels>(schedule.machine())),
      images_(schedule.list(), given.layer, given.requantization, kernels_.signed_inputs),
      rows_(given.layer.rows),
      columns_(given.layer.columns),
      height_(given.layer.height()),
      width_(given.layer.width()),
      channels_(given.layer.channels()),
      parts_(part_count(Filters(schedule, given.layer), channels_, kernels_)),
      whole_panels_(std::max<int64_t>(channels_ / kernels_.panel_channels, 1)),
      slides_(can_slide(given.layer, given.requantization.kind(), kernels_)) {
  patch_ = scratch.add<uint8_t>(lay_out_patch(schedule.machine()));
  if (slides_) {
    padding_ = scratch.add<uint8_t>(columns_.reach(patch_columns_) * given.layer.input.stride(kColumnAxis) +
                                    kRowSlack);
  }
}

// Returns its size in bytes.
int64_t ByteDepthwise::lay_out_patch(const Machine& machine) {
  const Window& columns = columns_;
  std::vector<int64_t> group_starts;
  for (int64_t tap = 0; tap < columns.size; tap += kernels_.tap_depth) {
    group_starts.push_back(tap * columns.dilation);
    const auto phase = static_cast<int32_t>(group_starts.back() % columns.stride);
    if (std::ranges::find(planes_, phase) == planes_.end()) planes_.push_back(phase);
  }
  const int64_t extra = group_starts.back() / columns.stride;
  patch_columns_ = std::min(width_, std::max(slides_ ? kWidestSlidingPatch : kWidestPatch, 2 * extra));
  // A last patch of a few columns would be mostly overhead.
  if (width_ < patch_columns_ + kWidestPatch / 2) patch_columns_ = width_;
  const int64_t plane_bytes = (patch_columns_ + extra) * kernels_.position_bytes;
  const int64_t row_bytes = plane_bytes * std::ssize(planes_);

  const int64_t cached_rows = machine.level1_bytes * 2 / 3 / row_bytes;
  const int64_t span = rows_.reach();
  const int64_t most_rows = std::max(cached_rows - span, span) / rows_.stride + 1;
  int64_t down = divide_up(height_, most_rows);
  // Threads that divide the rows find their inputs in their own caches.
  if (height_ >= kLeastSharedRows * machine.threads) down = round_up(down, machine.threads);
  patch_rows_ = divide_up(height_, down);

  for (int64_t part = 0; part < parts_; ++part) {
    for (int64_t tap = 0; tap < rows_.size; ++tap) {
      for (const int64_t start : group_starts) {
        const int64_t plane = std::ranges::find(planes_, start % columns.stride) - planes_.begin();
        groups_.push_back(static_cast<int32_t>(tap * rows_.dilation * row_bytes + plane * plane_bytes +
                                               start / columns.stride * kernels_.position_bytes));
      }
    }
  }
  layout_ = {.row_stride = rows_.stride,
             .row_dilation = rows_.dilation,
             .column_stride = columns.stride,
             .column_dilation = columns.dilation,
             .plane_starts = planes_.data(),
             .plane_count = std::ssize(planes_),
             .plane_bytes = plane_bytes,
             .extra_positions = extra,
             .output_row_bytes = rows_.stride * row_bytes,
             .groups = groups_.data(),
             .group_count = std::ssize(groups_)};
  return rows_.reach(patch_rows_) * row_bytes;
}

Status ByteDepthwise::pack(Schedule& schedule, int32_t time, const ByteLayer& given) {
  const Layer& layer = given.layer;
  const Requantization& requantization = given.requantization;
  // Where each tap of each part goes, for the first channel.
  std::vector<int64_t> places;
  const int64_t depth = kernels_.tap_depth;
  for (int64_t row = 0; row < parts_ * rows_.size; ++row) {
    for (int64_t column = 0; column < columns_.size; ++column) {
      const int64_t group = row * divide_up(columns_.size, depth) + column / depth;
      places.push_back(group * kernels_.panel_channels * depth + column % depth);
    }
  }
  const uint8_t zero = requantization.input_zero(kernels_.signed_inputs);
  const int32_t input_zero = kernels_.signed_inputs ? static_cast<int8_t>(zero) : zero;
  const int64_t column_bytes =
      Requantization::kTermBytes + layout_.group_count * kernels_.position_bytes / kernels_.panel_channels;
  const auto pack_panel = [&](const Filters& filters, int64_t set, Panel panel, uint8_t* spare, uint8_t* to) {
    panel.channels = std::min(panel.width, channels_);
    panel.first_channel = std::min(panel.first_channel, channels_ - panel.channels);
    std::memset(to, 0, column_bytes * panel.width);
    requantization.write_terms(filters, panel, to);
    const std::span<const int8_t> stored(reinterpret_cast<int8_t*>(spare), layer.depth());
    for (int64_t i = 0; i < panel.channels; ++i) {
      filters.read_stored(set, panel.first_channel + i, spare);
      const auto zero_point = static_cast<int32_t>(filters.zero_point(panel.first_channel + i, 0));
      const auto store = kernels_.weight_bytes == 1 ? store_in_parts<int8_t> : store_in_parts<int16_t>;
      reinterpret_cast<int32_t*>(to)[kInitialSum * panel.width + i] =
          -input_zero *
          store(stored, zero_point, places,
                to + Requantization::kTermBytes * panel.width + i * depth * kernels_.weight_bytes);
    }
    if (slides_) kernels_.arrange_for_sliding(to, layout_.group_count, zero);
  };
  LINNET_ASSIGN(weights_, PackedWeights::create(schedule, time, layer,
                                                {(slides_ ? "int8 depthwise sliding " : "int8 depthwise ") +
                                                     requantization.name(),
                                                 {1, channels_, kernels_.panel_channels, 1},
                                                 column_bytes,
                                                 layer.depth(),
                                                 pack_panel}));
  return {};
}

int64_t ByteDepthwise::cycles() const {
  // Spreading the inputs and requantizing.
  constexpr int64_t kOtherCycles = 14;
  return patch_rows_ * patch_columns_ * (layout_.group_count + kOtherCycles);
}

void ByteDepthwise::convolve(const RunContext& context, const ByteImage& image, int64_t image_row,
                             Parts::Part rows, int64_t across, Parts::Part panels, ByteSink sink,
                             uint8_t* scratch) const {
  const int64_t x = across * patch_columns_;
  const int64_t end_panel = panels.first + panels.size;
  const bool overlaps = end_panel == whole_panels_ && end_panel * kernels_.panel_channels < channels_;
  const Patch patch{.top = rows.first * rows_.stride - rows_.before - image_row,
                    .left = x * columns_.stride - columns_.before,
                    .input_rows = rows_.reach(rows.size),
                    .output_rows = rows.size,
                    .output_columns = std::min(patch_columns_, width_ - x),
                    .output_row_stride = images_.output_row_bytes(),
                    .first_panel = panels.first,
                    .last_panel = end_panel + (overlaps ? 1 : 0),
                    .scratch = scratch + patch_,
                    .padding = slides_ ? scratch + padding_ : nullptr};
  sink.data += x * sink.pixel_stride;
  kernels_.convolve(image, layout_, patch, weights_.panel(context, 0, 0), sink);
}

}  // namespace linnet::cpu
