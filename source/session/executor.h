// Runs graphs stage by stage, and holds what a session's stages share.
//
// A graph is a list of stages with slots between them. A slot shows one tensor that crosses from stage to
// stage; the stage that makes it writes to the slot's home, which is the caller's storage if the tensor is
// a result of the graph. So a branch of an If writes straight into the model's output. Tensors that are not
// needed at the same time may share a home.
//
// A loop lends its body the storage of each carried value. The last stage to read such a tensor may change it
// where it lies, and the loan then passes to the result. So an iteration pays only for what it changes.
//
// Preparing goes through the same stages without data. A slot then shows only a shape, unless its elements
// follow from shapes and constants alone.
#pragma once

#include "plan/plan.h"
#include "session/variable_state.h"

namespace linnet {

class GraphRunner;

struct Execution {
  // The runner of a graph that a node calls. Graphs never recurse, so one each is enough. The first caller
  // says how the inputs change.
  GraphRunner& runner(int64_t graph, std::span<const Change> inputs);

  const Module& module;
  PlanEnvironment environment;
  SessionMemory& memory;
  // All plans share it, because only one runs at a time.
  SessionMemory::Block& arena = memory.add_block(SessionMemory::Lifetime::kRun);
  // The constants of plans that have had a successor, which PlanCache bounds.
  size_t earlier_plans_bytes = 0;
  std::vector<VariableState> variables{};
  std::vector<std::unique_ptr<GraphRunner>> runners{};
  // For Session::unprepared.
  std::string unprepared{};
};

struct Slot {
  explicit Slot(SessionMemory& memory) : own(memory) {}

  // The storage in which the stage that starts with that node may change the tensor, or null.
  Storage* lent_to(const Node& reader) const { return &reader == last_reader ? lent : nullptr; }
  // Shows a new tensor, and returns where it starts: in `loan`, which keeps its bytes, or else in the home.
  Result<std::byte*> make_room(DataType type, const Shape& shape, Storage* loan);

  // While preparing, shows the tensor's shape with these elements, or with none.
  void show_only(std::span<const std::byte> elements) { tensor = {tensor.type(), elements, tensor.shape()}; }
  bool has_own_home() const { return home == &own; }
  bool has_elements() const { return !tensor.bytes().empty() || tensor.shape().element_count() == 0; }

  TensorView tensor;
  Storage own;
  Storage* home = &own;
  // The lent storage that the tensor lies in, if any.
  Storage* lent = nullptr;
  const Node* last_reader = nullptr;
};

// How a ReadVariable gives its value. session/variable_stages.h explains them.
enum class ReadMethod : uint8_t { kCopy, kShow, kLend };

// How much of a stage is ready before a run.
enum class Prepared : uint8_t { kNothing, kAllButOutputShapes, kAll };

class StageRunner {
 public:
  virtual ~StageRunner() = default;

  // Fills the homes of its outputs, and has their slots show them.
  virtual Status run() = 0;
  // Plans for inputs that may have only their shapes.
  virtual Result<Prepared> prepare() { return Prepared::kNothing; }
  virtual void append_steps(std::vector<StepInfo>& /*steps*/) const {}
};

class GraphRunner {
 public:
  // `outputs` are the values to return, which need not be the graph's own. Without `reads`, which has one for
  // each variable, they are all copied.
  GraphRunner(Execution& execution, const Graph& graph, std::span<const ValueId> outputs,
              std::span<const Change> inputs, std::vector<ReadMethod> reads = {});

  // The inputs have the types that the graph declares. An output that is not wanted may be null.
  Status run(std::span<const TensorView> inputs, std::span<Storage* const> outputs);
  // The same in parts, for control flow. After run_stages, a result lies in its entry of `outputs`, in one of
  // the inputs' `loans` or elsewhere, and `deliver` puts it into that entry.
  Status run_stages(std::span<const TensorView> inputs, std::span<Storage* const> loans,
                    std::span<Storage* const> outputs);
  const TensorView& result(size_t index) const { return outputs_[index].slot->tensor; }
  // The loan that a result lies in, or null. Of results that are one value, only the first has it.
  Storage* loan_of_result(size_t index) const {
    return outputs_[index].is_repeat ? nullptr : outputs_[index].slot->lent;
  }
  Status deliver(size_t index, Storage* output) const;
  // Plans as far as the shapes of the inputs allow. Returns whether the results' shapes are then known.
  Result<bool> prepare(std::span<const TensorView> inputs, std::span<Storage* const> outputs);
  // The steps of the plans that were last used.
  void append_steps(std::vector<StepInfo>& steps) const;

  // For the stages, as they are built. The slot of kNoValue is null.
  Slot* slot(ValueId value);
  Change change(ValueId value) const { return value != kNoValue ? changes_[value] : Change::kNone; }
  ReadMethod read_method(int64_t variable) const {
    return reads_.empty() ? ReadMethod::kCopy : reads_[variable];
  }
  const Graph& graph() const { return graph_; }
  Execution& execution() const { return execution_; }
  // Working space for planning, with a place for each value.
  std::span<View> views() { return views_; }

 private:
  struct Output {
    Slot* slot;
    // Whether a stage writes it in place. Otherwise it is an input, a constant or a repeat, and is copied.
    bool in_place;
    bool is_repeat;
  };

  void share_homes(std::span<const Stage> stages, std::span<const ValueId> outputs);
  void connect(std::span<const TensorView> inputs, std::span<Storage* const> outputs);

  Execution& execution_;
  const Graph& graph_;
  std::vector<Change> changes_;
  std::vector<ReadMethod> reads_;
  std::vector<View> views_;
  std::vector<std::unique_ptr<Slot>> slots_;
  std::forward_list<Storage> shared_homes_;
  std::vector<Slot*> inputs_;
  std::vector<Output> outputs_;
  std::vector<std::unique_ptr<StageRunner>> stages_;
  std::vector<const Node*> first_nodes_;
};

}  // namespace linnet
