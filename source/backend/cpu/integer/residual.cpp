#include "backend/cpu/integer/residual.h"

#include <algorithm>

namespace linnet::cpu::integer {

std::optional<Residual> Residual::after(const Lowering& lowering, const View& product) {
  const Schedule& schedule = lowering.schedule;
  const std::optional<int32_t> position = schedule.sole_reader(lowering.position());
  if (!position || !product.is_dense() || !schedule.can_take(*position, lowering.position()))
    return std::nullopt;
  std::optional<Arithmetic> arithmetic = arithmetic_of(schedule.command(*position));
  if (!arithmetic) return std::nullopt;
  if (arithmetic->inputs[0].buffer != product.buffer) arithmetic->swap_inputs();
  const auto& [seen, operand] = arithmetic->inputs;
  const View& output = arithmetic->output;
  if (seen.buffer != product.buffer || seen.offset != product.offset || seen.type.data != product.type.data ||
      seen.element_count() != product.element_count() || operand.buffer == product.buffer) {
    return std::nullopt;
  }
  const Axes order = seen.stride_order();
  for (const View* view : {&seen, &operand, &output}) {
    if (!view->permuted(order).is_dense()) return std::nullopt;
  }
  // The step writes some of its output before it has read all of its inputs.
  if (output.buffer == operand.buffer || output.buffer == lowering.command.inputs[kInput].buffer)
    return std::nullopt;
  return Residual(lowering.isa(), *position, *arithmetic);
}

Residual::Residual(Isa isa, int32_t position, const Arithmetic& arithmetic)
    : position_(position),
      operand_(arithmetic.inputs[1]),
      output_(arithmetic.output),
      arithmetic_(arithmetic.for_kernel()),
      function_(arithmetic.multiplies ? kernels<QuantizedKernels>(isa).multiply
                                      : kernels<QuantizedKernels>(isa).add) {}

void Residual::add_to(Step& step) const {
  step.commands.push_back(position_);
  if (operand_.offset == output_.offset && std::ranges::find(step.reads, operand_.buffer) == step.reads.end())
    step.reusable = operand_.buffer;
  add_reads(step, {operand_});
  add_writes(step, {output_});
}

void Residual::apply(const RunContext& context, const Sink& products, int64_t pixels, int64_t first) const {
  const uint8_t* operand = context.data<const uint8_t>(operand_) + first;
  uint8_t* output = context.data<uint8_t>(output_) + first;
  const int64_t stride = products.pixel_stride;
  if (products.channels == stride)
    return function_(arithmetic_, products.data, operand, output, pixels * stride);
  for (int64_t at = 0; at < pixels * stride; at += stride)
    function_(arithmetic_, products.data + at, operand + at, output + at, products.channels);
}

}  // namespace linnet::cpu::integer
