// Runs a depthwise layer and its neighbours depth-first, so that the wide values between them stay in cache.
//
// A task takes a band of output rows in strips. For each strip and each panel of the expansion, a few rows
// are expanded into a ring that fits the first-level cache, and the depthwise kernel reads them at once. The
// ring still holds the rows that the next strip shares with this one, even if that is in the thread's next
// band. When all panels are done, the projection multiplies the strip. Without a projection, tasks may divide
// the channels instead of the rows. Without an expansion, the kernel reads the input where it lies, or from a
// ring of copies if the input's pixels would crowd a few sets of the cache.
#include "backend/cpu/kernels/dense/depthwise.h"
#include "backend/cpu/product/chain_tiling.h"
#include "backend/cpu/product/convolution.h"
#include "backend/cpu/product/steps.h"
#include "backend/cpu/step/scratch.h"

namespace linnet::cpu {
namespace {

DepthwiseKernel choose_kernel(const Machine& machine, const Layer& layer) {
  const Window& rows = layer.rows;
  const Window& columns = layer.columns;
  const DataType reals = layer.output.type.data;
  const DepthwiseKernel sweep = kernels<SweepKernels>(machine, reals)
                                    .choose(rows, columns, layer.maximum, layer.input.size(kColumnAxis),
                                            layer.width(), layer.channels(), layer.input.stride(kColumnAxis));
  if (layer.maximum || (sweep && layer.height() > 1)) return sweep;
  return kernels<DepthwiseKernels>(machine, reals).choose(rows, columns, layer.width());
}

class ChainStep final : public Step {
 public:
  ChainStep(const Schedule& schedule, const Chain& chain);

  // Packs the weights, and lays out the scratch space.
  Status prepare(Schedule& schedule, int32_t time, const Chain& chain);
  Status run(const RunContext& context) override;

 private:
  // Some output rows of an image, and the expansion's rows that they need and earlier strips have not made.
  struct Strip {
    Region region;
    Region expanded;
    // Likewise for the next strip, if its inputs are to be prefetched.
    Region next;
    // Whether the thread comes to it afresh.
    bool afresh;
    std::byte* scratch;
  };

  int64_t input_rows_before(int64_t end_row) const;
  void run_task(const RunContext& context, int64_t task, bool follows_on, std::byte* scratch) const;
  void expand_and_filter(const RunContext& context, const Strip& strip, int64_t first_panel,
                         int64_t end_panel) const;
  void filter_input(const RunContext& context, const Strip& strip, int64_t first_panel,
                    int64_t end_panel) const;
  void filter(const RunContext& context, const Strip& strip, int64_t row, const Raster& input,
              const void* input_end, int64_t first_channel, int64_t channels) const;
  void project(const RunContext& context, const Strip& strip) const;
  void prefetch_filters(const RunContext& context, const Panel& panel) const;
  Raster filtered(const RunContext& context, const Strip& strip) const;
  float* row_sums(const RunContext& context, int64_t image, int64_t row) const;

  ChainTiling tiling_;
  std::optional<Convolution> expansion_;
  std::optional<Convolution> projection_;
  PackedWeights weights_;
  Epilogue epilogue_;
  const PixelKernels& pixel_kernels_;
  const PixelKernels& float_kernels_;
  Window rows_;
  Window columns_;
  int64_t input_rows_;
  int64_t input_columns_;
  DepthwiseKernel filter_;
  Images input_;
  Images output_;
  Images means_;
  int64_t images_;
  int64_t height_;
  int64_t width_;
  int64_t channels_;
  int shift_;
  // In elements from the start of an image.
  int64_t input_extent_;

  // The step's scratch starts with each row's sums. A thread's holds the staged input, the rings and the
  // strip.
  ThreadScratch scratch_;
  int64_t rings_ = 0;
  // Per channel; 0 if the panels take turns with one ring.
  int64_t ring_bytes_ = 0;
  int64_t strip_ = 0;
  int64_t strip_stride_;

