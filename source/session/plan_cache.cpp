#include "session/plan_cache.h"

#include <algorithm>
#include <cstring>

namespace linnet {
namespace {

// A small stage may keep more plans than a large one: a loop body may need one for each iteration.
constexpr size_t kFewestPlans = 16;
constexpr size_t kMostPlans = 256;
constexpr size_t kCachedNodes = 2048;
// For the constants of a session's earlier plans. It never costs a stage its two latest plans, between which
// runs may well alternate, nor plans whose constants are small.
constexpr size_t kAllowance = size_t{8} << 20;
constexpr size_t kAlwaysKept = 2;
constexpr size_t kSmallConstants = size_t{16} << 10;

size_t first_capacity(const Stage& stage) {
  const auto has_cache = [](const Stage::Member& member) { return member.op->name == "CachedAttention"; };
  // A decoder's plans take megabytes, and most lengths of a prompt never come again.
  if (std::ranges::any_of(stage.members, has_cache)) return 1;
  // Its stages are small only because they are many.
  if (stage.of_decoder) return kFewestPlans;
  return std::clamp(kCachedNodes / stage.members.size(), kFewestPlans, kMostPlans);
}

}  // namespace

PlanCache::PlanCache(GraphRunner& runner, const Stage& stage, std::span<Slot* const> inputs)
    : runner_(runner),
      execution_(runner.execution()),
      stage_(stage),
      inputs_(inputs),
      capacity_(first_capacity(stage)) {
  execution_.memory.add_holder(*this);
}

bool PlanCache::fits_inputs(const Entry& entry) const {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const TensorView& tensor = inputs_[i]->tensor;
    const SharedBytes& elements = entry.elements[i];
    if (tensor.shape() != entry.shapes[i]) return false;
    if (elements.size() > 0 && std::memcmp(elements.data(), tensor.bytes().data(), elements.size()) != 0)
      return false;
  }
  return true;
}

Status PlanCache::select() {
  if (entries_.empty() || !fits_inputs(*entries_.front())) LINNET_TRY(find_or_add());
  entries_.front()->last_run = execution_.memory.run();
  return {};
}

Status PlanCache::find_or_add() {
  // A loop that has a plan for each iteration needs the oldest next.
  const auto found = std::find_if(entries_.rbegin(), entries_.rend(),
                                  [&](const auto& entry) { return fits_inputs(*entry); });
  if (found != entries_.rend()) {
    std::rotate(found, found + 1, entries_.rend());
    return {};
  }
  Status status = add();
  if (status || status.error().code() != ErrorCode::kOutOfMemory) return status;
  while (!entries_.empty()) drop(entries_.size() - 1);
  execution_.memory.make_room();
  return add();
}

Status PlanCache::add() {
  // The oldest goes first, so that the new one gets its memory while that is in cache.
  if (entries_.size() == capacity_) drop_oldest();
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
  LINNET_ASSIGN(entry->plan,
                Plan::create(runner_.graph(), stage_, tensors, runner_.views(), execution_.environment));
  entries_.insert(entries_.begin(), std::move(entry));
  keep_within_allowance();
  return {};
}

// A cache that starts small grows instead, if the plan that it dropped last is soon wanted again.
void PlanCache::drop_oldest() {
  if (capacity_ < kFewestPlans) {
    const auto shape_in = [](const Slot* slot) { return slot->tensor.shape(); };
    const uint64_t run = execution_.memory.run();
    if (run - last_drop_run_ < SessionMemory::kRunsPerReview &&
        std::ranges::equal(last_dropped_, inputs_, {}, {}, shape_in)) {
      ++capacity_;
      return;
    }
    last_dropped_ = entries_.back()->shapes;
    last_drop_run_ = run;
  }
  drop(capacity_ - 1);
}

void PlanCache::keep_within_allowance() {
  const auto earlier = std::span(entries_).subspan(1);
  if (const auto uncounted =
          std::ranges::find_if(earlier, [](const auto& entry) { return !entry->own_bytes; });
      uncounted != earlier.end()) {
    Entry& entry = **uncounted;
    entry.own_bytes = entry.plan->constant_bytes_not_in(*latest());
    execution_.earlier_plans_bytes += *entry.own_bytes;
  }
  for (size_t count = entries_.size(); count > kAlwaysKept && execution_.earlier_plans_bytes > kAllowance;
       --count) {
    if (entries_[count - 1]->own_bytes > kSmallConstants) drop(count - 1);
  }
}

void PlanCache::drop(size_t position) {
  execution_.earlier_plans_bytes -= entries_[position]->own_bytes.value_or(0);
  entries_.erase(entries_.begin() + static_cast<ptrdiff_t>(position));
}

// A backend's tables and workspaces are not counted, but they grow with the tensors.
void PlanCache::review(uint64_t first_run) {
  size_t recent = 0;
  size_t needed = 0;
  for (; recent < entries_.size() && (recent == 0 || entries_[recent]->last_run >= first_run); ++recent)
    needed = std::max(needed, entries_[recent]->plan->largest_tensor_bytes());
  for (size_t count = entries_.size(); count > recent; --count) {
    const Entry& entry = *entries_[count - 1];
    // The plan that was made last has not been counted.
    const size_t own = entry.own_bytes ? *entry.own_bytes : entry.plan->constant_bytes_not_in(*latest());
    if (is_excessive(std::max(entry.plan->largest_tensor_bytes(), own), needed)) drop(count - 1);
  }
}

void PlanCache::make_room() {
  const bool in_use = !entries_.empty() && entries_.front()->last_run == execution_.memory.run();
  while (entries_.size() > (in_use ? 1 : 0)) drop(entries_.size() - 1);
}

}  // namespace linnet
