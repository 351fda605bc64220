#include "session/executor.h"

#include "session/control_flow.h"
#include "session/direct_stage.h"
#include "session/planned_stage.h"
#include "session/variable_stages.h"
#include "trim/kept.h"

namespace linnet {

GraphRunner& Execution::runner(int64_t graph, std::span<const Change> inputs) {
  if (runners[graph] == nullptr) {
    runners[graph] =
        std::make_unique<GraphRunner>(*this, module.graphs[graph], module.graphs[graph].outputs, inputs);
  }
  return *runners[graph];
}

Result<std::byte*> Slot::make_room(DataType type, const Shape& shape, Storage* loan) {
  Result<std::byte*> data = loan != nullptr ? loan->extend(type, shape) : home->resize(type, shape);
  tensor = (loan != nullptr ? loan : home)->tensor();
  lent = loan;
  return data;
}

GraphRunner::GraphRunner(Execution& execution, const Graph& graph, std::span<const ValueId> outputs,
                         std::span<const Change> inputs, std::vector<ReadMethod> reads)
    : execution_(execution),
      graph_(graph),
      changes_(changes_of_values(graph, inputs)),
      reads_(std::move(reads)),
      views_(graph.values.size()),
      slots_(graph.values.size()) {
  std::vector<bool> needs_home(graph.values.size());
  std::vector<Stage> stages = cut_into_stages(graph, outputs, changes_);
  share_homes(stages, outputs);
  for (Stage& stage : stages) {
    const Node& first = graph.nodes[stage.members.front().node];
    first_nodes_.push_back(&first);
    for (const ValueId input : stage.spent) slot(input)->last_reader = &first;
    for (const ValueId output : stage.outputs) needs_home[output] = true;
    const auto make_stage = stage.kind == Stage::Kind::kDirect
                                ? if_kept(trim::kControlFlow, make_direct_stage)
                                : make_planned_stage;
    const auto make_own_stage = first.attributes.has("variable")
                                    ? if_kept(trim::kVariables, make_variable_stage)
                                    : if_kept(trim::kControlFlow, make_control_stage);
    stages_.push_back(stage.kind == Stage::Kind::kControl ? make_own_stage(*this, first)
                                                          : make_stage(*this, std::move(stage)));
  }
  for (const ValueId input : graph.inputs) inputs_.push_back(slot(input));
  std::vector<bool> is_returned(graph.values.size());
  for (const ValueId output : outputs) {
    outputs_.push_back({slot(output), needs_home[output] && !is_returned[output], is_returned[output]});
    is_returned[output] = true;
  }
}

// Other stages may show or keep what they read, so only values between planned ones take turns with a home.
void GraphRunner::share_homes(std::span<const Stage> stages, std::span<const ValueId> outputs) {
  std::vector<bool> is_kept(graph_.values.size());
  for (const ValueId output : outputs) is_kept[output] = true;
  for (const Stage& stage : stages) {
    if (stage.kind == Stage::Kind::kPlanned) continue;
    for (const Stage::Input& input : stage.inputs) is_kept[input.value] = true;
    for (const ValueId output : stage.outputs) is_kept[output] = true;
  }
  std::vector<Storage*> vacant;
  for (const Stage& stage : stages) {
    for (const ValueId output : stage.outputs) {
      if (is_kept[output]) continue;
      if (vacant.empty()) vacant.push_back(&shared_homes_.emplace_front(execution_.memory));
      slot(output)->home = vacant.back();
      vacant.pop_back();
    }
    for (const ValueId input : stage.spent) {
      if (const Slot* spent = slot(input); !spent->has_own_home()) vacant.push_back(spent->home);
    }
  }
}

Slot* GraphRunner::slot(ValueId id) {
  if (id == kNoValue) return nullptr;
  if (slots_[id] == nullptr) {
    slots_[id] = std::make_unique<Slot>(execution_.memory);
    const Value& value = graph_.values[id];
    if (value.constant) slots_[id]->tensor = {value.type.data, value.constant->span(), *value.shape};
  }
  return slots_[id].get();
}

void GraphRunner::connect(std::span<const TensorView> inputs, std::span<Storage* const> outputs) {
  for (size_t i = 0; i < inputs_.size(); ++i) inputs_[i]->tensor = inputs[i];
  for (size_t i = 0; i < outputs_.size(); ++i) {
    Slot& slot = *outputs_[i].slot;
    if (outputs_[i].in_place) slot.home = outputs[i] != nullptr ? outputs[i] : &slot.own;
  }
}

Status GraphRunner::run(std::span<const TensorView> inputs, std::span<Storage* const> outputs) {
  LINNET_TRY(run_stages(inputs, {}, outputs));
  for (size_t i = 0; i < outputs_.size(); ++i) LINNET_TRY(deliver(i, outputs[i]));
  return {};
}

Status GraphRunner::run_stages(std::span<const TensorView> inputs, std::span<Storage* const> loans,
                               std::span<Storage* const> outputs) {
  connect(inputs, outputs);
  for (size_t i = 0; i < loans.size(); ++i) inputs_[i]->lent = loans[i];
  for (const std::unique_ptr<StageRunner>& stage : stages_) LINNET_TRY(stage->run());
  return {};
}

Status GraphRunner::deliver(size_t index, Storage* output) const {
  const Output& result = outputs_[index];
  if (output == nullptr || (result.in_place && result.slot->lent == nullptr)) return {};
  return output->assign(result.slot->tensor);
}

Result<bool> GraphRunner::prepare(std::span<const TensorView> inputs, std::span<Storage* const> outputs) {
  connect(inputs, outputs);
  for (Slot* input : inputs_) input->lent = nullptr;
  for (size_t i = 0; i < stages_.size(); ++i) {
    LINNET_ASSIGN(const Prepared prepared, stages_[i]->prepare());
    if (prepared == Prepared::kAll) continue;
    const size_t left = prepared == Prepared::kNothing ? i : i + 1;
    if (left < stages_.size() && execution_.unprepared.empty())
      execution_.unprepared = message("only a run can plan from {} on", describe(*first_nodes_[left]));
    return false;
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (outputs[i] != nullptr) LINNET_TRY(outputs[i]->resize(result(i).type(), result(i).shape()));
  }
  return true;
}

void GraphRunner::append_steps(std::vector<StepInfo>& steps) const {
  for (const std::unique_ptr<StageRunner>& stage : stages_) stage->append_steps(steps);
}

}  // namespace linnet
