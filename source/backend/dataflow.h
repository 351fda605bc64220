// Who reads and writes each buffer in a run of commands, and when each command will be carried out.
//
// To fuse is to carry out several commands at the time of one of them. A time is a position in the list,
// and at first each command's is its own. Dataflow says which moves keep the results the same, given all
// earlier moves, so that separate fusions need not know of each other.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "backend/backend.h"

namespace linnet {

// Some operands of an instruction, a bit for each.
using OperandSet = uint8_t;
inline constexpr OperandSet kEveryOperand = 0b111;
inline constexpr OperandSet kSecondOperand = 0b010;

// The operands whose last digit can matter: those of a comparison, a rounding, a cast to integers or a sine.
// Indices and coordinates end in these.
OperandSet reads_exactly(const Elementwise::Instruction& instruction);

// For each buffer, whether its numbers reach an operand that `picks`, through elementwise commands and
// copies.
std::vector<bool> buffers_that_reach(const CommandRun& run,
                                     OperandSet (*picks)(const Elementwise::Instruction&));

class Dataflow {
 public:
  explicit Dataflow(const CommandRun& run);

  CommandList& list() const { return run_.list; }
  int32_t first() const { return run_.first; }
  int32_t last() const { return run_.last; }
  const Command& command(int32_t position) const { return run_.list.commands()[position]; }

  // The positions in the run of the commands that use any part of a buffer, ascending and each once.
  std::span<const int32_t> readers(BufferId buffer) const { return readers_.find(buffer); }
  std::span<const int32_t> writers(BufferId buffer) const { return writers_.find(buffer); }

  // Whether the buffer is a temporary that only this run sees and only one command writes. If one step
  // carries out that command and all the readers, the value need never be stored.
  bool is_private(BufferId buffer) const;
  // The only reader of a command's output, if that is private and the reader is not yet taken.
  std::optional<int32_t> sole_reader(int32_t position) const;
  // The only writer of a private buffer, taken or not.
  std::optional<int32_t> producer(BufferId buffer) const;

  // Whether the buffer reaches an operand that reads_exactly.
  bool is_read_exactly(BufferId buffer) const;
  // The same, but for sines and their like, which magnify an error and do not jump.
  bool reaches_a_jump(BufferId buffer) const;

  // Whether some step has been given the command.
  bool taken(int32_t position) const { return taken_[position - first()]; }
  int32_t time_of(int32_t position) const { return times_[position - first()]; }

  // Whether the command is not taken and could be carried out at `time`, earlier or later than its own.
  // Commands with one time are one step, which must keep their order. So take a chain link by link,
  // starting from the link that does not move.
  bool can_take(int32_t position, int32_t time) const;
  void take(int32_t position, int32_t time);
  // Undoes `take`, for a fusion that turns out not to pay.
  void release(int32_t position);

 private:
  // Sorted rather than indexed by buffer, so that a short run of a long list costs little.
  struct Uses {
    std::span<const int32_t> find(BufferId buffer) const;

    std::vector<BufferId> buffers;
    std::vector<int32_t> positions;
  };

  Uses collect(std::vector<View> Command::* operands) const;
  bool keeps_order(std::span<const int32_t> others, int32_t position, int32_t time) const;

  const CommandRun& run_;
  Uses readers_;
  Uses writers_;
  std::vector<int32_t> times_;
  std::vector<bool> taken_;
  // Empty until they are needed.
  mutable std::vector<bool> exact_;
  mutable std::vector<bool> before_jumps_;
};

}  // namespace linnet
