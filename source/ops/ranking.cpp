#include "ops/ranking.h"

namespace linnet::ops {
namespace {

// Without branches, which could not be predicted.
int is_below(const Ranked& a, const Ranked& b) {
  return static_cast<int>(a.key < b.key) |
         (static_cast<int>(a.key == b.key) & static_cast<int>(a.tie < b.tie));
}

void sink(std::span<Ranked> heap, size_t hole, Ranked entry) {
  for (size_t child = 2 * hole + 1; child < heap.size(); child = 2 * hole + 1) {
    if (child + 1 < heap.size()) child += is_below(heap[child], heap[child + 1]);
    if (is_below(entry, heap[child]) == 0) break;
    heap[hole] = heap[child];
    hole = child;
  }
  heap[hole] = entry;
}

}  // namespace

void make_heap(std::span<Ranked> entries) {
  for (size_t place = entries.size() / 2; place-- > 0;) sink(entries, place, entries[place]);
}

void replace_top(std::span<Ranked> heap, Ranked entry) { sink(heap, 0, entry); }

Ranked pop(std::span<Ranked>& heap) {
  const Ranked top = heap.front();
  const Ranked last = heap.back();
  heap = heap.first(heap.size() - 1);
  if (!heap.empty()) replace_top(heap, last);
  return top;
}

}  // namespace linnet::ops
