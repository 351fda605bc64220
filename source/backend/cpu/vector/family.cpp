#include "backend/cpu/family.h"

#include <algorithm>

#include "backend/cpu/vector/commands.h"
#include "backend/cpu/vector/elementwise.h"
#include "backend/cpu/vector/loop_nest.h"
#include "backend/fusion.h"

namespace linnet::cpu {
namespace {

constexpr FusionLimits kFusionLimits{.inputs = kMaxOperands - 1, .instructions = 32};

bool is_real(const View& view) {
  return !view.present() || (view.type.compute_type() == DataType::kFloat32 && is_convertible(view));
}

bool all_real(std::span<const View> views) { return std::ranges::all_of(views, is_real); }
bool has_whole_bytes(const View& view) { return bit_width(view.type.data) >= 8; }

bool is_plain_integer(const View& view) {
  return !view.type.quantized() && !is_float(view.type.data) && is_convertible(view);
}

bool reduce_accepts(Reduce::Kind kind, const View& input, const View& output) {
  using enum Reduce::Kind;
  if (kind == kArgMax || kind == kArgMin) return is_real(input) || is_plain_integer(input);
  if (is_real(input)) return is_real(output);
  return kind != kMean && is_plain_integer(input) && is_plain_integer(output);
}

bool scatter_accepts(const Scatter& scatter, const View& updates, const View& output) {
  using enum DataType;
  if (!scatter.combine) return has_whole_bytes(output);
  return updates.type == output.type &&
         (output.type == kFloat32 || output.type == kInt32 || output.type == kInt64);
}

bool resize_accepts(const Command& command) {
  const bool rows = command.inputs[Resize::kRowWeights].present();
  if (rows != command.inputs[Resize::kColumnWeights].present()) return false;
  return rows ? is_real(command.inputs[Resize::kData]) && is_real(command.output())
              : has_whole_bytes(command.output());
}

// Exporters write squares as powers, which would cost a call to the C library for each element.
void replace_squares(Command& command, const CommandList& list) {
  for (Elementwise::Instruction& instruction : std::get<Elementwise>(command.kind).program) {
    if (instruction.function.opcode != Opcode::kPow || instruction.operands[1] >= command.inputs.size())
      continue;
    const View& exponent = command.inputs[instruction.operands[1]];
    const auto [first, last] = exponent.extent();
    if (list.is_constant(exponent) && !exponent.type.quantized() && last == first + 1 &&
        load_real(exponent.type.data, list.buffer(exponent).data.data(), first) == 2) {
      instruction.function = Opcode::kSquare;
    }
  }
}

void compile_chain(Schedule& schedule, int32_t position) {
  const auto fusable = [](const Command& command) {
    return command.as<Copy>() != nullptr ? is_convertible(command.output()) : elementwise_accepts(command);
  };
  FusedElementwise fused = fuse_elementwise(schedule, position, kFusionLimits, fusable);
  Command& command = fused.command;
  const auto* elementwise = command.as<Elementwise>();
  std::unique_ptr<Step> step;
  if (elementwise == nullptr ||
      (elementwise->program.empty() && command.inputs.back().type == command.output().type)) {
    step = make_copy_step(schedule.isa(), schedule.threads(), command.inputs.back(), command.output());
  } else {
    replace_squares(command, schedule.list());
    step = make_elementwise_step(schedule.isa(), schedule.threads(), command);
  }
  step->commands = std::move(fused.positions);
  schedule.add(position, std::move(step));
}

}  // namespace

void Lowering::add(std::unique_ptr<Step> step) const {
  step->commands = {position_};
  schedule.add(position_, std::move(step));
}

View Lowering::input(const View& view, bool suitable) const {
  return suitable ? view : schedule.dense_input(position_, view);
}

View Lowering::output(const View& view, bool suitable) const {
  return suitable ? view : schedule.dense_output(position_, view);
}

View Lowering::float_input(const View& view, bool suitable) const {
  if (!view.present() || (suitable && view.type == DataType::kFloat32)) return view;
  return schedule.stage_input(position_, view, list().temporary(DataType::kFloat32, view.shape));
}

View Lowering::float_input(const View& view) const {
  if (!view.present() || view.type == DataType::kFloat32) return view;
  return schedule.stage_input(position_, view, list().temporary_like(view, DataType::kFloat32, view.shape));
}

View Lowering::float_output(const View& view, bool suitable) const {
  if (!view.present() || (suitable && view.type == DataType::kFloat32)) return view;
  return schedule.stage_output(position_, view, list().temporary(DataType::kFloat32, view.shape));
}

View Lowering::float_output(const View& view) const {
  if (!view.present() || view.type == DataType::kFloat32) return view;
  return schedule.stage_output(position_, view, list().temporary_like(view, DataType::kFloat32, view.shape));
}

bool vector_accepts(const Command& command, const CommandList& /*list*/) {
  if (command.as<Copy>() || command.as<Host>()) return true;
  if (command.as<Elementwise>()) return elementwise_accepts(command);
  if (command.as<Resize>()) return resize_accepts(command);
  if (command.as<Gather>()) return has_whole_bytes(command.output());
  if (const auto* scatter = command.as<Scatter>())
    return scatter_accepts(*scatter, command.inputs[0], command.output());
  if (const auto* reduce = command.as<Reduce>())
    return reduce_accepts(reduce->kind, command.inputs[0], command.output());
  if (command.as<Recurrent>()) {
    return all_real(std::span(command.inputs).first(Recurrent::kLengths)) && all_real(command.outputs);
  }
  const bool layer =
      command.as<Pool>() || command.as<Softmax>() || command.as<Norm>() || command.as<Attention>();
  return layer && all_real(command.inputs) && all_real(command.outputs);
}

Status compile_vector(Schedule& schedule, int32_t position) {
  const Lowering lowering(schedule, position);
  const Command& command = lowering.command;
  if (command.as<Copy>() || command.as<Elementwise>()) compile_chain(schedule, position);
  if (command.as<Host>()) schedule.add(position, make_host_step(schedule.list(), position));
  if (command.as<Resize>()) lower_resize(lowering);
  if (const auto* reduce = command.as<Reduce>())
    lower_reduce(lowering, reduce->kind, command.inputs[0], command.output());
  if (const auto* softmax = command.as<Softmax>()) lower_softmax(lowering, *softmax);
  if (const auto* norm = command.as<Norm>()) lower_norm(lowering, *norm);
  if (const auto* gather = command.as<Gather>()) lower_gather(lowering, *gather);
  if (const auto* scatter = command.as<Scatter>()) lower_scatter(lowering, *scatter);
  if (const auto* attention = command.as<Attention>()) lower_attention(lowering, *attention);
  if (const auto* pool = command.as<Pool>()) return lower_pool(lowering, *pool);
  if (const auto* recurrent = command.as<Recurrent>()) return lower_recurrent(lowering, *recurrent);
  return {};
}

}  // namespace linnet::cpu
