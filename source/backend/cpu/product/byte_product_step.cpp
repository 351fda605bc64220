// The step of a layer of bytes by the definition.
#include "backend/cpu/product/byte_product.h"
#include "backend/cpu/product/byte_steps.h"
#include "backend/cpu/step/blocked_step.h"

namespace linnet::cpu {
namespace {

class ByteProductStep final : public BlockedStep {
 public:
  ByteProductStep(const Schedule& schedule, const ByteLayer& layer,
                  std::unique_ptr<DynamicQuantization> dynamic)
      : product_(schedule, layer, dynamic != nullptr),
        groups_(layer.layer.groups),
        dynamic_(std::move(dynamic)) {}

  // Threads divide the rows unless there are very few, because each then finds its inputs in its own cache.
  Status divide_work(Schedule& schedule, int32_t time, const ByteLayer& given) {
    constexpr int64_t kLeastSharedTiles = 6;
    LINNET_TRY(product_.pack(schedule, time, given));
    const Layer& layer = given.layer;
    const Method& method = product_.method();
    kernel = method.kernel->name;
    add_reads(*this, {layer.input});
    product_.weights().add_reads(*this);
    if (dynamic_) dynamic_->add_to(*this);
    add_last_byte_layer(*this, given);

    const Machine& machine = schedule.machine();
    const int64_t tile = method.kernel->tile_rows;
    const int64_t sets = layer.weights.size(kSetAxis);
    const int64_t pixels = layer.pixels() / sets;
    const int64_t tiles = std::max<int64_t>(pixels / tile, 1);
    const int64_t count = divide_up(tiles, product_.block_tiles(machine));
    const bool share = sets * groups_ == 1 && tiles >= kLeastSharedTiles * machine.threads;
    blocks_ = Parts(pixels, share ? round_up<int64_t>(count, machine.threads) : count, tile);
    ScratchLayout scratch;
    product_.lay_out(scratch, blocks_.largest());
    set_grid(schedule, sets * groups_ * blocks_.count(), product_.group_panels(),
             method.cycles(pixels / blocks_.count(), method.packer->format->lanes), scratch);
    return {};
  }

  Status run(const RunContext& context) override {
    if (dynamic_) dynamic_->round_input(context, product_.images());
    return BlockedStep::run(context);
  }

 private:
  ByteProduct::Block block_at(int64_t index) const {
    if (index < blocks_.count()) return {0, 0, blocks_[index]};
    const int64_t product = index / blocks_.count();
    return {product / groups_, product % groups_, blocks_[index % blocks_.count()]};
  }

  void prepare(const RunContext& context, int64_t index, float* scratch) const override {
    product_.prepare(context, block_at(index), reinterpret_cast<uint8_t*>(scratch));
  }

  void compute(const RunContext& context, int64_t index, int64_t first_panel, int64_t end_panel,
               float* scratch) const override {
    product_.compute(context, block_at(index), first_panel, end_panel, reinterpret_cast<uint8_t*>(scratch));
  }

  ByteProduct product_;
  int64_t groups_;
  // Of each product's pixels.
  Parts blocks_;
  std::unique_ptr<DynamicQuantization> dynamic_;
};

}  // namespace

// An epilogue of floats reads its addends only after the output has been written.
void add_last_byte_layer(Step& step, const ByteLayer& layer) {
  add_layer(step, layer.layer, layer.residual ? &Layer::late_addend : nullptr);
  add_result(step, layer.layer, layer.residual ? layer.layer.late_addend : View{});
}

Status add_byte_product_step(Schedule& schedule, int32_t time, const ByteLayer& layer,
                             std::unique_ptr<DynamicQuantization> dynamic) {
  auto step = std::make_unique<ByteProductStep>(schedule, layer, std::move(dynamic));
  LINNET_TRY(step->divide_work(schedule, time, layer));
  schedule.add(time, std::move(step));
  return {};
}

}  // namespace linnet::cpu
