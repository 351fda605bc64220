#include "session/planned_stage.h"

#include "session/plan_cache.h"
#include "trim/kept.h"

namespace linnet {
namespace {

std::vector<Slot*> input_slots(GraphRunner& runner, const Stage& stage) {
  std::vector<Slot*> slots;
  slots.reserve(stage.inputs.size());
  for (const Stage::Input& input : stage.inputs) slots.push_back(runner.slot(input.value));
  return slots;
}

class PlannedStage final : public StageRunner {
 public:
  PlannedStage(GraphRunner& runner, Stage stage)
      : arena_(runner.execution().arena),
        variables_(runner.execution().variables),
        stage_(std::move(stage)),
        first_node_(runner.graph().nodes[stage_.members.front().node]),
        inputs_(input_slots(runner, stage_)),
        plans_(runner, stage_, inputs_) {
    for (const ValueId output : stage_.outputs) outputs_.push_back(runner.slot(output));
  }

  Status run() override {
    LINNET_TRY(get_ready());
    return plans_.latest()->run(arena_.data());
  }

  Result<Prepared> prepare() override {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (stage_.inputs[i].needed_to_plan && !inputs_[i]->has_elements()) return Prepared::kNothing;
    }
    LINNET_TRY(get_ready());
    for (size_t i = 0; i < outputs_.size(); ++i) outputs_[i]->show_only(plans_.latest()->known_output(i));
    return Prepared::kAll;
  }

  void append_steps(std::vector<StepInfo>& steps) const override {
    if (const Plan* plan = plans_.latest(); keeps(trim::kSteps) && plan) plan->append_steps(steps);
  }

 private:
  // Finds the plan for the present inputs, and memory for it.
  Status get_ready() {
    LINNET_TRY(plans_.select());
    Plan& plan = *plans_.latest();
    LINNET_TRY(arena_.use(plan.arena_bytes()));
    if (keeps(trim::kVariables)) LINNET_TRY(bind_variables(plan));
    for (size_t i = 0; i < inputs_.size(); ++i) plan.bind_input(i, inputs_[i]->tensor.bytes().data());
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const Plan::Update* update = plan.update_of(i);
      LINNET_TRY(update != nullptr ? place_update(plan, *update) : place_output(plan, i, nullptr));
    }
    return {};
  }

  Status bind_variables(Plan& plan) {
    for (const VariableUse& use : plan.variables()) {
      LINNET_ASSIGN(std::byte * data, variables_[use.variable].reserve(use.view.type.data, use.view.shape));
      plan.bind_variable(use, data);
    }
    return {};
  }

  Status place_output(Plan& plan, size_t index, Storage* loan) {
    const View& output = plan.output(index);
    LINNET_ASSIGN(std::byte * data, outputs_[index]->make_room(output.type.data, output.shape, loan));
    plan.bind_output(index, data);
    return {};
  }

  // The output lies where its input does if that is lent to this stage, or if neither of them will change.
  Status place_update(Plan& plan, const Plan::Update& update) {
    const Slot& input = *inputs_[update.input];
    Slot& output = *outputs_[update.output];
    if (update.is_plain_copy && input.lent == nullptr && input.has_own_home() && output.has_own_home()) {
      const View& view = plan.output(update.output);
      output.tensor = {view.type.data, input.tensor.bytes(), view.shape};
      output.lent = nullptr;
      plan.bind_output(update.output, const_cast<std::byte*>(input.tensor.bytes().data()));
      return {};
    }
    Storage* loan = input.lent_to(first_node_);
    LINNET_TRY(place_output(plan, update.output, loan));
    // Making room may have moved the loan.
    if (loan != nullptr) plan.bind_input(update.input, loan->tensor().bytes().data());
    return {};
  }

  SessionMemory::Block& arena_;
  std::vector<VariableState>& variables_;
  Stage stage_;
  const Node& first_node_;
  std::vector<Slot*> inputs_;
  std::vector<Slot*> outputs_;
  PlanCache plans_;
};

}  // namespace

std::unique_ptr<StageRunner> make_planned_stage(GraphRunner& runner, Stage stage) {
  return std::make_unique<PlannedStage>(runner, std::move(stage));
}

}  // namespace linnet
