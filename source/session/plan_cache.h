// The plans of one stage, found by the shapes of its inputs and by the elements of those that decide a shape.
//
// The cache is bounded in two ways, and drops first what has gone unused longest. It holds only so many
// plans. And the constants that are a plan's alone, such as a mask that was folded for one length, have one
// allowance for the whole session.
#pragma once

#include "session/executor.h"

namespace linnet {

class PlanCache final : private MemoryHolder {
 public:
  // `inputs` has the slot of each of the stage's inputs.
  PlanCache(GraphRunner& runner, const Stage& stage, std::span<Slot* const> inputs);
  PlanCache(const PlanCache&) = delete;
  PlanCache& operator=(const PlanCache&) = delete;

  // Makes latest() the plan for what the slots now show.
  Status select();
  // Null if there is none.
  Plan* latest() const { return entries_.empty() ? nullptr : entries_.front()->plan.get(); }

 private:
  struct Entry {
    std::vector<Shape> shapes;
    // The elements of the inputs that are needed to plan; empty for the others.
    std::vector<SharedBytes> elements;
    std::unique_ptr<Plan> plan;
    uint64_t last_run = 0;
    // The bytes of the constants that it does not share with the plan that was made after it.
    std::optional<size_t> own_bytes;
  };

  bool fits_inputs(const Entry& entry) const;
  Status find_or_add();
  Status add();
  void drop_oldest();
  void keep_within_allowance();
  void drop(size_t position);

  void review(uint64_t first_run) override;
  void make_room() override;

  GraphRunner& runner_;
  Execution& execution_;
  const Stage& stage_;
  std::span<Slot* const> inputs_;
  size_t capacity_;
  // The shapes of the plan that last had to make way, and when.
  std::vector<Shape> last_dropped_;
  uint64_t last_drop_run_ = 0;
  // The most recently used is first.
  std::vector<std::unique_ptr<Entry>> entries_;
};

}  // namespace linnet
