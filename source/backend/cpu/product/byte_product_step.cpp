// The step of a layer of bytes by the definition: blocks of pixels are unfolded into rows, and meet the
// panels.
#include "backend/cpu/product/method.h"
#include "backend/cpu/product/steps.h"
#include "backend/cpu/step/blocked_step.h"
#include "backend/cpu/step/parts.h"

namespace linnet::cpu {
namespace {

// Each group, and each image that has weights of its own, is a product to itself.
class ByteProductStep final : public BlockedStep {
 public:
  ByteProductStep(Schedule& schedule, const Layer& layer, const Method& method, PackedWeights weights,
                  const Requantization& requantization, const std::optional<Arithmetic>& residual,
                  std::unique_ptr<DynamicQuantization> dynamic)
      : multiplier_(*method.kernel),
        shape_(method.shape),
        panels_(method.panels(layer)),
        weights_(std::move(weights)),
        images_(schedule.list(), layer, requantization, multiplier_.signed_inputs),
        unfolding_{.batch_stride = images_.input_image_stride(),
                   .rows = layer.rows,
                   .columns = layer.columns,
                   .output_height = layer.height(),
                   .output_width = layer.width(),
                   .transposed = layer.transposed},
        groups_(layer.groups),
        group_inputs_(layer.weights.size(kDepthAxis)),
        group_panels_(panels_.count() / groups_),
        output_stride_(layer.output.reshaped({layer.pixels(), layer.channels()})->stride(0)),
        other_(layer.late_addend),
        dynamic_(std::move(dynamic)) {
    kernel = multiplier_.name;
    add_layer(*this, layer, &Layer::late_addend);
    add_reads(*this, {layer.input});
    weights_.add_reads(*this);
    add_result(*this, layer, layer.late_addend);
    if (residual) {
      const auto& table = kernels<QuantizedKernels>(schedule.machine());
      combine_ = residual->multiplies ? table.multiply : table.add;
      arithmetic_ = residual->for_kernel();
      output_stride_ = layer.channels();
    }
    in_place_ = multiplier_.reads_in_place && !shape_.has_zero_points && layer.pointwise() &&
                requantization.input_flip(multiplier_.signed_inputs) == 0 && layer.input.is_dense() &&
                layer.input.size(kChannelAxis) == shape_.pitch && groups_ == 1;
    if (dynamic_) dynamic_->add_to(*this);
    divide_work(schedule, layer, method);
  }

  Status run(const RunContext& context) override {
    if (dynamic_) dynamic_->round_input(context, images_);
    return BlockedStep::run(context);
  }

 private:
  // A block of rows meets every panel in turn. If the panels stay in the second cache the block can be small
  // enough for the first; otherwise it is as large as the second allows, to read them seldom. Threads divide
  // the rows unless there are very few, because each then finds its inputs in its own cache.
  void divide_work(Schedule& schedule, const Layer& layer, const Method& method) {
    constexpr int64_t kLeastTiles = 4;
    constexpr int64_t kLeastSharedTiles = 6;
    const Machine& machine = schedule.machine();
    const int64_t tile = multiplier_.tile_rows;
    const int64_t sets = layer.weights.size(kSetAxis);
    const int64_t pixels = layer.pixels() / sets;
    const bool panels_stay =
        panels_.total_width() / groups_ * weights_.column_bytes() <= machine.level2_bytes / 2;
    const int64_t budget =
        panels_stay && !multiplier_.streams_rows ? machine.level1_bytes / 2 : machine.level2_bytes / 4;
    const int64_t held_channels = combine_ ? layer.channels() : 0;
    const int64_t row_bytes = shape_.pitch + std::max<int64_t>(held_channels, kAlignment);
    const int64_t tiles = std::max<int64_t>(pixels / tile, 1);
    const int64_t count = divide_up(tiles, std::max(budget / row_bytes / tile, kLeastTiles));
    const bool share = sets * groups_ == 1 && tiles >= kLeastSharedTiles * machine.threads;
    blocks_ = Parts(pixels, share ? round_up<int64_t>(count, machine.threads) : count, tile);

    const int64_t most_rows = round_up(blocks_.largest(), tile);
    ScratchLayout scratch;
    scratch.add<uint8_t>(in_place_ ? 0 : most_rows * shape_.pitch + kRowSlack);
    sums_ = scratch.add<int32_t>(most_rows);
    held_ = scratch.add<uint8_t>(most_rows * held_channels);
    spare_ = scratch.add<uint8_t>(method.spare_bytes());
    set_grid(schedule, sets * groups_ * blocks_.count(), group_panels_,
             method.cycles(pixels / blocks_.count(), panels_.lanes()), scratch);
  }

