// Expands TFLite's sparse tensors.
//
// Such a tensor is a tree with one level per axis, and one more per axis that is cut into blocks. A level
// holds either every position or a list of them, and the leaves are the stored elements, in order.

#include <algorithm>
#include <numeric>

#include "base/data_types.h"
#include "convert/tflite/file_reader.h"

namespace linnet::tflite {
namespace {

// A tensor that is all zeros takes no room in the file, so its size needs a limit of its own.
constexpr int64_t kMaxDenseElements = int64_t{1} << 28;

struct Level {
  bool compressed = false;
  int64_t size = 0;
  // How many dense elements lie between neighbouring positions.
  int64_t stride = 0;
  std::vector<int64_t> segments{};
  std::vector<int64_t> indices{};
};

Error damaged() { return fail(ErrorCode::kInvalidModel, "its sparse layout is inconsistent"); }

std::vector<int64_t> index_list(file::IndexList type, const void* list, FileReader& reader) {
  if (list == nullptr) return {};
  switch (type) {
    case file::IndexList::Int32List:
      return reader.numbers<int64_t>(static_cast<const file::Int32List*>(list)->values());
    case file::IndexList::UInt16List:
      return reader.numbers<int64_t>(static_cast<const file::UInt16List*>(list)->values());
    case file::IndexList::UInt8List:
      return reader.numbers<int64_t>(static_cast<const file::UInt8List*>(list)->values());
    default: return {};
  }
}

Result<std::vector<Level>> read_levels(const file::Sparsity& sparsity, const Shape& shape,
                                       FileReader& reader) {
  const std::vector<int> order = reader.numbers<int>(sparsity.traversal_order());
  const std::vector<int> blocked_axes = reader.numbers<int>(sparsity.block_map());
  const int rank = shape.rank();
  if (std::ssize(blocked_axes) > rank) return damaged();
  std::vector<int> all(rank + blocked_axes.size());
  std::iota(all.begin(), all.end(), 0);
  if (!std::ranges::is_permutation(order, all) || size_of(sparsity.levels()) != all.size()) return damaged();

  // By axis, with the axes inside a block last.
  std::vector<Level> axes(all.size());
  int64_t stride = 1;
  for (int axis = rank - 1; axis >= 0; --axis) {
    axes[axis] = {.size = shape[axis], .stride = stride};
    stride *= shape[axis];
  }
  for (size_t depth = 0; depth < order.size(); ++depth) {
    if (order[depth] < rank) continue;
    const int axis = blocked_axes[order[depth] - rank];
    const int64_t block = sparsity.levels()->Get(depth)->dense_size();
    if (axis < 0 || axis >= rank || block <= 0 || axes[axis].size % block != 0) return damaged();
    axes[order[depth]] = {.size = block, .stride = axes[axis].stride};
    axes[axis] = {.size = axes[axis].size / block, .stride = axes[axis].stride * block};
  }

  std::vector<Level> levels;
  for (size_t depth = 0; depth < order.size(); ++depth) {
    const file::SparseLevel& stored = *sparsity.levels()->Get(depth);
    Level& level = levels.emplace_back(axes[order[depth]]);
    level.compressed = stored.compressed();
    level.segments = index_list(stored.segments_type(), stored.segments(), reader);
    level.indices = index_list(stored.indices_type(), stored.indices(), reader);
    const auto outside = [&](int64_t index) { return index < 0 || index >= level.size; };
    if (level.compressed &&
        (level.segments.empty() || level.segments.front() != 0 ||
         level.segments.back() > std::ssize(level.indices) || !std::ranges::is_sorted(level.segments) ||
         std::ranges::any_of(level.indices, outside))) {
      return damaged();
    }
  }
  return levels;
}

struct Expansion {
  // Writes the leaves below node number `node` of the first of `levels`. False if the tree is inconsistent.
  bool expand(std::span<const Level> levels, int64_t node, int64_t offset) const {
    if (levels.empty()) {
      if (byte_size(type, node + 1) > stored.size()) return false;
      if (bit_width(type) < 8) {
        store_integer(type, dense, offset, load_integer(type, stored.data(), node));
      } else {
        std::memcpy(dense + byte_size(type, offset), stored.data() + byte_size(type, node),
                    byte_size(type, 1));
      }
      return true;
    }
    const Level& level = levels.front();
    if (level.compressed && node + 1 >= std::ssize(level.segments)) return false;
    const int64_t first = level.compressed ? level.segments[node] : node * level.size;
    const int64_t last = level.compressed ? level.segments[node + 1] : first + level.size;
    for (int64_t child = first; child < last; ++child) {
      const int64_t position = level.compressed ? level.indices[child] : child - first;
      if (!expand(levels.subspan(1), child, offset + position * level.stride)) return false;
    }
    return true;
  }

  DataType type;
  std::span<const std::byte> stored;
  std::byte* dense;
};

}  // namespace

Result<SharedBytes> densify(const file::Sparsity& sparsity, const Value& value, const SharedBytes& values,
                            FileReader& reader) {
  const int64_t count = value.shape->element_count();
  if (count == 0) return SharedBytes();
  if (count > kMaxDenseElements) {
    return fail(ErrorCode::kUnsupported, "it is sparse and has {} elements, but the most is {}", count,
                kMaxDenseElements);
  }
  LINNET_ASSIGN(const std::vector<Level> levels, read_levels(sparsity, *value.shape, reader));
  LINNET_ASSIGN(Allocation dense, Allocation::zeros(byte_size(value.type.data, count)));
  if (!Expansion{value.type.data, values.span(), dense.data()}.expand(levels, 0, 0)) return damaged();
  return SharedBytes(std::move(dense));
}

}  // namespace linnet::tflite
