#include "backend/cpu/product/epilogue.h"

#include "backend/cpu/step/schedule.h"

namespace linnet::cpu {

Epilogue::Epilogue(const Machine& machine, const Layer& layer, bool kernel_has_hard_swish)
    : kernels_(kernels<PixelKernels>(machine, layer.output.type.data)),
      activation_(to_activation(layer.activation)),
      addend_(layer.addend),
      slopes_(layer.slopes),
      late_addend_(layer.late_addend) {
  if (activation_.opcode == Opcode::kClamp) {
    limits_ = {activation_.alpha, activation_.beta};
    activation_ = {};
  } else if (activation_.opcode == Opcode::kHardSwish && kernel_has_hard_swish) {
    limits_.hard_swish = true;
    activation_ = {};
  }
  has_second_pass_ = activation_.opcode != Activation::kNone;
  for (View Layer::* operand : kOutputSide) {
    if (operand == &Layer::output || !(layer.*operand).present()) continue;
    allows_extra_channels_ = false;
    has_second_pass_ = has_second_pass_ || operand != &Layer::addend;
  }
}

Epilogue Epilogue::after_bias(const Machine& machine, const Layer& layer) {
  Epilogue epilogue(machine, layer);
  epilogue.activation_ = to_activation(layer.activation);
  epilogue.leaves_addend_to_kernel_ = false;
  epilogue.has_second_pass_ = true;
  return epilogue;
}

void Epilogue::second_pass(const RunContext& context, const Region& region, int64_t first_channel,
                           int64_t channels, const Raster& output) const {
  const Raster early = leaves_addend_to_kernel_ ? Raster{} : addend_.at(context, region, first_channel);
  const Raster addend = late_addend_.at(context, region, first_channel);
  const auto finish_rows = [&](int64_t row, int64_t rows) {
    const PixelRun run{output.at(row, 0).data, output.stride, rows * region.columns, channels};
    if (early.data) kernels_.add(run, early.at(row, 0).data, early.stride);
    if (activation_.opcode != Activation::kNone) kernels_.activate(run, activation_);
    if (slopes_.present()) kernels_.rectify(run, slopes_.at(context, 0, 0, 0, first_channel).data);
    if (addend.data) kernels_.add(run, addend.at(row, 0).data, addend.stride);
  };
  for_each_even_run(region, finish_rows, output, early, addend);
}

}  // namespace linnet::cpu
