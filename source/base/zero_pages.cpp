#include "base/zero_pages.h"

#include <sys/mman.h>

#include "base/status.h"

namespace linnet {

Result<ZeroPages> ZeroPages::create(size_t bytes, MemoryBudget& budget) {
  ZeroPages pages;
  if (bytes == 0) return pages;
  LINNET_TRY(budget.take(bytes));
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    budget.give_back(bytes);
    return fail(ErrorCode::kOutOfMemory, "the system refused {} bytes of memory", bytes);
  }
#ifdef MADV_NOHUGEPAGE
  // With huge pages, the first byte that is written would take megabytes.
  madvise(memory, bytes, MADV_NOHUGEPAGE);
#endif
  pages.bytes_ = {static_cast<std::byte*>(memory), bytes};
  pages.budget_ = &budget;
  return pages;
}

ZeroPages::~ZeroPages() {
  if (bytes_.empty()) return;
  munmap(bytes_.data(), bytes_.size());
  budget_->give_back(bytes_.size());
}

}  // namespace linnet