  struct Block {
    int64_t set;
    int64_t group;
    Parts::Part pixels;
  };

  Block block_at(int64_t index) const {
    if (index < blocks_.count()) return {0, 0, blocks_[index]};
    const int64_t product = index / blocks_.count();
    return {product / groups_, product % groups_, blocks_[index % blocks_.count()]};
  }

  Product rows_of(const Block& block, float* scratch) const {
    return {.input = scratch,
            .pixels = block.pixels.size,
            .shape = &shape_,
            .row_sums = shape_.has_zero_points ? reinterpret_cast<int32_t*>(scratch) + sums_ : nullptr};
  }

  void prepare(const RunContext& context, int64_t index, float* scratch) const override {
    if (in_place_) return;
    const Block block = block_at(index);
    Unfolding unfolding = unfolding_;
    unfolding.image = images_.input(context, block.set);
    unfolding.image.data += block.group * group_inputs_;
    unfolding.image.channels = group_inputs_;
    multiplier_.unfold(unfolding, block.pixels.first, rows_of(block, scratch));
  }

  void compute(const RunContext& context, int64_t index, int64_t first_panel, int64_t end_panel,
               float* scratch) const override {
    const Block block = block_at(index);
    const Panel panel =
        panels_.spanning(block.group * group_panels_ + first_panel, block.group * group_panels_ + end_panel);
    const ByteSink sink = images_.sink(context, block.set, 0, 0);
    const int64_t first = block.pixels.first * output_stride_ + panel.first_channel;
    uint8_t* output = sink.data + first * sink.element_bytes;
    uint8_t* held = reinterpret_cast<uint8_t*>(scratch) + held_;
    Product product = rows_of(block, scratch);
    if (in_place_) {
      product.input =
          const_cast<uint8_t*>(images_.input(context, block.set).data) + block.pixels.first * shape_.pitch;
    }
    product.weights = weights_.panel(context, block.set, panel.column);
    product.channels = static_cast<int>(panel.channels);
    product.output = combine_ ? held : output;
    product.output_stride = output_stride_;
    product.sink = &sink;
    product.spare = reinterpret_cast<uint8_t*>(scratch) + spare_;
    multiplier_.multiply(product);
    if (dynamic_) dynamic_->finish(context, block.set, block.pixels, panel);
    if (!combine_) return;
    const uint8_t* other =
        context.data<const uint8_t>(other_) + block.set * other_.stride(kImageAxis) + first;
    const int64_t all = block.pixels.size * output_stride_;
    const bool whole = panel.channels == output_stride_;
    for (int64_t at = 0; at < all; at += whole ? all : output_stride_)
      combine_(arithmetic_, held + at, other + at, output + at, whole ? all : panel.channels);
  }

  const ProductKernel& multiplier_;
  PanelShape shape_;
  PanelLayout panels_;
  PackedWeights weights_;
  ByteImages images_;
  Unfolding unfolding_;
  int64_t groups_;
  int64_t group_inputs_;
  int64_t group_panels_;
  int64_t output_stride_;
  // Whether the input is a matrix of rows as the kernel reads them, and so is not unfolded.
  bool in_place_;
  // Of each product's pixels.
  Parts blocks_;
  // A thread's scratch holds a block's rows, their sums, and its results until they have been combined.
  int64_t sums_ = 0;
  int64_t held_ = 0;
  int64_t spare_ = 0;

  // The residual, if there is one.
  decltype(QuantizedKernels::add) combine_ = nullptr;
  ByteArithmetic arithmetic_{};
  View other_;
  std::unique_ptr<DynamicQuantization> dynamic_;
};

}  // namespace

Status add_byte_product_step(Schedule& schedule, int32_t time, const Layer& layer,
                             const Requantization& requantization, const std::optional<Arithmetic>& residual,
                             std::unique_ptr<DynamicQuantization> dynamic) {
  const Method method(schedule, layer, layer.pixels() / layer.weights.size(kSetAxis));
  LINNET_ASSIGN(PackedWeights weights, method.pack(schedule, time, layer, &requantization));
  schedule.add(time, std::make_unique<ByteProductStep>(schedule, layer, method, std::move(weights),
                                                       requantization, residual, std::move(dynamic)));
  return {};
}

}  // namespace linnet::cpu
