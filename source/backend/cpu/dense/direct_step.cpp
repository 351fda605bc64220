#include "backend/cpu/blocked_step.h"
#include "backend/cpu/dense/convolution.h"
#include "backend/cpu/dense/steps.h"

namespace linnet::cpu {
namespace {

// With fewer pixels to a block, fetching the weights again for each block takes longer than using them.
constexpr int64_t kLeastBlockPixels = 64;
constexpr int64_t kMostBlockPixels = 512;
// A rough figure, for deciding whether a layer will be threaded at all.
constexpr int64_t kProductsPerCycle = 16;

// Blocks are whole rows where those are short enough, and otherwise parts of a row.
struct Blocking {
  Blocking(const Schedule& schedule, const Layer& layer) : height(layer.height()), width(layer.width()) {
    // Half of the cache is for the block's inputs and for the outputs that it is working on.
    constexpr int64_t kLiveOutputs = 128;
    const int64_t inputs = std::min(layer.input.size(kChannelAxis) * layer.rows.stride * layer.columns.stride,
                                    Convolution::slice_depth(layer) * layer.groups);
    const int64_t pixel_floats = inputs + std::min(layer.channels(), kLiveOutputs);
    const int64_t target =
        std::clamp(level2_floats() / 2 / pixel_floats, kLeastBlockPixels, kMostBlockPixels);
    // Threads that share out panels each read all the pixels, and otherwise each reads all the weights.
    const bool share = layer.images() == 1 &&
                       height * width >= std::max(layer.channels() / 2, kLeastBlockPixels / 2) &&
                       WorkSplit(schedule.threads(), layer.pixels(),
                                 size_product(layer.depth(), layer.channels()) / kProductsPerCycle)
                           .parallel();
    if (height == 1 || width > target) {
      down = height;
      across = block_count(width, target, schedule.threads(), share && height == 1);
    } else {
      down = block_count(height, target / width, schedule.threads(), share);
    }
  }

  Region region(int64_t block) const {
    if (down * across == 1) return {block, 0, 0, height, width};
    const auto [row, rows] = even_part(height, down, block / across % down);
    const auto [column, columns] = even_part(width, across, block % across);
    return {block / across / down, row, column, rows, columns};
  }

  int64_t height;
  int64_t width;
  int64_t down = 1;
  int64_t across = 1;
};

class DirectStep final : public BlockedStep {
 public:
  DirectStep(Schedule& schedule, const Layer& layer, const Blocking& blocking, Convolution convolution)
      : blocking_(blocking), convolution_(std::move(convolution)), output_(layer.output) {
    kernel = layer.height() * layer.width() == 1 ? "gemv" : layer.pointwise() ? "gemm" : "direct";
    if (layer.half) kernel += " fp16";
    add_layer(*this, layer);
    add_reads(*this, {layer.input});
    convolution_.weights().add_reads(*this);
    add_result(*this, layer);

    const int64_t blocks = layer.images() * blocking.down * blocking.across;
    if (layer.depth() > 0 && Upcoming::suits_inputs(layer.weights.element_count()))
      last_to_look_ahead_ = blocks - 1;
    ScratchLayout scratch;
    scratch.add(convolution_.staging_floats());
    // A few pixels cost as much as several, since they wait for the weights.
    constexpr int64_t kLeastCostPixels = 4;
    const PanelLayout& panels = convolution_.panels();
    const Region largest = blocking.region(0);
    const int64_t pixels = std::max(largest.rows * largest.columns, kLeastCostPixels);
    set_grid(schedule, blocks, panels.count(),
             size_product(pixels, (layer.depth() + 1) * (panels.widest() / panels.lanes())) / 2, scratch);
  }

 private:
  void prepare(const RunContext& context, int64_t block, float* scratch) const override {
    if (convolution_.staging_floats() > 0) convolution_.stage(context, blocking_.region(block), scratch);
  }

  void compute(const RunContext& context, int64_t block, int64_t first_panel, int64_t end_panel,
               float* scratch) const override {
    const Region region = blocking_.region(block);
    const Plane windows = convolution_.windows(context, region, scratch);
    const Plane output = output_.at(context, region);
    const bool look_ahead = block > 0 && block < last_to_look_ahead_;
    const Region next = look_ahead ? blocking_.region(block + 1) : region;
    for (int64_t slice = 0; slice < convolution_.slices(); ++slice) {
      for (int64_t index = first_panel; index < end_panel; ++index) {
        const Panel panel = convolution_.panels()[index];
        const Upcoming upcoming =
            look_ahead ? convolution_.input_of(context, next, index, convolution_.panels().count())
                       : Upcoming{};
        convolution_.compute(context, region, windows, panel, slice, output.at(0, 0, panel.first_channel),
                             upcoming);
      }
    }
  }

  Blocking blocking_;
  Convolution convolution_;
  Images output_;
  // The blocks between the first and this one prefetch inputs rather than weights.
  int64_t last_to_look_ahead_ = 0;
};

}  // namespace

Status add_direct_step(Schedule& schedule, int32_t time, const Layer& layer) {
  const Blocking blocking(schedule, layer);
  const Region largest = blocking.region(0);
  LINNET_ASSIGN(Convolution convolution,
                Convolution::create(schedule, time, layer, largest.rows, largest.columns));
  schedule.add(time, std::make_unique<DirectStep>(schedule, layer, blocking, std::move(convolution)));
  return {};
}

}  // namespace linnet::cpu
