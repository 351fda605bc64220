#include "session/planned_stage.h"

#include <algorithm>
#include <cstring>

namespace linnet {
namespace {

// A small stage may keep more plans than a large one: a loop body may need one for each iteration.
constexpr size_t kFewestPlans = 16;
constexpr size_t kMostPlans = 256;
constexpr size_t kCachedNodes = 2048;

class PlannedStage final : public StageRunner {
 public:
  PlannedStage(GraphRunner& runner, Stage stage)
      : runner_(runner),
        stage_(std::move(stage)),
        capacity_(std::clamp(kCachedNodes / stage_.members.size(), kFewestPlans, kMostPlans)) {
    for (const Stage::Input& input : stage_.inputs) inputs_.push_back(runner.slot(input.value));
    for (const ValueId output : stage_.outputs) outputs_.push_back(runner.slot(output));
  }

  Status run() override {
    LINNET_TRY(get_ready());
    Plan& plan = *cache_.front()->plan;
    for (size_t i = 0; i < inputs_.size(); ++i) plan.bind_input(i, inputs_[i]->tensor.bytes().data());
    return plan.run(runner_.execution().arena.data());
  }

  Result<bool> prepare() override {
    if (std::ranges::any_of(stage_.inputs, &Stage::Input::needed_to_plan)) return false;
    LINNET_TRY(get_ready());
    return true;
  }

  void append_steps(std::vector<StepInfo>& steps) const override {
    if (!cache_.empty()) cache_.front()->plan->append_steps(steps);
  }

 private:
  struct Entry {
    std::vector<Shape> shapes;
    // The elements of the inputs that are needed to plan; empty for the others.
    std::vector<SharedBytes> elements;
    std::unique_ptr<Plan> plan;
  };

  bool fits_inputs(const Entry& entry) const {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const TensorView& tensor = inputs_[i]->tensor;
      const SharedBytes& elements = entry.elements[i];
      if (tensor.shape() != entry.shapes[i]) return false;
      if (elements.size() > 0 && std::memcmp(elements.data(), tensor.bytes().data(), elements.size()) != 0)
        return false;
    }
    return true;
  }

  Status add_plan() {
    // The oldest goes first, so that the new one gets its memory while that is in cache.
    if (cache_.size() == capacity_) cache_.pop_back();
    auto entry = std::make_unique<Entry>();
    std::vector<TensorView> tensors;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const TensorView& tensor = tensors.emplace_back(inputs_[i]->tensor);
      entry->shapes.push_back(tensor.shape());
      SharedBytes& elements = entry->elements.emplace_back();
      if (stage_.inputs[i].needed_to_plan) {
        LINNET_ASSIGN(elements, SharedBytes::copy_of(tensor.bytes()));
      }
    }
    LINNET_ASSIGN(entry->plan, Plan::create(runner_.graph(), stage_, tensors, runner_.views(),
                                            runner_.execution().environment));
    cache_.insert(cache_.begin(), std::move(entry));
    return {};
  }

  // Brings the plan for the present inputs to the front of the cache, and finds memory for it.
  Status get_ready() {
    if (cache_.empty() || !fits_inputs(*cache_.front())) {
      // A loop that has a plan for each iteration needs the oldest next.
      const auto found = std::find_if(cache_.rbegin(), cache_.rend(),
                                      [&](const auto& entry) { return fits_inputs(*entry); });
      if (found == cache_.rend()) {
        LINNET_TRY(add_plan());
      } else {
        std::rotate(found, found + 1, cache_.rend());
      }
    }
    Plan& plan = *cache_.front()->plan;
    LINNET_TRY(runner_.execution().reserve_arena(plan.arena_bytes()));
    for (size_t i = 0; i < outputs_.size(); ++i) {
      Slot& slot = *outputs_[i];
      LINNET_ASSIGN(std::byte * data, slot.home->resize(plan.output(i).type.data, plan.output(i).shape));
      plan.bind_output(i, data);
      slot.tensor = slot.home->tensor();
    }
    return {};
  }

  GraphRunner& runner_;
  Stage stage_;
  size_t capacity_;
  std::vector<Slot*> inputs_;
  std::vector<Slot*> outputs_;
  // The most recently used is first.
  std::vector<std::unique_ptr<Entry>> cache_;
};

}  // namespace

std::unique_ptr<StageRunner> make_planned_stage(GraphRunner& runner, Stage stage) {
  return std::make_unique<PlannedStage>(runner, std::move(stage));
}

}  // namespace linnet
