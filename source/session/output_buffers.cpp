#include "session/output_buffers.h"

#include <algorithm>
#include <functional>

#include "base/status.h"

namespace linnet {
namespace {

bool overlap(std::span<const std::byte> a, std::span<const std::byte> b) {
  const std::less<> before;
  return before(a.data(), b.data() + b.size()) && before(b.data(), a.data() + a.size());
}

}  // namespace

OutputBuffers::OutputBuffers(size_t count, MemoryBudget& budget) : bound_(count) {
  for (Set& set : sets_) {
    for (size_t i = 0; i < count; ++i) set.storages.emplace_back(budget);
    for (Storage& storage : set.storages) set.pointers.push_back(&storage);
    set.tensors.resize(count);
  }
}

std::span<Storage* const> OutputBuffers::begin_run(std::span<const TensorView> inputs) {
  for (size_t i = 0; i < bound_.size(); ++i) {
    const auto is_bound_buffer = [&](const TensorView& input) { return overlap(input.bytes(), bound_[i]); };
    const bool in_place = !bound_[i].empty() && std::ranges::none_of(inputs, is_bound_buffer);
    sets_[next_].storages[i].borrow(in_place ? bound_[i] : std::span<std::byte>());
  }
  return sets_[next_].pointers;
}

Status OutputBuffers::reserve_other_set() {
  for (size_t i = 0; i < bound_.size(); ++i) {
    LINNET_TRY(sets_[1 - next_].storages[i].reserve_like(sets_[next_].storages[i]));
  }
  return {};
}

Status OutputBuffers::reserve_ahead() { return has_results_ ? Status() : reserve_other_set(); }

Result<std::span<const TensorView>> OutputBuffers::end_run() {
  Set& set = sets_[next_];
  for (size_t i = 0; i < bound_.size(); ++i) {
    Storage& storage = set.storages[i];
    if (!bound_[i].empty() && storage.tensor().bytes().data() != bound_[i].data()) {
      storage.borrow(bound_[i]);
      LINNET_TRY(storage.assign(TensorView(storage.tensor())));
    }
    set.tensors[i] = storage.tensor();
  }
  LINNET_TRY(reserve_other_set());
  next_ = 1 - next_;
  has_results_ = true;
  return std::span<const TensorView>(set.tensors);
}

}  // namespace linnet
