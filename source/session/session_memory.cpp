#include "session/session_memory.h"

#include "base/status.h"
#include "base/system.h"

namespace linnet {
namespace {

// Freeing alone is not enough: the C library keeps the pages of many a large block for its next caller.
void return_whole_pages(std::span<std::byte> bytes) {
  const size_t page = os::page_size();
  void* start = bytes.data();
  size_t size = bytes.size();
  if (std::align(page, page, start, size) != nullptr)
    os::discard_pages({static_cast<std::byte*>(start), size / page * page});
}

}  // namespace

Allocation SessionMemory::Block::release() {
  owner_.budget_.give_back(std::exchange(capacity_, 0));
  used_ = 0;
  return std::move(memory_);
}

size_t SessionMemory::Block::live_bytes() const {
  return lifetime_ == Lifetime::kUntilForgotten || last_run_ == owner_.run_ ? used_ : 0;
}

Status SessionMemory::Block::replace(size_t bytes, size_t kept) {
  // What a review has left is what recent runs need. A block that grows, as a decoder's cache does with each
  // token, gets room to grow further.
  constexpr size_t kBytesPerSpareByte = 4;
  const size_t roomy = std::max(bytes, capacity_ + (bytes > capacity_ ? capacity_ / kBytesPerSpareByte : 0));
  if (kept == 0) release();
  const auto allocate = [&](size_t size) -> Status {
    LINNET_TRY(owner_.budget_.take(size));
    Result<Allocation> fresh = Allocation::create(size);
    if (!fresh) {
      owner_.budget_.give_back(size);
      return std::move(fresh).error();
    }
    copy_bytes(memory_.span().first(kept), fresh->data());
    release();
    memory_ = *std::move(fresh);
    capacity_ = size;
    return {};
  };
  if (allocate(roomy)) return {};
  owner_.make_room();
  return allocate(bytes);
}

void SessionMemory::Block::shrink(size_t bytes) {
  if (bytes >= capacity_) return;
  return_whole_pages(memory_.span().subspan(bytes));
  owner_.budget_.give_back(std::exchange(capacity_, bytes) - bytes);
  if (bytes == 0) release();
}

void SessionMemory::review() {
  for (MemoryHolder* holder : holders_) holder->review(run_ - kRunsPerReview);
  for (Block& block : blocks_) {
    const size_t needed = std::max(std::exchange(block.peak_, 0), block.live_bytes());
    if (is_excessive(block.capacity_, needed)) block.shrink(needed);
  }
}

void SessionMemory::make_room() {
  for (MemoryHolder* holder : holders_) holder->make_room();
  for (Block& block : blocks_) block.shrink(block.live_bytes());
}

}  // namespace linnet
