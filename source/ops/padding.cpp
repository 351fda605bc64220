#include "ops/padding.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "ops/layout.h"
#include "ops/operands.h"

namespace linnet::ops {
namespace {

// Each axis that is padded from the input's own cells triples the number of copies.
constexpr int kMostAxesByCopies = 3;

// The cell of an axis of `size` that shows at `position`, which may lie outside it.
int64_t source_index(PadMode mode, int64_t position, int64_t size) {
  if (mode == PadMode::kEdge || size == 1) return std::clamp<int64_t>(position, 0, size - 1);
  const int64_t period = mode == PadMode::kWrap ? size : mode == PadMode::kReflect ? 2 * size - 2 : 2 * size;
  const int64_t phase = (position % period + period) % period;
  if (phase < size) return phase;
  return mode == PadMode::kReflect ? period - phase : period - phase - 1;
}

// Whether a border is one run of evenly spaced cells of the input, and so a view of it.
bool is_one_run(PadMode mode, int64_t width, int64_t size) {
  return mode == PadMode::kEdge || width <= (mode == PadMode::kReflect ? size - 1 : size);
}

// Pads one axis with a Gather, which can follow any pattern.
Result<View> pad_by_table(CommandList& commands, const View& x, int axis, const Padding& padding) {
  const int64_t count = padding.before[axis] + x.size(axis) + padding.after[axis];
  LINNET_ASSIGN(const auto table, commands.constant(DataType::kInt64, {count}));
  auto* indices = reinterpret_cast<int64_t*>(table.data);
  for (int64_t cell = 0; cell < count; ++cell) {
    indices[cell] = source_index(padding.mode, cell - padding.before[axis], x.size(axis));
  }
  return gather_along(commands, x, axis, table.view);
}

// Fills `result` from `x`. The two already have the same sizes on the axes before `axis`.
void fill(CommandList& commands, const View& x, const View& result, const Padding& padding, int axis) {
  if (axis == x.rank()) return commands.copy(x, result);

  const int64_t size = x.size(axis);
  const int64_t before = padding.before[axis];
  const auto fill_border = [&](int64_t position, int64_t width) {
    if (width == 0) return;
    const View border = result.sliced(axis, before + position, width);
    if (padding.mode == PadMode::kConstant) return commands.copy(padding.value, border);
    const int64_t first = source_index(padding.mode, position, size);
    const int64_t step = width > 1 ? source_index(padding.mode, position + 1, size) - first : 1;
    fill(commands, x.sliced(axis, first, width, step), border, padding, axis + 1);
  };
  if (size > 0) fill(commands, x, result.sliced(axis, before, size), padding, axis + 1);
  fill_border(-before, before);
  fill_border(size, padding.after[axis]);
}

// Carries out the negative parts of `padding`, and leaves in it what there is to add to reach `shape`.
View crop(View x, Padding& padding, const Shape& shape) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t start = std::max<int64_t>(-padding.before[axis], 0);
    const int64_t kept =
        std::max<int64_t>(x.size(axis) - start + std::min<int64_t>(padding.after[axis], 0), 0);
    x = x.sliced(axis, kept > 0 ? start : 0, kept);
    padding.before[axis] = std::clamp<int64_t>(padding.before[axis], 0, shape[axis]);
    padding.after[axis] = shape[axis] - padding.before[axis] - kept;
  }
  return x;
}

Result<View> zero_of(CommandList& commands, ElementType type) {
  if (type.quantized()) return commands.scalar(type, 0);
  LINNET_ASSIGN(const auto zero, commands.constant(type, {}));
  return zero.view;
}

}  // namespace

Result<View> pad(CommandList& commands, const View& x, const Padding& padding) {
  Shape shape = x.shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    for (const int64_t width : {padding.before[axis], padding.after[axis]}) {
      if (width < -kMaxElements || width > kMaxElements) {
        return fail(ErrorCode::kShape, "a padding of {} is too large", width);
      }
      shape[axis] += width;
    }
  }
  LINNET_TRY(check_result_shape(shape));
  if (shape.element_count() == 0) return commands.temporary(x.type, shape);

  Padding added = padding;
  View source = crop(x, added, shape);
  if (added.mode != PadMode::kConstant) {
    if (source.element_count() == 0) {
      return fail(ErrorCode::kShape, "{} has no cells to repeat up to {}", source.shape, shape);
    }
    for (int axis = 0, by_copies = 0; axis < x.rank(); ++axis) {
      const int64_t width = std::max(added.before[axis], added.after[axis]);
      if (width == 0) continue;
      if (is_one_run(added.mode, width, source.size(axis)) && ++by_copies <= kMostAxesByCopies) continue;
      LINNET_ASSIGN(source, pad_by_table(commands, source, axis, added));
      added.before[axis] = added.after[axis] = 0;
    }
  }
  if (source.shape == shape) return source;

  if (added.value.present()) {
    added.value = commands.cast(added.value, x.type);
  } else if (added.mode == PadMode::kConstant) {
    LINNET_ASSIGN(added.value, zero_of(commands, x.type));
  }
  const View result = commands.temporary_like(source, x.type, shape);
  fill(commands, source, result, added, 0);
  return result;
}

}  // namespace linnet::ops
