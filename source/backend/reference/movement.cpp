// The commands that take elements from one place to another.
#include "backend/reference/commands.h"
#include "geometry/shapes.h"

namespace linnet::reference {
namespace {

// Gather's and Scatter's axes are [a, b, n or j, i], and their indices have a fifth for the coordinates.
constexpr int kIndexedAxis = 2;
constexpr int kRowAxis = 3;
constexpr int kCoordinateAxis = 4;

// `index` with its j replaced by the n that the indices give for it.
Result<Index> follow_indices(const Operand& indices, const Shape& extents, Index index) {
  int64_t flat = 0;
  for (int axis = 0; axis < extents.rank(); ++axis) {
    index[kCoordinateAxis] = axis;
    const int64_t coordinate = indices.integer_at(indices.position(index));
    const int64_t extent = extents[axis];
    if (coordinate < -extent || coordinate >= extent) {
      return fail(ErrorCode::kIndex, "index {} is out of range for an axis of size {}", coordinate, extent);
    }
    flat = flat * extent + (coordinate < 0 ? coordinate + extent : coordinate);
  }
  index[kIndexedAxis] = flat;
  return index;
}

}  // namespace

Status run(const Copy& /*copy*/, const Operands& operands) {
  std::array<View, 2> views{operands.command.output(), operands.command.inputs[0]};
  merge_axes(views);
  const Operand output(views[0], operands.buffers);
  const Operand input(views[1], operands.buffers);
  const int rank = views[0].rank();
  const Shape rows = subshape(views[0].shape, 0, std::max(rank - 1, 0));
  Index index{};
  do {
    output.move(index, input, index, rank == 0 ? 1 : output.size(-1));
  } while (advance(index, rows));
  return {};
}

Status run(const Gather& gather, const Operands& operands) {
  const Operand data = operands.input(Gather::kData);
  const Operand indices = operands.input(Gather::kIndices);
  const Operand output = operands.output();
  const bool whole_rows = indices.view().stride(kRowAxis) == 0;
  const Shape pieces = subshape(output.view().shape, 0, whole_rows ? kRowAxis : kRowAxis + 1);
  Index index{};
  do {
    LINNET_ASSIGN(const Index source, follow_indices(indices, gather.extents, index));
    output.move(index, data, source, whole_rows ? output.size(kRowAxis) : 1);
  } while (advance(index, pieces));
  return {};
}

Status run(const Scatter& scatter, const Operands& operands) {
  const Operand updates = operands.input(Scatter::kUpdates);
  const Operand indices = operands.input(Scatter::kIndices);
  const Operand output = operands.output();
  if (updates.view().element_count() == 0) return {};
  Index index{};
  do {
    LINNET_ASSIGN(const Index target, follow_indices(indices, scatter.extents, index));
    if (scatter.combine) {
      output.store(target, evaluate(*scatter.combine, output.load(target), updates.load(index)));
    } else {
      output.move(target, updates, index);
    }
  } while (advance(index, updates.view().shape));
  return {};
}

Status run(const Resize& /*resize*/, const Operands& operands) {
  const Operand input = operands.input(Resize::kData);
  const Operand rows = operands.input(Resize::kRowIndices);
  const Operand columns = operands.input(Resize::kColumnIndices);
  const Operand row_weights = operands.input(Resize::kRowWeights);
  const Operand column_weights = operands.input(Resize::kColumnWeights);
  const Operand output = operands.output();
  const bool weighted = row_weights.present() || column_weights.present();
  Index index{};
  do {
    const int64_t y = index[1];
    const int64_t x = index[2];
    const auto source = [&](int64_t i, int64_t j) {
      return Index{index[0], rows.load({y, i}).integer, columns.load({x, j}).integer, index[3]};
    };
    if (!weighted) {
      output.move(index, input, source(0, 0));
      continue;
    }
    double sum = 0;
    for (int64_t i = 0; i < rows.size(1); ++i) {
      for (int64_t j = 0; j < columns.size(1); ++j) {
        sum += row_weights.real_or({y, i}, 1) * column_weights.real_or({x, j}, 1) * input.real(source(i, j));
      }
    }
    output.store(index, sum);
  } while (advance(index, output.view().shape));
  return {};
}

}  // namespace linnet::reference
