// The 8-bit DepthwiseConv as a step: the layout of its patches, and its packed weights.
#include "backend/cpu/kernels/integer/depthwise.h"

#include <limits>

#include "backend/cpu/integer/filters.h"
#include "backend/cpu/scratch.h"
#include "backend/cpu/work_split.h"
#include "base/cpu.h"

namespace linnet::cpu::integer {
namespace {

// These bound the size of a patch. Larger windows go through the matrix kernel.
constexpr int64_t kMostStride = 8;
constexpr int64_t kMostSpan = 128;
// Narrow patches waste less of the cache on the rows that they share with their neighbours. Every width of
// tile divides this.
constexpr int64_t kWidestPatch = 24;
constexpr int64_t kLeastSharedRows = 7;

int64_t span_of(const Window& window) { return (window.size - 1) * window.dilation + 1; }

// Stores a filter less its zero point as parts that each fit a T, and returns its sum.
template <typename T>
int32_t store_in_parts(std::span<const int8_t> filter, int32_t zero_point, std::span<const int64_t> places,
                       std::byte* weights) {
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
int64_t part_count(const Filters& filters, const ByteDepthwiseKernels& kernels) {
  int64_t parts = 1;
  for (int64_t channel = 0; channel < filters.weights().size(Filters::kFilter) && kernels.weight_bytes == 1;
       ++channel) {
    const int32_t zero_point = filters.zero_point(0, channel);
    parts = std::max<int64_t>(parts, zero_point == 0 ? 1 : zero_point == INT8_MIN ? 3 : 2);
  }
  return parts;
}

class DepthwiseStep final : public Step {
 public:
  DepthwiseStep(const Lowering& lowering, const View& input, const View& output, const Filters& filters)
      : kernels_(kernels<ByteDepthwiseKernels>(lowering.isa())),
        conv_(*lowering.command.as<DepthwiseConv>()),
        images_(lowering, input, output, filters, kernels_.signed_inputs),
        channels_(input.size(kChannels)),
        panels_(divide_up(channels_, kernels_.panel_channels)),
        parts_(part_count(filters, kernels_)) {
    kernel = "int8 depthwise";
    add_reads(*this, {input});
    add_writes(*this, {output});
    lay_out_patch(lowering.threads());
    divide_work(lowering.schedule);
  }

  Status prepare(const Lowering& lowering, const Filters& filters) {
    const size_t panel_bytes = terms_bytes() + groups_.size() * kernels_.position_bytes;
    LINNET_ASSIGN(packed_, filters.pack(lowering, kernel, panels_ * panel_bytes, [&](std::byte* packed) {
      for (int64_t panel = 0; panel < panels_; ++panel)
        pack_panel(filters, panel, packed + panel * panel_bytes);
    }));
    return {};
  }

  Status run(const RunContext& context) override {
    split_.run(context.pool, [&](int64_t begin, int64_t end, int thread) {
      auto* scratch = scratch_.of<uint8_t>(context, thread);
      for (int64_t unit = begin; unit < end;) {
        const int64_t first_panel = unit % panel_runs_;
        const int64_t count = std::min(end - unit, panel_runs_ - first_panel);
        const bool to_the_last = first_panel + count == panel_runs_;
        run_patch(context, unit / panel_runs_, first_panel, to_the_last ? panels_ : first_panel + count,
                  scratch);
        unit += count;
      }
    });
    return {};
  }

 private:
  size_t terms_bytes() const { return kChannelTermCount * sizeof(int32_t) * kernels_.panel_channels; }
  int64_t input_rows(int64_t output_rows) const {
    return (output_rows - 1) * conv_.rows.stride + span_of(conv_.rows);
  }

  void lay_out_patch(int threads) {
    const Window& columns = conv_.columns;
    std::vector<int64_t> group_starts;
    for (int64_t tap = 0; tap < columns.size; tap += kernels_.tap_depth) {
      group_starts.push_back(tap * columns.dilation);
      const auto phase = static_cast<int32_t>(group_starts.back() % columns.stride);
      if (std::ranges::find(planes_, phase) == planes_.end()) planes_.push_back(phase);
    }
    const int64_t extra = group_starts.back() / columns.stride;
    patch_columns_ = std::min(images_.output_size(kColumns), std::max(kWidestPatch, 2 * extra));
    // A last patch of a few columns would be mostly overhead.
    if (images_.output_size(kColumns) < patch_columns_ + kWidestPatch / 2)
      patch_columns_ = images_.output_size(kColumns);
    const int64_t plane_bytes = (patch_columns_ + extra) * kernels_.position_bytes;
    const int64_t row_bytes = plane_bytes * std::ssize(planes_);

    const int64_t cached_rows = static_cast<int64_t>(cache_sizes().level1) * 2 / 3 / row_bytes;
    const int64_t span = span_of(conv_.rows);
    const int64_t most_rows = std::max(cached_rows - span, span) / conv_.rows.stride + 1;
    int64_t down = divide_up(images_.output_size(kRows), most_rows);
    // Threads that divide the rows find their inputs in their own caches.
    if (images_.output_size(kRows) >= kLeastSharedRows * threads) down = round_up(down, threads);
    patch_rows_ = divide_up(images_.output_size(kRows), down);
    patch_bytes_ = input_rows(patch_rows_) * row_bytes;

    for (int64_t part = 0; part < parts_; ++part) {
      for (int64_t tap = 0; tap < conv_.rows.size; ++tap) {
        for (const int64_t start : group_starts) {
          const int64_t plane = std::ranges::find(planes_, start % columns.stride) - planes_.begin();
          groups_.push_back(static_cast<int32_t>(tap * conv_.rows.dilation * row_bytes + plane * plane_bytes +
                                                 start / columns.stride * kernels_.position_bytes));
        }
      }
    }
    layout_ = {.column_stride = columns.stride,
               .column_dilation = columns.dilation,
               .plane_starts = planes_.data(),
               .plane_count = std::ssize(planes_),
               .plane_bytes = plane_bytes,
               .extra_positions = extra,
               .output_row_bytes = conv_.rows.stride * row_bytes,
               .groups = groups_.data(),
               .group_count = std::ssize(groups_)};
  }

  // A unit is one panel of one patch. A last panel that overlaps the one before it goes with that one.
  void divide_work(Schedule& schedule) {
    patches_down_ = divide_up(images_.output_size(kRows), patch_rows_);
    patches_across_ = divide_up(images_.output_size(kColumns), patch_columns_);
    panel_runs_ = std::max<int64_t>(channels_ / kernels_.panel_channels, 1);
    // Spreading the inputs and requantizing.
    constexpr int64_t kOtherCycles = 14;
    split_ = WorkSplit(schedule.threads(),
                       images_.output_size(kBatch) * patches_down_ * patches_across_ * panel_runs_,
                       patch_rows_ * patch_columns_ * (layout_.group_count + kOtherCycles));
    ScratchLayout scratch;
    scratch.add<uint8_t>(patch_bytes_);
    scratch_ = ThreadScratch(schedule, *this, scratch, split_.parallel());
  }

  void pack_panel(const Filters& filters, int64_t panel, std::byte* packed) const {
    const int64_t width = kernels_.panel_channels;
    const int64_t channels = std::min(width, channels_);
    const int64_t first = std::min(panel * width, channels_ - channels);
    const uint8_t zero = images_.zero();
    const int32_t zero_point = kernels_.signed_inputs ? static_cast<int8_t>(zero) : zero;
    const int64_t depth = kernels_.tap_depth;
    const int64_t columns = conv_.columns.size;
    const int64_t row_groups = divide_up(columns, depth);
    // Where each tap of each part goes, for the first channel.
    std::vector<int64_t> places;
    for (int64_t row = 0; row < parts_ * conv_.rows.size; ++row) {
      for (int64_t column = 0; column < columns; ++column)
        places.push_back((row * row_groups + column / depth) * width * depth + column % depth);
    }
    std::vector<int8_t> stored(filters.depth());
    for (int64_t channel = 0; channel < channels; ++channel) {
      filters.write_terms(0, first + channel, packed, channel, width);
      filters.read(0, first + channel, stored.data());
      std::byte* weights = packed + terms_bytes() + channel * depth * kernels_.weight_bytes;
      const int32_t weight_zero_point = filters.zero_point(0, first + channel);
      const int32_t sum = kernels_.weight_bytes == 1
                              ? store_in_parts<int8_t>(stored, weight_zero_point, places, weights)
                              : store_in_parts<int16_t>(stored, weight_zero_point, places, weights);
      reinterpret_cast<int32_t*>(packed)[kInitialSum * width + channel] = -zero_point * sum;
    }
  }

  void run_patch(const RunContext& context, int64_t index, int64_t first_panel, int64_t last_panel,
                 uint8_t* scratch) const {
    const int64_t x = index % patches_across_ * patch_columns_;
    const int64_t y = index / patches_across_ % patches_down_ * patch_rows_;
    const int64_t batch = index / patches_across_ / patches_down_;
    const int64_t rows = std::min(patch_rows_, images_.output_size(kRows) - y);
    const Patch patch{.top = y * conv_.rows.stride - conv_.rows.before,
                      .left = x * conv_.columns.stride - conv_.columns.before,
                      .input_rows = input_rows(rows),
                      .output_rows = rows,
                      .output_columns = std::min(patch_columns_, images_.output_size(kColumns) - x),
                      .output_row_stride = images_.output_row_bytes(),
                      .first_panel = first_panel,
                      .last_panel = last_panel,
                      .scratch = scratch};
    kernels_.convolve(images_.input(context, batch), layout_, patch,
                      reinterpret_cast<const uint8_t*>(packed_.data()), images_.sink(context, batch, y, x));
  }

  const ByteDepthwiseKernels& kernels_;
  DepthwiseConv conv_;
  LayerImages images_;
  int64_t channels_;
  int64_t panels_;
  int64_t parts_;

  std::vector<int32_t> planes_;
  std::vector<int32_t> groups_;
  PatchLayout layout_{};
  int64_t patch_rows_ = 0;
  int64_t patch_columns_ = 0;
  int64_t patch_bytes_ = 0;

  int64_t patches_down_ = 0;
  int64_t patches_across_ = 0;
  int64_t panel_runs_ = 0;
  WorkSplit split_;
  ThreadScratch scratch_;
  SharedBytes packed_;
};

}  // namespace

bool depthwise_accepts(const Command& command, const CommandList& list) {
  const auto* conv = command.as<DepthwiseConv>();
  const auto is_modest = [](const Window& window) {
    return window.stride <= kMostStride && window.dilation <= kMostSpan && span_of(window) <= kMostSpan;
  };
  return conv != nullptr && is_modest(conv->rows) && is_modest(conv->columns) &&
         list.is_constant(command.inputs[kWeights]) &&
         (!command.inputs[kBias].present() || list.is_constant(command.inputs[kBias]));
}

Status lower_depthwise(const Lowering& lowering) {
  const Command& command = lowering.command;
  // The kernel finds the image's sides by comparing offsets, for which pixels must lie apart.
  const View& given = command.inputs[kInput];
  const bool repeats = given.size(kColumns) > 1 && given.stride(kColumns) == 0;
  View input = shaped_input(lowering, lowering.input(given, !repeats), given.shape);
  if (input.size(kColumns) == 1) input.strides[kColumns] = 1;
  const View output = lowering.output(command.output(), is_consecutive(command.output(), kChannels));
  LINNET_TRY(lowering.list().status());
  const Filters filters(command, lowering.list(), command.inputs[kWeights].with_axis_inserted(0));
  auto step = std::make_unique<DepthwiseStep>(lowering, input, output, filters);
  LINNET_TRY(step->prepare(lowering, filters));
  lowering.add(std::move(step));
  return {};
}

}  // namespace linnet::cpu::integer
