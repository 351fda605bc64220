#include "backend/cpu/dense/epilogue.h"

#include "backend/cpu/dense/fusion.h"
#include "backend/cpu/schedule.h"

namespace linnet::cpu {

Epilogue::Epilogue(Isa isa, const Layer& layer)
    : kernels_(kernels<PixelKernels>(isa)),
      activation_(layer.activation),
      addend_(layer.addend),
      slopes_(layer.slopes),
      late_addend_(layer.late_addend) {
  if (activation_.opcode == Opcode::kClamp) {
    limits_ = {activation_.alpha, activation_.beta};
    activation_ = {};
  }
  has_second_pass_ = activation_.opcode != Activation::kNone || slopes_.present() || late_addend_.present();
}

void Epilogue::second_pass(const RunContext& context, const Region& region, int64_t first_channel,
                           int64_t channels, const Plane& output) const {
  const Plane addend = late_addend_.at(context, region, first_channel);
  const auto finish_rows = [&](int64_t row, int64_t rows) {
    const PixelRun run{output.at(row, 0).data, output.stride, rows * region.columns, channels};
    if (activation_.opcode != Activation::kNone) kernels_.activate(run, activation_);
    if (slopes_.present()) kernels_.rectify(run, slopes_.at(context, 0, 0, 0, first_channel).data);
    if (addend.data) kernels_.add(run, addend.at(row, 0).data, addend.stride);
  };
  for_each_even_run(region, finish_rows, output, addend);
}

void add_layer(Step& step, const Layer& layer) {
  step.commands.insert(step.commands.end(), layer.positions.begin(), layer.positions.end());
  add_reads(step, {layer.gate, layer.slopes, layer.late_addend});
}

void add_result(Step& step, const Layer& layer) {
  View in_place = layer.output;
  in_place.buffer = layer.addend.buffer;
  if (same_elements(in_place, layer.addend) &&
      std::ranges::find(step.reads, in_place.buffer) == step.reads.end())
    step.reusable = in_place.buffer;
  add_reads(step, {layer.addend});
  add_writes(step, {layer.output, layer.means});
}

}  // namespace linnet::cpu
