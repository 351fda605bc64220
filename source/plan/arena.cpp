#include "plan/arena.h"

#include <map>
#include <set>

#include "base/arithmetic.h"

namespace linnet {
namespace {

// Far more than any machine has, and far less than would overflow.
constexpr size_t kMaxArenaBytes = size_t{1} << 56;

// Hands out ranges of a block that grows at its end when no gap fits.
class GapAllocator {
 public:
  size_t size() const { return size_; }

  size_t take(size_t bytes) {
    bytes = round_up(bytes, kAlignment);
    if (bytes == 0) return 0;
    if (const auto best = by_size_.lower_bound({bytes, 0}); best != by_size_.end()) {
      const auto [gap, offset] = *best;
      remove_gap(by_offset_.find(offset));
      if (gap > bytes) add_gap(offset + bytes, gap - bytes);
      return offset;
    }
    const size_t offset = absorb_gap_before(size_);
    size_ = offset + bytes;
    return offset;
  }

  void give_back(size_t offset, size_t bytes) {
    if (bytes == 0) return;
    size_t end = offset + round_up(bytes, kAlignment);
    if (const auto next = by_offset_.find(end); next != by_offset_.end()) {
      end += next->second;
      remove_gap(next);
    }
    offset = absorb_gap_before(offset);
    add_gap(offset, end - offset);
  }

 private:
  using Gaps = std::map<size_t, size_t>;

  void add_gap(size_t offset, size_t bytes) {
    by_offset_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }

  void remove_gap(Gaps::iterator gap) {
    by_size_.erase({gap->second, gap->first});
    by_offset_.erase(gap);
  }

  // Removes the gap that ends at `offset`, if there is one, and returns where the free space starts.
  size_t absorb_gap_before(size_t offset) {
    auto gap = by_offset_.lower_bound(offset);
    if (gap == by_offset_.begin()) return offset;
    --gap;
    const auto [start, bytes] = *gap;
    if (start + bytes != offset) return offset;
    remove_gap(gap);
    return start;
  }

  Gaps by_offset_;
  std::set<std::pair<size_t, size_t>> by_size_;
  size_t size_ = 0;
};

template <typename Visitor>
void for_each_temporary(const Step& step, std::span<const Buffer> buffers, const Visitor& visit) {
  for (const std::vector<BufferId>* ids : {&step.writes, &step.reads}) {
    for (const BufferId id : *ids) {
      if (id != kNoBuffer && buffers[id].kind == Buffer::Kind::kTemporary) visit(id);
    }
  }
}

}  // namespace

Result<ArenaLayout> lay_out_arena(std::span<const Buffer> buffers, std::span<const PlacedStep> steps) {
  std::vector<size_t> last_use(buffers.size());
  for (size_t position = 0; position < steps.size(); ++position) {
    for_each_temporary(*steps[position].step, buffers, [&](BufferId id) { last_use[id] = position; });
  }

  ArenaLayout layout{.buffer_offsets = std::vector<size_t>(buffers.size())};
  GapAllocator arena;
  bool too_large = false;
  const auto take = [&](size_t bytes) {
    too_large |= bytes > kMaxArenaBytes || arena.size() > kMaxArenaBytes;
    return too_large ? 0 : arena.take(bytes);
  };
  std::vector<bool> live(buffers.size());
  for (size_t position = 0; position < steps.size(); ++position) {
    const Step& step = *steps[position].step;
    for_each_temporary(step, buffers, [&](BufferId id) {
      if (!live[id]) layout.buffer_offsets[id] = take(buffers[id].bytes);
      live[id] = true;
    });
    layout.scratch_offsets.push_back(take(step.scratch_bytes));
    if (too_large) return fail(ErrorCode::kOutOfMemory, "needs more than 2^56 bytes of memory");
    arena.give_back(layout.scratch_offsets.back(), step.scratch_bytes);
    for_each_temporary(step, buffers, [&](BufferId id) {
      if (last_use[id] != position || !live[id]) return;
      arena.give_back(layout.buffer_offsets[id], buffers[id].bytes);
      live[id] = false;
    });
  }
  layout.bytes = arena.size();
  return layout;
}

}  // namespace linnet
