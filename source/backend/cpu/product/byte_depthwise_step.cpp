// The step of a depthwise layer of bytes.
#include "backend/cpu/product/byte_depthwise.h"
#include "backend/cpu/product/byte_steps.h"
#include "backend/cpu/step/blocked_step.h"

namespace linnet::cpu {
namespace {

// These bound the size of a patch. Larger windows go through the matrix kernel.
constexpr int64_t kMostStride = 8;
constexpr int64_t kMostSpan = 128;

// A block is a patch of outputs.
class ByteDepthwiseStep final : public BlockedStep {
 public:
  ByteDepthwiseStep(Schedule& schedule, const ByteLayer& layer, ScratchLayout scratch)
      : depthwise(schedule, layer, scratch),
        height_(layer.layer.height()),
        patches_down_(divide_up(height_, depthwise.patch_rows())),
        patches_across_(depthwise.patches_across()) {
    kernel = "int8 depthwise";
    add_reads(*this, {layer.layer.input});
    add_last_byte_layer(*this, layer);
    set_grid(schedule, layer.layer.images() * patches_down_ * patches_across_, depthwise.panels(),
             depthwise.cycles(), scratch);
  }

  ByteDepthwise depthwise;

 private:
  void compute(const RunContext& context, int64_t block, int64_t first_panel, int64_t end_panel,
               float* scratch) const override {
    const int64_t y = block / patches_across_ % patches_down_ * depthwise.patch_rows();
    const int64_t image = block / patches_across_ / patches_down_;
    const ByteImages& images = depthwise.images();
    depthwise.convolve(context, images.input(context, image), 0,
                       {y, std::min(depthwise.patch_rows(), height_ - y)}, block % patches_across_,
                       {first_panel, end_panel - first_panel}, images.sink(context, image, y, 0),
                       reinterpret_cast<uint8_t*>(scratch));
  }

  int64_t height_;
  int64_t patches_down_;
  int64_t patches_across_;
};

}  // namespace

bool suits_byte_depthwise(const Schedule& schedule, const Layer& layer) {
  const auto is_modest = [](const Window& window) {
    return window.stride <= kMostStride && window.dilation <= kMostSpan && window.reach() <= kMostSpan;
  };
  return layer.depthwise() && !layer.transposed && is_modest(layer.rows) && is_modest(layer.columns) &&
         has_constant_weights(layer, schedule.list());
}

Status add_byte_depthwise_step(Schedule& schedule, int32_t time, const ByteLayer& layer) {
  auto step = std::make_unique<ByteDepthwiseStep>(schedule, layer, ScratchLayout());
  LINNET_TRY(step->depthwise.pack(schedule, time, layer));
  schedule.add(time, std::move(step));
  return {};
}

}  // namespace linnet::cpu
