#include "backend/weight_cache.h"

#include "base/data_types.h"
#include "base/file.h"

namespace linnet {
namespace {

// A constant that a plan has made is recognised by its contents up to this size, and by address above it.
constexpr size_t kLongestInlineKey = size_t{16} << 10;

void append(std::string& key, std::span<const std::byte> bytes) {
  key.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

void append(std::string& key, std::initializer_list<int64_t> numbers) {
  append(key, std::as_bytes(std::span(numbers.begin(), numbers.size())));
}

bool is_known_by_contents(const Buffer& buffer) {
  return buffer.kind == Buffer::Kind::kConstant && buffer.bytes <= kLongestInlineKey;
}

std::string make_key(const CommandList& list, std::span<const View> sources, std::string_view variant,
                     size_t bytes) {
  std::string key;
  append(key, {std::ssize(sources), static_cast<int64_t>(bytes)});
  for (const View& view : sources) {
    append(key, {view.present() ? view.rank() : -1});
    if (!view.present()) continue;
    const Buffer& buffer = list.buffer(view);
    const bool inlined = is_known_by_contents(buffer);
    append(key,
           {inlined ? -static_cast<int64_t>(buffer.bytes) : reinterpret_cast<intptr_t>(buffer.data.data()),
            view.offset, static_cast<int64_t>(view.type.data), view.type.zero_point});
    append(key, std::as_bytes(std::span(&view.type.scale, 1)));
    for (int axis = 0; axis < view.rank(); ++axis) append(key, {view.shape[axis], view.strides[axis]});
    if (inlined) append(key, buffer.data.span());
  }
  return key += variant;
}

}  // namespace

struct WeightCache::Packed {
  Allocation memory;
  // Sources that are known by address, which must not be reused while this can be found under it.
  std::vector<SharedBytes> sources;
};

Result<SharedBytes> WeightCache::get(const CommandList& list, std::span<const View> sources,
                                     std::string_view variant, size_t bytes,
                                     FunctionRef<void(std::byte*)> pack) {
  std::string key = make_key(list, sources, variant, bytes);
  const std::lock_guard lock(mutex_);
  if (entries_.size() >= next_sweep_) {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
    next_sweep_ = 2 * entries_.size() + 1;
  }
  std::weak_ptr<const Packed>& entry = entries_[std::move(key)];
  if (const std::shared_ptr<const Packed> found = entry.lock())
    return SharedBytes(found->memory.span(), found);

  const auto packed = std::make_shared<Packed>();
  LINNET_ASSIGN(packed->memory, Allocation::zeros(bytes));
  pack(packed->memory.data());
  bool lasts = true;
  for (const View& view : sources) {
    if (!view.present()) continue;
    const Buffer& buffer = list.buffer(view);
    const bool whole = byte_size(view.type.data, view.element_count()) == buffer.bytes;
    lasts &= buffer.kind == Buffer::Kind::kWeights && whole;
    if (buffer.kind == Buffer::Kind::kWeights) release_mapped_pages(buffer.data.span());
    if (buffer.kind == Buffer::Kind::kConstant && !is_known_by_contents(buffer))
      packed->sources.push_back(buffer.data);
  }
  if (lasts) lasting_.push_back(packed);
  entry = packed;
  return SharedBytes(packed->memory.span(), packed);
}

}  // namespace linnet
