#include "backend/cpu/product/convolution.h"

#include <cstring>

namespace linnet::cpu {
namespace {

// Each slice loads and stores the sums again, which shows in shorter ones.
constexpr int64_t kSliceDepth = 512;
// A sum in float16 loses more digits the longer it is, so each slice starts afresh after this many terms.
constexpr int64_t kHalfSliceDepth = 256;
// The sparse kernel must look at every weight once, and at each pixel's sums after each chunk of inputs.
constexpr int64_t kLeastSparsePixels = 16;
constexpr int64_t kLeastSparseInputs = 32;

const SparseKernels* sparse_kernels(const Machine& machine, const Layer& layer, const Method& method) {
  if (!kBuildsSparse) return nullptr;
  const SparseKernels& table = kernels<SparseKernels>(machine);
  const bool suits = table.multiply && method.packer->weights == Number::kFloat32 && layer.groups == 1 &&
                     layer.height() * layer.width() >= kLeastSparsePixels &&
                     layer.weights.size(kDepthAxis) >= kLeastSparseInputs &&
                     method.panels(layer).count() >= kLeastSparsePanels;
  return suits ? &table : nullptr;
}

}  // namespace

bool reads_planes(const View& input) {
  return input.type == DataType::kFloat32 && input.size(kChannelAxis) <= kMostPlanes &&
         input.stride(kColumnAxis) == 1;
}

int64_t Convolution::slice_depth(const Machine& machine, const Layer& layer, const Method& method) {
  const int64_t depth = layer.depth();
  if (method.kernel->spans_panels || method.has_few_filters()) return depth;
  int64_t longest = kSliceDepth;
  if (method.kernel->input == Number::kFloat16) {
    longest = kHalfSliceDepth;
    if (depth <= longest) return depth;
  } else if (method.widens) {
    // The widened slice is what stays in cache.
    longest = std::max(machine.level2_floats() / 2 / method.panels(layer).widest(), kCacheLineFloats);
  } else if (depth <= 2 * kSliceDepth || layer.pixels() == 1 ||
             layer.input.element_count() <= machine.level2_floats() / 2) {
    return depth;
  }
  return round_up(divide_up(depth, divide_up(depth, longest)), kCacheLineFloats);
}

Convolution::Convolution(const Machine& machine, const Layer& layer, const Method& method,
                         PackedWeights weights, int64_t rows, int64_t columns, ScratchLayout& scratch)
    : multiply_(method.kernel->multiply),
      convert_(method.kernel->convert),
      widen_(method.widens ? method.packer->format->widen : nullptr),
      sparse_(sparse_kernels(machine, layer, method)),
      pixel_kernels_(kernels<PixelKernels>(machine, layer.output.type.data)),
      shape_(method.shape),
      panels_(method.panels(layer)),
      weights_(std::move(weights)),
      epilogue_(machine, layer, method.kernel->has_hard_swish),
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
      cold_output_(layer.output.element_count() << element_shift(layer.output) > machine.level2_bytes / 2),
      shift_(element_shift(layer.output)),
      copies_all_(gate_.present() || input_channel_stride_ != 1 || layer.input.type != layer.output.type),
      copies_(layer.depth() > 0 && (copies_all_ || layer.padded())),
      stride_(input_stride_),
      row_stride_(layer.input.stride(kRowAxis)),
      row_floats_(convert_ ? method.kernel->row_floats(shape_) : 0) {
  if (copies_) {
    // Where a copy can have the input's own strides, the same segments serve regions that need none. Its rows
    // must then fit in that stride, without wasting more than half of it. A single row has any stride.
    const int64_t least = std::min(size_product(columns_.reach(columns), input_channels_), kMaxElements);
    const bool one_row = rows_.reach(rows) == 1;
    copies_all_ |=
        stride_ != input_channels_ || (!one_row && (row_stride_ < least || row_stride_ > 2 * least));
    stride_ = input_channels_;
    if (copies_all_ || one_row) row_stride_ = least;
    copy_ = scratch.add_bytes(size_product(rows_.reach(rows), row_stride_), 1 << shift_);
  }
  converted_ = scratch.add_bytes(size_product(rows * columns, row_floats_), sizeof(float));
  const int64_t depth = slice_depth(machine, layer, method);
  if (widen_) widened_ = scratch.add_bytes((1 + depth + kWidenedRows) * panels_.widest(), sizeof(float));
  spare_ = scratch.add_bytes(skips_zeros() ? sparse_->spare_bytes : method.spare_bytes(), 1);
  list_segments(depth);
}

void Convolution::list_segments(int64_t slice_depth) {
  int64_t row = 0;
  slices_.push_back({0, 0});
  const auto add = [&](int64_t begin, int64_t end, bool may_join) {
    while (begin < end) {
      if (row == slices_.back().first_row + slice_depth) slices_.push_back({std::ssize(segments_), row});
      const int64_t length = std::min(end - begin, slices_.back().first_row + slice_depth - row);
      if (!may_join || row == slices_.back().first_row || segments_.back().end != begin)
        segments_.push_back({begin, begin});
      segments_.back().end += length;
      begin += length;
      row += length;
    }
  };
  for (int64_t y = 0; y < rows_.size; ++y) {
    for (int64_t x = 0; x < columns_.size; ++x) {
      const int64_t begin = y * rows_.dilation * row_stride_ + x * columns_.dilation * stride_;
      // Whether the rows of a window adjoin depends on the threads, and the rounding of dot products on the
      // segments. So each row starts one.
      add(begin, begin + group_channels_, /*may_join=*/x > 0);
    }
  }
  slices_.push_back({std::ssize(segments_), row});
}

bool Convolution::copies(const Region& region) const {
  const auto leaves = [](Window window, int64_t first, int64_t outputs, int64_t inputs) {
    window.before -= first * window.stride;
    return window.leaves(inputs, outputs);
  };
  return copies_ && (copies_all_ || leaves(rows_, region.row, region.rows, input_rows_) ||
                     leaves(columns_, region.column, region.columns, input_columns_));
}

Raster Convolution::float_windows(const RunContext& context, const Region& region, std::byte* scratch) const {
  if (segments_.empty()) return {};
  const int64_t row = region.row * rows_.stride - rows_.before;
  const int64_t column = region.column * columns_.stride - columns_.before;
  std::byte* first = copies(region) ? scratch + copy_ : input_.at(context, region.image, row, column).data;
  return {first, row_stride_ * rows_.stride, stride_ * columns_.stride, shift_};
}

Raster Convolution::windows(const RunContext& context, const Region& region, std::byte* scratch) const {
  if (convert_) return {scratch + converted_, region.columns * row_floats_, row_floats_, shift_};
  return float_windows(context, region, scratch);
}

// Copies `count` pixels from column `first` on, some of which may be padding.
void Convolution::copy_row(const Raster& source, int64_t first, int64_t count, const void* gate,
                           std::byte* to) const {
  const int64_t begin = std::clamp<int64_t>(-first, 0, count);
  const int64_t end = std::clamp(input_columns_ - first, begin, count);
  const int64_t pixel_bytes = stride_ << shift_;
  if (begin > 0) std::memset(to, 0, begin * pixel_bytes);
  if (end < count) std::memset(to + end * pixel_bytes, 0, (count - end) * pixel_bytes);
  if (begin == end) return;
  const PixelRun run{to + begin * pixel_bytes, stride_, end - begin, input_channels_};
  const void* from = source.at(0, first + begin).data;
  if (input_channel_stride_ != 1) {
    pixel_kernels_.fill_from_planes(run, static_cast<const float*>(from), input_channel_stride_);
  } else if (source.shift != shift_) {
    pixel_kernels_.fill_from_floats(run, static_cast<const float*>(from), input_stride_);
  } else if (input_stride_ == stride_ && !gate) {
    std::memcpy(run.data, from, run.count * pixel_bytes);
  } else {
    pixel_kernels_.fill(run, from, input_stride_, gate);
  }
}

void Convolution::copy_input(const RunContext& context, const Region& region, std::byte* copy) const {
  const Raster input = input_.at(context, region.image);
  const void* gate = gate_.at(context, region.image).data;
  const int64_t first_row = region.row * rows_.stride - rows_.before;
  const int64_t first_column = region.column * columns_.stride - columns_.before;
  const int64_t used_rows = (region.rows - 1) * rows_.stride + 1;
  const int64_t columns = columns_.reach(region.columns);
  for (int64_t row = 0; row < rows_.reach(region.rows); ++row, copy += row_stride_ << shift_) {
    // A few outputs leave rows unread between the taps of a dilated window.
    if (used_rows < rows_.dilation && row % rows_.dilation >= used_rows) continue;
    if (const int64_t y = first_row + row; y < 0 || y >= input_rows_) {
      std::memset(copy, 0, columns * stride_ << shift_);
    } else {
      copy_row(input.at(y, 0), first_column, columns, gate, copy);
    }
  }
}

// The inputs of so many rows of a region, for slices [first, end).
inline Product Convolution::inputs_of(const Region& region, int64_t rows, const Raster& windows,
                                      int64_t first, int64_t end) const {
  const int64_t pixels = rows * region.columns;
  return {.input = windows.data,
          .input_stride = windows.stride,
          .line_pixels = windows.row_stride == region.columns * windows.stride ? pixels : region.columns,
          .line_stride = windows.row_stride,
          .pixels = pixels,
          .segments = segments_.data() + slices_[first].first_segment,
          .segments_end = segments_.data() + slices_[end].first_segment,
          .shape = &shape_};
}

void Convolution::stage(const RunContext& context, const Region& region, std::byte* scratch) const {
  if (copies(region)) copy_input(context, region, scratch + copy_);
  if (!convert_) return;
  convert_(inputs_of(region, region.rows, float_windows(context, region, scratch), 0, slices()),
           reinterpret_cast<float*>(scratch + converted_));
}

Upcoming Convolution::input_of(const RunContext& context, const Region& region, int64_t part,
                               int64_t parts) const {
  const int64_t row = std::max<int64_t>(region.row * rows_.stride - rows_.before, 0);
  const int64_t column = std::max<int64_t>(region.column * columns_.stride - columns_.before, 0);
  const Raster first = input_.at(context, region.image, row, column);
  const int64_t bytes =
      ((rows_.reach(region.rows) - 1) * first.row_stride + columns_.reach(region.columns) * first.stride)
      << first.shift;
  if (input_channel_stride_ == 1) return Upcoming{first.data, bytes}.part(part, parts);
  if (parts < input_channels_) return {first.at(0, 0, part * input_channel_stride_).data, bytes};
  const int64_t plane = part % input_channels_;
  return Upcoming{first.at(0, 0, plane * input_channel_stride_).data, bytes}.part(part / input_channels_,
                                                                                  parts / input_channels_);
}

void Convolution::compute_slice(const RunContext& context, const Region& region, const Raster& windows,
                                const Panel& panel, int64_t slice, const Raster& output, std::byte* scratch,
                                const auto& multiply) const {
  const bool last = slice == slices() - 1;
  const Raster addend = slice == 0 ? epilogue_.addend().at(context, region, panel.first_channel) : output;
  const Limits limits = last ? epilogue_.limits() : Limits{};
  const auto multiply_rows = [&](int64_t row, int64_t rows) {
    Product product =
        inputs_of(region, rows, windows.at(row, 0, panel.group * group_channels_), slice, slice + 1);
    product.channels = static_cast<int>(panel.channels);
    product.output = output.at(row, 0).data;
    product.output_stride = output.stride;
    product.addend = addend.at(row, 0).data;
    product.addend_stride = addend.stride;
    product.low = limits.low;
    product.high = limits.high;
    product.hard_swish = limits.hard_swish;
    product.spare = scratch + spare_;
    multiply(product);
  };
  for_each_even_run(region, multiply_rows, output, addend);
  if (last) epilogue_.finish(context, region, panel.first_channel, panel.channels, output);
}

int64_t Convolution::compute_sparse(const RunContext& context, const Region& region, const Raster& windows,
                                    int64_t first, int64_t end, const Raster& output,
                                    std::byte* scratch) const {
  if (const Panel last = panels_[end - 1]; last.channels < last.width) --end;
  const Raster addend = epilogue_.addend().at(context, region);
  if (end - first < kLeastSparsePanels ||
      even_rows(region, output, addend) * region.columns < kLeastSparsePixels ||
      !sparse_->suits(inputs_of(region, region.rows, windows, 0, slices()))) {
    return first;
  }
  while (end - first >= kLeastSparsePanels) {
    // The largest groups, unless the least ones leave fewer panels over.
    const int64_t left = end - first;
    const int64_t count = left % kLeastSparsePanels == 0 && left % kMostSparsePanels != 0 ? kLeastSparsePanels
                                                                                          : kMostSparsePanels;
    const Panel group = panels_.spanning(first, first + count);
    const std::byte* packed = weights_.panel<std::byte>(context, region.image, group.column);
    for (int64_t slice = 0; slice < slices(); ++slice) {
      compute_slice(context, region, windows, group, slice, output.at(0, 0, group.first_channel), scratch,
                    [&](Product& product) {
                      product.weights = packed;
                      product.bias = slice == 0 ? packed : nullptr;
                      sparse_->multiply(product, slices_[slice].first_row);
                    });
    }
    first += count;
  }
  return first;
}

[[gnu::flatten]] void Convolution::compute(const RunContext& context, const Region& region,
                                           const Raster& windows, const Panel& panel, int64_t slice,
                                           const Raster& output, Upcoming upcoming,
                                           std::byte* scratch) const {
  const int64_t first_row = slices_[slice].first_row;
  const int64_t depth = slices_[slice + 1].first_row - first_row;
  const int64_t row_bytes = panel.width << shift_;
  const auto* const packed = weights_.panel<std::byte>(context, region.image, panel.column);
  const std::byte* bias = packed;
  const std::byte* weights = packed;
  if (widen_) {
    widen_(reinterpret_cast<const uint8_t*>(packed), shape_, panel.width, first_row, first_row + depth,
           reinterpret_cast<float*>(scratch + widened_));
    bias = scratch + widened_;
    weights = bias + row_bytes;
    // The first slice fetches all of the next panel, since its slices are scattered over it.
    const int64_t bytes = panel.width * weights_.column_bytes();
    if (!upcoming.data) upcoming = {packed + bytes, slice == 0 ? bytes : 0};
  } else if (!convert_) {
    weights += (1 + first_row) * row_bytes;
    if (!upcoming.data) upcoming = {weights + (1 + shape_.depth) * row_bytes, depth * row_bytes};
  }
  compute_slice(context, region, windows, panel, slice, output, scratch, [&](Product& product) {
    product.weights = weights;
    product.bias = slice == 0 ? bias : nullptr;
    product.upcoming = upcoming.data;
    product.upcoming_bytes = upcoming.size();
    product.cold_output = cold_output_ && output.stride >= kForeseenStride;
    multiply_(product);
  });
}

}  // namespace linnet::cpu
