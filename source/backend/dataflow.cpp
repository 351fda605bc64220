#include "backend/dataflow.h"

#include <algorithm>
#include <numeric>

#include "base/heap_sort.h"

namespace linnet {
namespace {

// A command that shares a buffer with more commands than this stays where it is, which keeps fusion linear.
constexpr size_t kMostUsesToCheck = 256;

OperandSet jumps(const Elementwise::Instruction& instruction) {
  using enum Opcode;
  constexpr std::array kStepped{kSign, kFloor, kCeil, kRound, kMod, kFloorDiv, kFloorMod, kTan};
  const bool stepped =
      !is_float(instruction.type) || std::ranges::count(kStepped, instruction.function.opcode) > 0;
  return stepped ? kEveryOperand : 0;
}

}  // namespace

OperandSet reads_exactly(const Elementwise::Instruction& instruction) {
  const Opcode opcode = instruction.function.opcode;
  return opcode == Opcode::kSin || opcode == Opcode::kCos ? kEveryOperand : jumps(instruction);
}

std::vector<bool> buffers_that_reach(const CommandRun& run,
                                     OperandSet (*picks)(const Elementwise::Instruction&)) {
  std::vector<bool> reached(run.list.buffers().size());
  for (int32_t position = run.last - 1; position >= run.first; --position) {
    const Command& command = run.list.commands()[position];
    const auto* elementwise = command.as<Elementwise>();
    if (!elementwise && !command.as<Copy>()) continue;
    const size_t inputs = command.inputs.size();
    std::vector<bool> registers(inputs + (elementwise ? elementwise->program.size() : 0));
    registers.back() = reached[command.output().buffer];
    for (size_t result = registers.size(); result-- > inputs;) {
      const Elementwise::Instruction& instruction = elementwise->program[result - inputs];
      const OperandSet picked = registers[result] ? kEveryOperand : picks(instruction);
      for (int i = 0; i < operand_count(instruction.function.opcode); ++i) {
        if ((picked >> i & 1) != 0) registers[instruction.operands[i]] = true;
      }
    }
    for (size_t i = 0; i < inputs; ++i) {
      if (registers[i]) reached[command.inputs[i].buffer] = true;
    }
  }
  return reached;
}

Dataflow::Dataflow(const CommandRun& run)
    : run_(run),
      readers_(collect(&Command::inputs)),
      writers_(collect(&Command::outputs)),
      times_(run.last - run.first),
      taken_(run.last - run.first) {
  std::iota(times_.begin(), times_.end(), run.first);
}

Dataflow::Uses Dataflow::collect(std::vector<View> Command::* operands) const {
  std::vector<int64_t> keys;
  keys.reserve(size_t{2} * (last() - first()));
  for (int32_t position = first(); position < last(); ++position) {
    for (const View& view : command(position).*operands) {
      if (view.present()) keys.push_back(int64_t{view.buffer} << 32 | position);
    }
  }
  heap_sort(keys);
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  Uses uses;
  uses.buffers.reserve(keys.size());
  uses.positions.reserve(keys.size());
  for (const int64_t key : keys) {
    uses.buffers.push_back(static_cast<BufferId>(key >> 32));
    uses.positions.push_back(static_cast<int32_t>(key));
  }
  return uses;
}

std::span<const int32_t> Dataflow::Uses::find(BufferId buffer) const {
  const auto [begin, end] = std::equal_range(buffers.begin(), buffers.end(), buffer);
  return std::span(positions).subspan(begin - buffers.begin(), end - begin);
}

bool Dataflow::is_private(BufferId buffer) const {
  return writers(buffer).size() == 1 && list().buffers()[buffer].kind == Buffer::Kind::kTemporary &&
         !run_.escapes(buffer);
}

std::optional<int32_t> Dataflow::sole_reader(int32_t position) const {
  const BufferId buffer = command(position).output().buffer;
  const std::span<const int32_t> found = readers(buffer);
  if (!is_private(buffer) || found.size() != 1 || found[0] <= position || taken(found[0]))
    return std::nullopt;
  return found[0];
}

std::optional<int32_t> Dataflow::producer(BufferId buffer) const {
  if (!is_private(buffer)) return std::nullopt;
  return writers(buffer)[0];
}

bool Dataflow::reaches_a_jump(BufferId buffer) const {
  if (before_jumps_.empty()) before_jumps_ = buffers_that_reach(run_, jumps);
  return buffer < std::ssize(before_jumps_) && before_jumps_[buffer];
}

bool Dataflow::is_read_exactly(BufferId buffer) const {
  if (exact_.empty()) exact_ = buffers_that_reach(run_, reads_exactly);
  return static_cast<size_t>(buffer) < exact_.size() && exact_[buffer];
}

bool Dataflow::keeps_order(std::span<const int32_t> others, int32_t position, int32_t time) const {
  return others.size() <= kMostUsesToCheck && std::ranges::all_of(others, [&](int32_t other) {
           return other == position || (other < position ? time_of(other) <= time : time_of(other) >= time);
         });
}

bool Dataflow::can_take(int32_t position, int32_t time) const {
  if (taken(position)) return false;
  if (time == position) return true;
  for (const View& input : command(position).inputs) {
    if (!keeps_order(writers(input.buffer), position, time)) return false;
  }
  return std::ranges::all_of(command(position).outputs, [&](const View& output) {
    return keeps_order(readers(output.buffer), position, time) &&
           keeps_order(writers(output.buffer), position, time);
  });
}

void Dataflow::take(int32_t position, int32_t time) {
  taken_[position - first()] = true;
  times_[position - first()] = time;
}

void Dataflow::release(int32_t position) {
  taken_[position - first()] = false;
  times_[position - first()] = position;
}

}  // namespace linnet
