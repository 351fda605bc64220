#include "backend/weight_cache.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "backend/disk_cache.h"
#include "base/data_types.h"
#include "base/file.h"
#include "base/fork.h"
#include "base/slabs.h"
#include "base/source_files.h"
#include "trim/kept.h"

namespace linnet {
namespace {

// A constant that a plan has made is recognised by its contents up to this size, and by address above it.
constexpr size_t kLargestKnownByContents = size_t{16} << 10;
// Anything smaller is packed faster than a file is opened.
constexpr size_t kSmallestOnDisk = size_t{128} << 10;
// AddressSanitizer sees an access past the end of a block only if the block is an allocation of its own.
#ifdef LINNET_SANITIZE_ADDRESSES
constexpr bool kShareSlabs = false;
#else
constexpr bool kShareSlabs = true;
#endif

// For what lasts as long as the model. It expects the rest of the first list's weights to be packed as well.
class LastingMemory {
 public:
  Result<Slabs::Block> take(const CommandList& list, std::span<const View> sources, size_t bytes) {
    if (!std::exchange(counted_, true)) {
      for (const Buffer& buffer : list.buffers())
        unpacked_ += buffer.kind == Buffer::Kind::kWeights ? buffer.bytes : 0;
    }
    for (const View& view : sources)
      unpacked_ -= view.present() ? std::min(list.buffer(view).bytes, unpacked_) : 0;
    // Panels are padded. Without room for that, the last would not fit, and would strand part of a huge page.
    constexpr size_t kBytesPerByteOfPadding = 32;
    const uint64_t expected = uint64_t{bytes} + unpacked_ + unpacked_ / kBytesPerByteOfPadding;
    return slabs_.take(bytes, kShareSlabs ? saturated_size(expected) : bytes);
  }

 private:
  Slabs slabs_;
  bool counted_ = false;
  size_t unpacked_ = 0;
};

bool is_known_by_contents(const Buffer& buffer) {
  return buffer.kind == Buffer::Kind::kConstant && buffer.bytes <= kLargestKnownByContents;
}

template <typename T>
void append(std::string& key, const T& item) {
  key.append(reinterpret_cast<const char*>(&item), sizeof(T));
}

struct Request {
  // Everything that the result depends on. `identify` appends what stands for a source.
  std::string describe(FunctionRef<void(const Buffer&, std::string&)> identify) const {
    constexpr size_t kUsualBytes = 512;
    std::string key;
    key.reserve(kUsualBytes);
    append(key, std::array{sources.size(), bytes});
    for (const View& view : sources) {
      append(key, view.present() ? view.rank() : -1);
      if (!view.present()) continue;
      identify(list.buffer(view), key);
      append(key,
             std::array<int64_t, 3>{view.offset, static_cast<int64_t>(view.type.data), view.type.zero_point});
      append(key, view.type.scale);
      for (int axis = 0; axis < view.rank(); ++axis)
        append(key, std::array{view.shape[axis], view.strides[axis]});
    }
    key += variant;
    return key;
  }

  std::string key_in_memory() const {
    return describe([](const Buffer& buffer, std::string& key) {
      key += is_known_by_contents(buffer) ? '=' : '@';
      if (!is_known_by_contents(buffer)) return append(key, buffer.data.data());
      append(key, buffer.bytes);
      key.append(reinterpret_cast<const char*>(buffer.data.data()), buffer.bytes);
    });
  }

  Digest key_on_disk() const {
    const std::string key = describe(
        [](const Buffer& buffer, std::string& text) { append(text, digest_of(buffer.data.span())); });
    return digest_of(std::as_bytes(std::span(key)));
  }

  // Whether no shape can have had a say in which elements the sources are.
  bool is_of_whole_weights() const {
    return std::ranges::all_of(sources, [&](const View& view) {
      if (!view.present()) return true;
      // After the first, one number may be repeated to fit it, as a zero point that all blocks share is.
      const auto [first, last] = view.extent();
      const int64_t count = &view != sources.data() && last == first + 1 ? 1 : view.element_count();
      return list.buffer(view).kind == Buffer::Kind::kWeights &&
             byte_size(view.type.data, count) == list.buffer(view).bytes;
    });
  }

  // Copies of weights do not count against a session's limit, but a broadcast can make one of any size.
  Status check_fits_limit() const {
    constexpr size_t kLargestGrowth = 64;
    uint64_t stored = 0;
    for (const View& view : sources) stored += view.present() ? list.buffer(view).bytes : 0;
    if (bytes / kLargestGrowth <= stored || list.budget() == nullptr) return {};
    LINNET_TRY(list.budget()->take(bytes));
    list.budget()->give_back(bytes);
    return {};
  }

  Result<SharedBytes> make(LastingMemory& lasting) const {
    LINNET_ASSIGN(const Slabs::Block block,
                  is_of_whole_weights() ? lasting.take(list, sources, bytes) : Slabs().take(bytes, bytes));
    pack(block.bytes.data());
    return SharedBytes(block.bytes, block.owner);
  }