  // For each thread, the task after its last one, counting those of earlier runs too.
  struct alignas(kAlignment) Expected {
    int64_t task = -1;
  };
  std::vector<Expected> expected_;
  int64_t earlier_tasks_ = 0;
};

ChainStep::ChainStep(const Schedule& schedule, const Chain& chain)
    : tiling_(schedule, chain),
      epilogue_(schedule.machine(), *chain.depthwise),
      pixel_kernels_(kernels<PixelKernels>(schedule.machine(), chain.depthwise->output.type.data)),
      float_kernels_(kernels<PixelKernels>(schedule.machine())),
      rows_(chain.depthwise->rows),
      columns_(chain.depthwise->columns),
      input_rows_(chain.depthwise->input.size(kRowAxis)),
      input_columns_(chain.depthwise->input.size(kColumnAxis)),
      filter_(choose_kernel(schedule.machine(), *chain.depthwise)),
      input_(chain.depthwise->input),
      output_((chain.projection ? chain.projection : chain.depthwise)->output),
      means_(chain.depthwise->means),
      images_(chain.depthwise->images()),
      height_(chain.depthwise->height()),
      width_(chain.depthwise->width()),
      channels_(chain.depthwise->channels()),
      shift_(element_shift(chain.depthwise->output)),
      input_extent_(chain.depthwise->input.at(kImageAxis, 0).extent().second - chain.depthwise->input.offset),
      strip_stride_(tiling_.pixel_stride),
      expected_(tiling_.bands_follow_on ? schedule.threads() : 0) {
  kernel =
      name_in(chain.depthwise->output.type.data, message("{}{}{}", chain.expansion ? "conv + " : "",
                                                         chain.depthwise->maximum ? "max pool" : "depthwise",
                                                         chain.projection ? " + conv" : ""));
}

Status ChainStep::prepare(Schedule& schedule, int32_t time, const Chain& chain) {
  ScratchLayout scratch;
  const auto add_convolution = [&](const Layer& layer, int64_t rows,
                                   std::optional<Convolution>& made) -> Status {
    const Method method(schedule, layer, layer.height() * layer.width());
    LINNET_ASSIGN(PackedWeights weights, method.pack(schedule, time, layer));
    weights.add_reads(*this);
    made.emplace(schedule.machine(), layer, method, std::move(weights), rows, layer.width(), scratch);
    return {};
  };
  if (chain.expansion) {
    // A strip may begin with rows that the one before it has stepped over.
    const int64_t rows = std::min(rows_.reach(tiling_.strip_rows) + rows_.stride - 1, input_rows_);
    LINNET_TRY(add_convolution(*chain.expansion, rows, expansion_));
    const int64_t pixels = tiling_.ring_rows * input_columns_;
    if (tiling_.strip_rows < tiling_.bands.largest() || tiling_.bands_follow_on)
      ring_bytes_ = pixels << shift_;
    rings_ = scratch.add_bytes(
        pixels * (ring_bytes_ > 0 ? tiling_.panels.total_width() : tiling_.panels.widest()), 1 << shift_);
  } else {
    rings_ = scratch.add_bytes(tiling_.ring_rows * input_columns_ * strip_stride_, 1 << shift_);
  }
  if (!chain.depthwise->maximum) {
    LINNET_ASSIGN(weights_,
                  Method::plain(schedule.machine(), *chain.depthwise).pack(schedule, time, *chain.depthwise));
    weights_.add_reads(*this);
  }
  if (chain.projection) {
    LINNET_TRY(add_convolution(*chain.projection, tiling_.strip_rows, projection_));
    strip_ = scratch.add_bytes(tiling_.strip_rows * width_ * strip_stride_, 1 << shift_);
  }

  const Layer& last = chain.projection ? *chain.projection : *chain.depthwise;
  for (const Layer* layer : {chain.expansion, chain.depthwise, chain.projection}) {
    if (layer) add_layer(*this, *layer, layer == &last ? &Layer::addend : nullptr);
  }
  add_reads(*this, {(chain.expansion ? chain.expansion : chain.depthwise)->input});
  add_result(*this, last, last.addend);
  if (means_.present())
    scratch_bytes = round_up(images_ * height_ * channels_, kCacheLineFloats) * sizeof(float);
  scratch_ = ThreadScratch(schedule, *this, scratch, tiling_.parallel);
  return {};
}

Status ChainStep::run(const RunContext& context) {
  const auto task = [&](int64_t index, int thread) {
    const int64_t serial = earlier_tasks_ + index;
    const bool follows_on =
        tiling_.bands_follow_on && std::exchange(expected_[thread].task, serial + 1) == serial;
    run_task(context, index, follows_on, scratch_.of<std::byte>(context, thread));
  };
  const int64_t tasks = images_ * tiling_.bands.count() * tiling_.parts.count();
  if (tiling_.parallel) {
    context.pool.parallel_for(tasks, task);
  } else {
    for (int64_t index = 0; index < tasks; ++index) task(index, 0);
  }
  earlier_tasks_ += tasks;
  for (int64_t image = 0; means_.present() && image < images_; ++image) {
    float* sums = row_sums(context, image, 0);
    float_kernels_.sum({sums, channels_, height_, channels_}, 1.0f / static_cast<float>(height_ * width_),
                       sums);
    const Raster means = means_.at(context, image);
    (means.shift == shift_ ? pixel_kernels_ : float_kernels_)
        .fill_from_floats({means.data, 0, 1, channels_}, sums, 0);
  }
  return {};
}

// How many input rows the output rows before `end_row` reach.
int64_t ChainStep::input_rows_before(int64_t end_row) const {
  return std::clamp<int64_t>(rows_.reach(end_row) - rows_.before, 0, input_rows_);
}

// `follows_on` says that the thread's last task was the one before this.
void ChainStep::run_task(const RunContext& context, int64_t task, bool follows_on, std::byte* scratch) const {
  const int64_t image = task / tiling_.parts.count() / tiling_.bands.count();
  const int64_t band = task / tiling_.parts.count() % tiling_.bands.count();
  const auto [first_row, rows] = tiling_.bands[band];
  const int64_t end_row = first_row + rows;
  const auto [first_panel, panels] = tiling_.parts[task % tiling_.parts.count()];
  const bool resumes = follows_on && band > 0;
  int64_t expanded = resumes ? input_rows_before(first_row)
                             : std::clamp<int64_t>(first_row * rows_.stride - rows_.before, 0, input_rows_);
  for (int64_t row = first_row; row < end_row; row += tiling_.strip_rows) {
    const int64_t end = std::min(row + tiling_.strip_rows, end_row);
    const int64_t needed = input_rows_before(end);
    const bool afresh = row == first_row && !resumes;
    const bool look_ahead = tiling_.prefetches_inputs && !afresh && end < height_;
    const int64_t ahead = look_ahead ? input_rows_before(end + tiling_.strip_rows) - needed : 0;
    const Strip strip{{image, row, 0, end - row, width_},
                      {image, expanded, 0, needed - expanded, input_columns_},
                      {image, needed, 0, ahead, input_columns_},
                      afresh,
                      scratch};
    expanded = needed;
    if (expansion_) {
      expand_and_filter(context, strip, first_panel, first_panel + panels);
    } else {
      filter_input(context, strip, first_panel, first_panel + panels);
    }
    if (projection_) project(context, strip);
  }
}

void ChainStep::expand_and_filter(const RunContext& context, const Strip& strip, int64_t first_panel,
                                  int64_t end_panel) const {
  Raster windows;
  if (strip.expanded.rows > 0) {
    expansion_->stage(context, strip.expanded, strip.scratch);
    windows = expansion_->windows(context, strip.expanded, strip.scratch);
  }
  const int64_t end_row = strip.region.row + strip.region.rows;
  const int64_t sweeps = divide_up(strip.region.rows, tiling_.sweep_rows);
  int64_t sweep = 0;
  for (int64_t index = first_panel; index < end_panel; ++index) {
    const Panel panel = tiling_.panels[index];
    Panel wide = panel;
    if (expansion_->epilogue().allows_extra_channels()) wide.channels = panel.width;
    const Raster ring{strip.scratch + rings_ + panel.column * ring_bytes_, input_columns_ * panel.width,
                      panel.width, shift_};
    if (strip.afresh) prefetch_filters(context, panel);
    Region fresh = strip.expanded;
    for (int64_t row = strip.region.row; row < end_row; row += tiling_.sweep_rows) {
      const int64_t needed = input_rows_before(std::min(row + tiling_.sweep_rows, end_row));
      const Upcoming upcoming = strip.next.rows > 0 ? expansion_->input_of(context, strip.next, sweep++,
                                                                           sweeps * (end_panel - first_panel))
                                                    : Upcoming{};
      for (; fresh.row < needed; fresh.row += fresh.rows) {
        const int64_t slot = fresh.row & tiling_.ring_mask;
        fresh.rows = std::min(needed - fresh.row, tiling_.ring_rows - slot);
        expansion_->compute(context, fresh, windows.at(fresh.row - strip.expanded.row, 0), wide,
                            ring.at(slot, 0), upcoming, strip.scratch);
      }
      filter(context, strip, row, ring, ring.at(tiling_.ring_rows, 0).data, panel.first_channel,
             panel.channels);
    }
  }
}

void ChainStep::filter_input(const RunContext& context, const Strip& strip, int64_t first_panel,
                             int64_t end_panel) const {
  const int64_t first = tiling_.panels[first_panel].first_channel;
  const int64_t channels = std::min((end_panel - first_panel) * tiling_.panels.lanes(), channels_ - first);
  const Raster image = input_.at(context, strip.region.image);
  const bool copies = tiling_.ring_rows > 0;
  const Raster input =
      copies ? Raster{strip.scratch + rings_, input_columns_ * strip_stride_, strip_stride_, shift_}
             : image.at(0, 0, first);
  const void* input_end = (copies ? input.at(tiling_.ring_rows, 0) : image.at(0, 0, input_extent_)).data;
  const int64_t end_row = strip.region.row + strip.region.rows;
  int64_t fresh = strip.expanded.row;
  for (int64_t row = strip.region.row; row < end_row; row += tiling_.sweep_rows) {
    for (; copies && fresh < input_rows_before(std::min(row + tiling_.sweep_rows, end_row)); ++fresh) {
      pixel_kernels_.fill(
          {input.at(fresh & tiling_.ring_mask, 0).data, input.stride, input_columns_, channels},
          image.at(fresh, 0, first).data, image.stride, nullptr);
    }
    filter(context, strip, row, input, input_end, first, channels);
  }
}

// Runs the depthwise layer for one sweep of rows from `row` on.
[[gnu::flatten]] void ChainStep::filter(const RunContext& context, const Strip& strip, int64_t row,
                                        const Raster& input, const void* input_end, int64_t first_channel,
                                        int64_t channels) const {
  const int64_t image = strip.region.image;
  const int64_t end = std::min(row + tiling_.sweep_rows, strip.region.row + strip.region.rows);
  const Raster output = filtered(context, strip).at(row - strip.region.row, 0, first_channel);

  // Between a ring and a strip, both of whole vectors, short vectors need no care.
  const int64_t computed = expansion_ && projection_ && epilogue_.allows_extra_channels()
                               ? round_up(channels, tiling_.panels.lanes())
                               : channels;
  filter_({.rows = rows_,
           .columns = columns_,
           .input_rows = input_rows_,
           .input_columns = input_columns_,
           .input = input.data,
           .row_mask = tiling_.ring_mask,
           .input_row_stride = input.row_stride,
           .input_stride = input.stride,
           .input_end = input_end,
           .weights = weights_.panel(context, 0, first_channel),
           .channels = computed,
           .output = output.data,
           .output_row_stride = output.row_stride,
           .output_stride = output.stride,
           .output_columns = width_,
           .first_row = row,
           .end_row = end,
           .low = epilogue_.limits().low,
           .high = epilogue_.limits().high,
           .cold = tiling_.cold});
  epilogue_.finish(context, {image, row, 0, end - row, width_}, first_channel, computed, output);
  // Sums are kept by row, since rows are the smallest thing that threads divide.
  for (int64_t y = row; means_.present() && y < end; ++y) {
    pixel_kernels_.sum({output.at(y - row, 0).data, output.stride, width_, channels}, 1,
                       row_sums(context, image, y) + first_channel);
  }
}

void ChainStep::project(const RunContext& context, const Strip& strip) const {
  const Raster input = filtered(context, strip);
  const Raster output = output_.at(context, strip.region);
  Upcoming next;
  if (!expansion_ && strip.next.rows > 0) {
    const Raster first = input_.at(context, strip.next);
    next = {first.data, strip.next.rows * first.row_stride << shift_};
  }
  const int64_t panels = projection_->panels().count();
  projection_->compute_panels(
      context, strip.region, input, 0, panels, output,
      [&](int64_t index) { return next.part(index, panels); }, strip.scratch);
}

// They are too few for the processor to see a stream in them, and on a small image the wait would show.
void ChainStep::prefetch_filters(const RunContext& context, const Panel& panel) const {
  const uint8_t* end = weights_.panel(context, 0, panel.first_channel + panel.width);
  for (const uint8_t* line = weights_.panel(context, 0, panel.first_channel); line < end;
       line += kAlignment) {
    __builtin_prefetch(line, 0, 2);
  }
}

// Where the depthwise layer's output for a strip goes.
Raster ChainStep::filtered(const RunContext& context, const Strip& strip) const {
  if (!projection_) return output_.at(context, strip.region);
  return {strip.scratch + strip_, width_ * strip_stride_, strip_stride_, shift_};
}

float* ChainStep::row_sums(const RunContext& context, int64_t image, int64_t row) const {
  return reinterpret_cast<float*>(context.scratch) + (image * height_ + row) * channels_;
}

}  // namespace

bool can_chain_pooling(const Machine& machine, const Layer& layer) {
  // The kernel has no value for a window that is all padding.
  return layer.depthwise() && layer.rows.dilation == 1 && layer.columns.dilation == 1 &&
         windows_meet_input(layer) && choose_kernel(machine, layer);
}

Status add_chain_step(Schedule& schedule, int32_t time, const Chain& chain) {
  auto step = std::make_unique<ChainStep>(schedule, chain);
  LINNET_TRY(step->prepare(schedule, time, chain));
  schedule.add(time, std::move(step));
  return {};
}

}  // namespace linnet::cpu
