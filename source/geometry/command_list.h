// The commands of one plan and the buffers that they use, with the helpers that operators write them in.
//
// Errors are sticky, as a stream's are. After the first one, helpers still return views of the right
// rank but add no commands, and the planner reports status() when the operator returns. That lets a
// formula read as one: `commands.apply(Opcode::kExp, {commands.apply(Opcode::kSub, {x, largest})})`.
#pragma once

#include <initializer_list>
#include <vector>

#include "base/memory.h"
#include "geometry/command.h"

namespace linnet {

struct Buffer {
  enum class Kind : uint8_t {
    kTemporary,  // In the arena, for as long as steps use it.
    kInput,      // Given to each run.
    kOutput,     // Likewise, to be written.
    kVariable,   // The session's, which keeps its contents from run to run.
    kWeights,    // A constant that lives as long as the model, so its address can key packed copies.
    kConstant,   // A constant that was made for this plan.
  };

  bool is_constant() const { return kind == Kind::kWeights || kind == Kind::kConstant; }

  Kind kind = Kind::kTemporary;
  size_t bytes = 0;
  // A constant's contents. Like inputs and outputs they are aligned only for their type, and nothing
  // may be read past their end.
  SharedBytes data{};
  // Whether its float16 elements only stand in for float32 ones, so that nothing relies on their rounding.
  bool narrowed = false;
};

// A variable that commands read and change where it lies.
struct VariableUse {
  // A position in the model's variables.
  int64_t variable;
  // Dense, and all of its buffer.
  View view;
};

class CommandList {
 public:
  explicit CommandList(MemoryBudget* budget = nullptr) : budget_(budget) {}

  const Status& status() const { return status_; }
  void set_error(Error error);

  std::vector<Command>& commands() { return commands_; }
  const std::vector<Command>& commands() const { return commands_; }
  std::vector<Buffer>& buffers() { return buffers_; }
  const std::vector<Buffer>& buffers() const { return buffers_; }
  const Buffer& buffer(const View& view) const { return buffers_[view.buffer]; }
  const std::vector<VariableUse>& variables() const { return variables_; }
  MemoryBudget* budget() const { return budget_; }

  bool is_constant(const View& view) const { return view.present() && buffer(view).is_constant(); }

  // A dense view of a new buffer. A shape that is not valid is an error.
  View add_buffer(Buffer::Kind kind, ElementType type, const Shape& shape, SharedBytes data = {});
  View temporary(ElementType type, const Shape& shape);
  // A temporary whose axes are in the same order in memory as those of `model`, which has its rank. This
  // is what lets the permutes between channels-first layers cancel.
  View temporary_like(const View& model, ElementType type, const Shape& shape);
  // A variable, which a list may name once. If a run finds it with another type or shape, it starts as zeros.
  View variable(int64_t position, ElementType type, const Shape& shape);

  // A dense constant, and its zeroed memory for the caller to fill at once.
  struct NewConstant {
    View view;
    std::byte* data;
  };
  Result<NewConstant> constant(ElementType type, const Shape& shape);
  // A constant of rank 0 that stands for `value`.
  View scalar(ElementType type, double value);
  // A constant of rank 1.
  View integers(std::span<const int64_t> values, DataType type = DataType::kInt64);

  // Adds a command, once its views are proved to be inside their buffers and to have the shapes and
  // types that its kind needs. A command whose outputs are all empty is dropped.
  void add(Command::Kind kind, std::vector<View> inputs, std::vector<View> outputs);

  // Writes `source`, broadcast, to `destination`, converting if their types differ.
  void copy(const View& source, const View& destination);
  // These return `view` itself, or a view of the same buffer, when they can; otherwise a copy.
  View dense(const View& view);
  View reshape(const View& view, const Shape& shape);
  View cast(const View& view, ElementType type);

  // One elementwise command on inputs that broadcast together. The result has `type`, which by default
  // is bool for a comparison and otherwise the operands' compute type.
  View apply(Function function, std::initializer_list<View> inputs, std::optional<ElementType> type = {});
  // Reduces `axes`, which keep size 1. By default the result has the input's compute type, or int64.
  View reduce(Reduce::Kind kind, const View& input, const Axes& axes, std::optional<ElementType> type = {});

 private:
  std::vector<Command> commands_;
  std::vector<Buffer> buffers_;
  std::vector<VariableUse> variables_;
  MemoryBudget* budget_;
  Status status_;
};

}  // namespace linnet
