#include "backend/cpu/product/steps.h"

#include "base/arithmetic.h"

namespace linnet::cpu {

void add_layer(Step& step, const Layer& layer, View Layer::* reusable) {
  step.commands.insert(step.commands.end(), layer.positions.begin(), layer.positions.end());
  for (View Layer::* operand : kReadOperands) {
    if (operand != &Layer::input && operand != reusable) add_reads(step, {layer.*operand});
  }
}

void add_result(Step& step, const Layer& layer, const View& operand) {
  View in_place = layer.output.with_type(operand.type);
  in_place.buffer = operand.buffer;
  if (same_elements(in_place, operand) && std::ranges::find(step.reads, operand.buffer) == step.reads.end())
    step.reusable = operand.buffer;
  step.portion =
      static_cast<float>(std::max<int64_t>(size_product(layer.output.element_count(), layer.depth()), 1));
  add_reads(step, {operand});
  add_writes(step, {layer.output, layer.means});
}

bool windows_meet_input(const Layer& layer) {
  const auto meets = [&](const Window& window, ImageAxis axis) {
    const int64_t inputs = layer.input.size(axis);
    return window.before < window.reach() && inputs >= window.dilation &&
           (layer.output.size(axis) - 1) * window.stride - window.before < inputs;
  };
  return meets(layer.rows, kRowAxis) && meets(layer.columns, kColumnAxis);
}

bool has_direct_weights(const Command& command) {
  return !command.as<MatMul>() || matrices_as_images(command.inputs[kWeights]);
}

bool has_direct_output(const Command& command) {
  return has_consecutive_channels(command.output()) &&
         (!command.as<MatMul>() || matrices_as_images(command.output()));
}

}  // namespace linnet::cpu
