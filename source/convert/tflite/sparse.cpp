#include "convert/tflite/sparse.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/data_types.h"

namespace linnet::tflite {
namespace {

// A tensor that is all zeros takes no room in the file, so its size needs a limit of its own.
constexpr int64_t kMaxDenseElements = int64_t{1} << 28;

Error damaged() { return fail(ErrorCode::kInvalidModel, "its sparse layout is inconsistent"); }

bool lists_are_valid(const SparseLevel& level) {
  const auto inside = [&](int64_t index) { return index >= 0 && index < level.size; };
  return !level.segments.empty() && level.segments.front() == 0 && std::ranges::is_sorted(level.segments) &&
         level.segments.back() <= std::ssize(level.indices) && std::ranges::all_of(level.indices, inside);
}

// Sets the size of each level, and returns how many dense elements lie between its neighbouring positions.
Result<std::vector<int64_t>> measure_levels(SparseLayout& layout, const Shape& shape) {
  const int rank = shape.rank();
  if (std::ssize(layout.blocked_axes) > rank) return damaged();
  std::vector<int64_t> all(rank + layout.blocked_axes.size());
  std::iota(all.begin(), all.end(), 0);
  if (!std::ranges::is_permutation(layout.order, all) || layout.levels.size() != all.size()) return damaged();

  struct Axis {
    int64_t size;
    int64_t stride;
  };
  std::vector<Axis> axes(all.size());
  for (int64_t axis = rank - 1, stride = 1; axis >= 0; stride *= axes[axis--].size) {
    axes[axis] = {shape[static_cast<int>(axis)], stride};
  }
  for (size_t depth = 0; depth < all.size(); ++depth) {
    if (layout.order[depth] < rank) continue;
    const int64_t axis = layout.blocked_axes[layout.order[depth] - rank];
    const int64_t block = layout.levels[depth].size;
    if (axis < 0 || axis >= rank || block <= 0 || axes[axis].size % block != 0) return damaged();
    axes[layout.order[depth]] = {block, axes[axis].stride};
    axes[axis] = {axes[axis].size / block, axes[axis].stride * block};
  }

  std::vector<int64_t> strides;
  for (SparseLevel& level : layout.levels) {
    const Axis& axis = axes[layout.order[strides.size()]];
    level.size = axis.size;
    strides.push_back(axis.stride);
    if (level.compressed && !lists_are_valid(level)) return damaged();
  }
  return strides;
}

struct Expansion {
  // Writes the leaves below a node of the level at `depth`. False if the tree is inconsistent.
  bool expand(size_t depth, int64_t node, int64_t offset) const {
    if (depth == levels.size()) return write_leaf(node, offset);
    const SparseLevel& level = levels[depth];
    if (level.compressed && node + 1 >= std::ssize(level.segments)) return false;
    const int64_t first = level.compressed ? level.segments[node] : node * level.size;
    const int64_t last = level.compressed ? level.segments[node + 1] : first + level.size;
    for (int64_t child = first; child < last; ++child) {
      const int64_t position = level.compressed ? level.indices[child] : child - first;
      if (!expand(depth + 1, child, offset + position * strides[depth])) return false;
    }
    return true;
  }

  bool write_leaf(int64_t leaf, int64_t offset) const {
    if (byte_size(type, leaf + 1) > stored.size()) return false;
    if (bit_width(type) < 8) {
      store_integer(type, dense, offset, load_integer(type, stored.data(), leaf));
    } else {
      std::memcpy(dense + byte_size(type, offset), stored.data() + byte_size(type, leaf), byte_size(type, 1));
    }
    return true;
  }

  std::span<const SparseLevel> levels;
  std::span<const int64_t> strides;
  DataType type;
  std::span<const std::byte> stored;
  std::byte* dense;
};

}  // namespace

Result<SharedBytes> densify(SparseLayout layout, const Value& value, std::span<const std::byte> stored) {
  const int64_t count = value.shape->element_count();
  if (count == 0) return SharedBytes();
  if (count < 0 || count > kMaxDenseElements) {
    return fail(ErrorCode::kUnsupported, "it is sparse and {}, but may have at most {} elements",
                *value.shape, kMaxDenseElements);
  }
  LINNET_ASSIGN(const std::vector<int64_t> strides, measure_levels(layout, *value.shape));
  LINNET_ASSIGN(Allocation dense, Allocation::zeros(byte_size(value.type.data, count)));
  if (!Expansion{layout.levels, strides, value.type.data, stored, dense.data()}.expand(0, 0, 0))
    return damaged();
  return SharedBytes(std::move(dense));
}

}  // namespace linnet::tflite
