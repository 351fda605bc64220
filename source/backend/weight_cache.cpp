#include "backend/weight_cache.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "backend/disk_cache.h"
#include "base/data_types.h"
#include "base/file.h"
#include "base/slabs.h"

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

struct Packed {
  SharedBytes bytes;
  // Sources that are known by address, which must not be reused while this can be found under it.
  std::vector<SharedBytes> sources;
};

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
    return slabs_.take(bytes, kShareSlabs ? bytes + unpacked_ + unpacked_ / kBytesPerByteOfPadding : bytes);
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
      return !view.present() || (list.buffer(view).kind == Buffer::Kind::kWeights &&
                                 byte_size(view.type.data, view.element_count()) == list.buffer(view).bytes);
    });
  }

  // Copies of weights do not count against a session's limit, but a broadcast can make one of any size.
  Status check_fits_limit() const {
    constexpr size_t kLargestGrowth = 64;
    size_t stored = 0;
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

  Result<SharedBytes> read_or_make(const std::string& folder, LastingMemory& lasting) const {
    if (folder.empty() || bytes < kSmallestOnDisk) return make(lasting);
    const Digest key = key_on_disk();
    if (const auto cached = read_cached(folder, key); cached && cached->size() == bytes) return *cached;
    LINNET_ASSIGN(SharedBytes made, make(lasting));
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

struct WeightCache::Entries {
  std::mutex mutex;
  std::map<std::string, std::weak_ptr<const Packed>> by_key;
  std::vector<std::shared_ptr<const Packed>> lasting;
  LastingMemory memory;
  // Expired entries are swept out each time that their number may have doubled.
  size_t next_sweep = 0;
};

WeightCache::WeightCache() : entries_(std::make_shared<Entries>()) {}

WeightCache WeightCache::with_folder(std::string folder) const {
  WeightCache handle = *this;
  handle.folder_ = std::move(folder);
  return handle;
}

Result<SharedBytes> WeightCache::get(const CommandList& list, std::span<const View> sources,
                                     std::string_view variant, size_t bytes,
                                     FunctionRef<void(std::byte*)> pack) {
  const Request request{list, sources, variant, bytes, pack};
  LINNET_TRY(request.check_fits_limit());
  const std::string key = request.key_in_memory();
  const std::lock_guard lock(entries_->mutex);
  if (entries_->by_key.size() >= entries_->next_sweep) {
    std::erase_if(entries_->by_key, [](const auto& entry) { return entry.second.expired(); });
    entries_->next_sweep = 2 * entries_->by_key.size() + 1;
  }
  std::weak_ptr<const Packed>& entry = entries_->by_key[key];
  if (const std::shared_ptr<const Packed> found = entry.lock())
    return SharedBytes(found->bytes.span(), found);

  const auto packed = std::make_shared<Packed>();
  LINNET_ASSIGN(packed->bytes, request.read_or_make(folder_, entries_->memory));
  for (const View& view : sources) {
    if (!view.present()) continue;
    const Buffer& buffer = list.buffer(view);
    if (buffer.kind == Buffer::Kind::kWeights) {
      release_mapped_pages(buffer.data.span());
    } else if (!is_known_by_contents(buffer)) {
      packed->sources.push_back(buffer.data);
    }
  }
  if (request.is_of_whole_weights()) entries_->lasting.push_back(packed);
  entry = packed;
  return SharedBytes(packed->bytes.span(), packed);
}

}  // namespace linnet