  Result<SharedBytes> read_or_make(const std::string& folder, const SourceFiles& files,
                                   LastingMemory& lasting) const {
    if (bytes < kSmallestOnDisk) return make(lasting);
    const Digest key = key_on_disk();
    if (const auto cached = read_cached(folder, key); cached && cached->size() == bytes) return *cached;
    LINNET_ASSIGN(SharedBytes made, make(lasting));
    LINNET_TRY(files.check_unchanged());
    write_cached(folder, key, made.span());
    return made;
  }

  const CommandList& list;
  std::span<const View> sources;
  std::string_view variant;
  size_t bytes;
  FunctionRef<void(std::byte*)> pack;
};

}  // namespace

struct WeightCache::Packed {
  SharedBytes bytes;
  // Sources that are known by address, which must not be reused while this can be found under it.
  std::vector<SharedBytes> sources;
  bool lasting = false;
};

// Threads take turns, so that nothing is packed twice. A turn may be long and `fork` does not wait for it,
// so every change that a child must see whole is also made under the ForkSafeLock.
struct WeightCache::Entries {
  std::mutex& turns() {
    const ForkSafeLock lock;
    if (std::exchange(depth, fork_depth()) != fork_depth()) {
      // A thread of the parent may have held the old one, which can then not even be destroyed.
      [[maybe_unused]] const std::mutex* const abandoned = mutex.release();
      mutex = std::make_unique<std::mutex>();
    }
    return *mutex;
  }

  std::shared_ptr<const Packed> find(const std::string& key) const {
    const auto found = by_key.find(key);
    return found != by_key.end() ? found->second.lock() : nullptr;
  }

  void add(std::string key, const std::shared_ptr<const Packed>& packed) {
    const ForkSafeLock lock;
    if (by_key.size() >= next_sweep) {
      std::erase_if(by_key, [](const auto& entry) { return entry.second.expired(); });
      next_sweep = 2 * by_key.size() + 1;
    }
    by_key[std::move(key)] = packed;
    if (packed->lasting) lasting.push_back(packed);
  }

  std::unique_ptr<std::mutex> mutex = std::make_unique<std::mutex>();
  uint32_t depth = fork_depth();
  std::map<std::string, std::weak_ptr<const Packed>> by_key;
  std::vector<std::shared_ptr<const Packed>> lasting;
  LastingMemory memory;
  // Expired entries are swept out each time that their number may have doubled.
  size_t next_sweep = 0;
};

WeightCache::WeightCache() : entries_(std::make_shared<Entries>()) {}

WeightCache WeightCache::with_folder(std::string folder, const SourceFiles& files) const {
  WeightCache handle = *this;
  handle.folder_ = std::move(folder);
  handle.files_ = &files;
  return handle;
}

Result<SharedBytes> WeightCache::get(const CommandList& list, std::span<const View> sources,
                                     std::string_view variant, uint64_t bytes,
                                     FunctionRef<void(std::byte*)> pack) {
  if (bytes > kMaxBytes) return at("packed weights", too_large_to_address());
  const Request request{list, sources, variant, static_cast<size_t>(bytes), pack};
  LINNET_TRY(request.check_fits_limit());
  std::string key = request.key_in_memory();
  const auto hand_out = [&](const std::shared_ptr<const Packed>& packed) {
    if (!packed->lasting) handed_out_.push_back(packed);
    return SharedBytes(packed->bytes.span(), packed);
  };
  const std::lock_guard turn(entries_->turns());
  if (const std::shared_ptr<const Packed> found = entries_->find(key)) return hand_out(found);

  const auto packed = std::make_shared<Packed>();
  packed->lasting = request.is_of_whole_weights();
  const auto is_varying = [&](const View& view) { return view.present() && varies(view.buffer); };
  const bool may_be_kept = keeps(trim::kCacheDir) && has_folder() &&
                           (packed->lasting || std::ranges::none_of(sources, is_varying));
  LINNET_ASSIGN(packed->bytes, may_be_kept ? request.read_or_make(folder_, *files_, entries_->memory)
                                           : request.make(entries_->memory));
  for (const View& view : sources) {
    if (!view.present()) continue;
    const Buffer& buffer = list.buffer(view);
    if (buffer.kind == Buffer::Kind::kWeights) {
      release_mapped_pages(buffer.data.span());
    } else if (!is_known_by_contents(buffer)) {
      packed->sources.push_back(buffer.data);
    }
  }
  entries_->add(std::move(key), packed);
  return hand_out(packed);
}

void WeightCache::begin_plan() {
  varying_.clear();
  handed_out_.clear();
}

std::vector<std::span<const std::byte>> WeightCache::held_for_plan() const {
  std::vector<std::span<const std::byte>> held;
  for (const std::weak_ptr<const Packed>& entry : handed_out_) {
    const std::shared_ptr<const Packed> packed = entry.lock();
    if (!packed) continue;
    held.push_back(packed->bytes.span());
    for (const SharedBytes& source : packed->sources) held.push_back(source.span());
  }
  return held;
}

void WeightCache::mark_varying(BufferId buffer) {
  if (!keeps(trim::kCacheDir)) return;
  varying_.resize(std::max(varying_.size(), static_cast<size_t>(buffer) + 1));
  varying_[buffer] = 1;
}

bool WeightCache::varies(BufferId buffer) const {
  return buffer < std::ssize(varying_) && varying_[buffer] != 0;
}

}  // namespace linnet
