#include "backend/cpu/dense/convolution.h"

#include <cstring>

#include "backend/cpu/kernels/half/gemm.h"

namespace linnet::cpu {
namespace {

// Each slice loads and stores the sums again, which shows in shorter ones.
constexpr int64_t kSliceDepth = 512;
// Pixels up to this far apart are as good as consecutive to the processor's own prefetching.
constexpr int64_t kForeseenStride = 4 * kCacheLineFloats;

}  // namespace

bool reads_planes(const View& input) {
  return input.size(kChannelAxis) <= kMostPlanes && input.stride(kColumnAxis) == 1;
}

Result<Convolution> Convolution::create(Schedule& schedule, int32_t time, const Layer& layer, int64_t rows,
                                        int64_t columns) {
  LINNET_ASSIGN(PackedWeights weights, PackedWeights::create(schedule, time, layer));
  return Convolution(schedule.isa(), layer, std::move(weights), rows, columns);
}

int64_t Convolution::slice_depth(const Layer& layer) {
  const int64_t depth = layer.depth();
  if (depth <= 2 * kSliceDepth || layer.pixels() == 1 || layer.input.element_count() <= level2_floats() / 2)
    return depth;
  return round_up(divide_up(depth, divide_up(depth, kSliceDepth)), kCacheLineFloats);
}

Convolution::Convolution(Isa isa, const Layer& layer, PackedWeights weights, int64_t rows, int64_t columns)
    : multiply_(layer.height() * layer.width() == 1 ? kernels<GemmKernels>(isa).multiply_one
                                                    : kernels<GemmKernels>(isa).multiply),
      half_(layer.half),
      pixel_kernels_(kernels<PixelKernels>(isa)),
      panels_(isa, layer),
      weights_(std::move(weights)),
      epilogue_(isa, layer),
      input_(layer.input),
      gate_(layer.gate),
      rows_(layer.rows),
      columns_(layer.columns),
      input_rows_(layer.input.size(kRowAxis)),
      input_columns_(layer.input.size(kColumnAxis)),
      input_stride_(layer.input.stride(kColumnAxis)),
      input_channels_(layer.input.size(kChannelAxis)),
      input_channel_stride_(has_consecutive_channels(layer.input) ? 1 : layer.input.stride(kChannelAxis)),
      group_channels_(layer.weights.size(kDepthAxis)),
      cold_output_(layer.output.element_count() > level2_floats() / 2),
      stride_(input_stride_),
      row_stride_(layer.input.stride(kRowAxis)) {
  if (layer.depth() > 0 && (half_ || layer.padded() || gate_.present() || input_channel_stride_ != 1)) {
    stride_ = input_channels_;
    row_stride_ = std::min(size_product(window_span(columns_, columns), stride_), kMaxElements);
    staging_floats_ = size_product(window_span(rows_, rows), row_stride_);
  }
  list_segments(slice_depth(layer));
}

void Convolution::list_segments(int64_t slice_depth) {
  int64_t row = 0;
  slices_.push_back({0, 0});
  const auto add = [&](int64_t begin, int64_t end) {
    while (begin < end) {
      if (row == slices_.back().first_row + slice_depth) slices_.push_back({std::ssize(segments_), row});
      const int64_t length = std::min(end - begin, slices_.back().first_row + slice_depth - row);
      if (row == slices_.back().first_row || segments_.back().end != begin)
        segments_.push_back({begin, begin});
      segments_.back().end += length;
      begin += length;
      row += length;
    }
  };
  for (int64_t y = 0; y < rows_.size; ++y) {
    for (int64_t x = 0; x < columns_.size; ++x) {
      const int64_t begin = y * rows_.dilation * row_stride_ + x * columns_.dilation * stride_;
      add(begin, begin + group_channels_);
    }
  }
  slices_.push_back({std::ssize(segments_), row});
}

Plane Convolution::windows(const RunContext& context, const Region& region, float* staging) const {
  if (segments_.empty()) return {};
  float* first = staging_floats_ > 0
                     ? staging
                     : input_
                           .at(context, region.image, region.row * rows_.stride - rows_.before,
                               region.column * columns_.stride - columns_.before)
                           .data;
  return {first, row_stride_ * rows_.stride, stride_ * columns_.stride};
}

// Stages `count` pixels from column `first` on, some of which may be padding.
void Convolution::stage_row(const float* source, int64_t first, int64_t count, const float* gate,
                            float* destination) const {
  const int64_t begin = std::clamp<int64_t>(-first, 0, count);
  const int64_t end = std::clamp(input_columns_ - first, begin, count);
  std::fill(destination, destination + begin * stride_, 0.0f);
  std::fill(destination + end * stride_, destination + count * stride_, 0.0f);
  if (begin == end) return;
  const PixelRun run{destination + begin * stride_, stride_, end - begin, input_channels_};
  source += (first + begin) * input_stride_;
  if (input_channel_stride_ != 1) {
    pixel_kernels_.fill_from_planes(run, source, input_channel_stride_);
  } else if (input_stride_ == stride_ && !gate) {
    std::memcpy(run.data, source, run.count * stride_ * sizeof(float));
  } else {
    pixel_kernels_.fill(run, source, input_stride_, gate);
  }
}

void Convolution::stage(const RunContext& context, const Region& region, float* staging) const {
  if (staging_floats_ == 0) return;
  const Plane input = input_.at(context, region.image);
  const float* gate = gate_.at(context, region.image).data;
  const int64_t first_row = region.row * rows_.stride - rows_.before;
  const int64_t first_column = region.column * columns_.stride - columns_.before;
  const int64_t rows = window_span(rows_, region.rows);
  const int64_t columns = window_span(columns_, region.columns);
  for (int64_t y = first_row; y < first_row + rows; ++y, staging += row_stride_) {
    if (y < 0 || y >= input_rows_) {
      std::fill_n(staging, columns * stride_, 0.0f);
    } else {
      stage_row(input.at(y, 0).data, first_column, columns, gate, staging);
    }
  }
  if (half_) half_->narrow(staging - rows * row_stride_, rows * row_stride_);
}

Upcoming Convolution::input_of(const RunContext& context, const Region& region, int64_t part,
                               int64_t parts) const {
  const int64_t row = std::max<int64_t>(region.row * rows_.stride - rows_.before, 0);
  const int64_t column = std::max<int64_t>(region.column * columns_.stride - columns_.before, 0);
  const Plane first = input_.at(context, region.image, row, column);
  const int64_t floats = (window_span(rows_, region.rows) - 1) * first.row_stride +
                         window_span(columns_, region.columns) * first.stride;
  if (input_channel_stride_ == 1) return Upcoming{first.data, floats}.part(part, parts);
  if (parts < input_channels_) return {first.data + part * input_channel_stride_, floats};
  const int64_t plane = part % input_channels_;
  return Upcoming{first.data + plane * input_channel_stride_, floats}.part(part / input_channels_,
                                                                           parts / input_channels_);
}

void Convolution::compute(const RunContext& context, const Region& region, const Plane& windows,
                          const Panel& panel, int64_t slice, const Plane& output, Upcoming upcoming) const {
  const bool first = slice == 0;
  const bool last = slice == slices() - 1;
  const int64_t panel_floats = (1 + slices_.back().first_row) * panel.width;
  const float* bias = weights_.data(context, region.image) + (1 + slices_.back().first_row) * panel.column;
  const float* weights = bias + (1 + slices_[slice].first_row) * panel.width;
  const Plane addend = first ? epilogue_.addend().at(context, region, panel.first_channel) : output;
  const Limits limits = last ? epilogue_.limits() : Limits{};
  const int64_t depth = slices_[slice + 1].first_row - slices_[slice].first_row;
  if (!upcoming.data) upcoming = {weights + panel_floats, depth * panel.width};
  const auto multiply_rows = [&](int64_t row, int64_t rows) {
    const int64_t pixels = rows * region.columns;
    const Gemm gemm{
        .input = windows.at(row, 0, panel.group * group_channels_).data,
        .input_stride = windows.stride,
        .line_pixels = windows.row_stride == region.columns * windows.stride ? pixels : region.columns,
        .line_stride = windows.row_stride,
        .pixels = pixels,
        .segments = segments_.data() + slices_[slice].first_segment,
        .segments_end = segments_.data() + slices_[slice + 1].first_segment,
        .weights = weights,
        .bias = first ? bias : nullptr,
        .channels = static_cast<int>(panel.channels),
        .output = output.at(row, 0).data,
        .output_stride = output.stride,
        .addend = addend.at(row, 0).data,
        .addend_stride = addend.stride,
        .low = limits.low,
        .high = limits.high,
        .upcoming = upcoming.data,
        .upcoming_bytes_per_row = upcoming.bytes_per_row(depth),
        .cold_output = cold_output_ && output.stride > kForeseenStride};
    if (!half_) return multiply_(gemm);
    // The staged inputs and the panel's rows were narrowed where they lay, so the same offsets count halves.
    const auto narrowed = [](const float* start, const float* at) {
      return reinterpret_cast<const uint16_t*>(start) + (at - start);
    };
    half_->multiply(gemm, narrowed(windows.data, gemm.input), narrowed(bias + panel.width, weights));
  };
  for_each_even_run(region, multiply_rows, output, addend);
  if (last) epilogue_.finish(context, region, panel.first_channel, panel.channels, output);
}

}  // namespace linnet::cpu
