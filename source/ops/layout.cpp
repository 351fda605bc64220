#include "ops/layout.h"

#include <algorithm>
#include <cstdlib>

#include "ops/operands.h"

namespace linnet::ops {
namespace {

// The order in which to lay out `shape` so that it can also be seen as `view`'s. The two shapes are cut
// into the shortest runs of axes that hold equally many elements, and the runs go in the order of the
// smallest stride that each has in `view`, which is not empty.
Axes matching_order(const View& view, const Shape& shape) {
  Strides run_stride{};
  int from = 0;
  for (int first = 0, last = 0; first < shape.rank(); first = last) {
    int64_t smallest = INT64_MAX;
    int64_t taken = 1;
    int64_t needed = shape[last++];
    while (taken != needed) {
      if (taken > needed) {
        needed *= shape[last++];
        continue;
      }
      if (view.size(from) > 1 && view.stride(from) != 0) {
        smallest = std::min(smallest, std::abs(view.stride(from)));
      }
      taken *= view.size(from++);
    }
    std::fill(run_stride.begin() + first, run_stride.begin() + last, smallest);
  }

  Axes order = all_axes(shape.rank());
  for (int next = 1; next < order.rank(); ++next) {
    for (int place = next; place > 0 && run_stride[order[place - 1]] < run_stride[order[place]]; --place) {
      std::swap(order[place - 1], order[place]);
    }
  }
  return order;
}

// A Gather of data [a,b,n,i] by indices [a,b,j,i,1], whose dense result is given `shape`.
View gather(CommandList& commands, const View& data, const View& indices, const Shape& shape) {
  const View result = commands.temporary(data.type, subshape(indices.shape, 0, data.rank()));
  commands.add(Gather{.extents = {data.size(2)}}, {data, indices}, {result});
  return commands.reshape(result, shape);
}

}  // namespace

int64_t size_of_axes(const Shape& shape, int first, int last) {
  return subshape(shape, first, last).element_count();
}

Shape permuted(const Shape& shape, const Axes& order) {
  Shape result;
  for (const int64_t axis : order) result.push_back(shape[static_cast<int>(axis)]);
  return result;
}

void next_cell(Strides& cell, const Shape& shape) {
  for (int axis = shape.rank() - 1; axis >= 0 && ++cell[axis] == shape[axis]; --axis) cell[axis] = 0;
}

Axes without(const Axes& axes, int64_t axis) {
  Axes rest;
  for (const int64_t other : axes) {
    if (other != axis) rest.push_back(other);
  }
  return rest;
}

View squeezed(const View& view, const Axes& axes) {
  View result = view;
  for (int axis = view.rank() - 1; axis >= 0; --axis) {
    if (contains(axes, axis)) result = result.at(axis, 0);
  }
  return result;
}

View transposed(const View& view) { return view.with_axis_moved(view.rank() - 1, view.rank() - 2); }

Shape batch_of(const View& stack) { return subshape(stack.shape, 0, stack.rank() - 2); }

View with_batch(const View& stack, const Shape& batch) {
  return stack.broadcast_to(joined(batch, {stack.size(-2), stack.size(-1)}));
}

View temporary_in_order(CommandList& commands, ElementType type, const Shape& shape, const Axes& order) {
  return commands.temporary(type, permuted(shape, order)).permuted(inverse_permutation(order));
}

Axes row_order(const View& view) {
  const int last = view.rank() - 1;
  return joined(without(view.stride_order(), last), {last});
}

View reshape_in_order(CommandList& commands, const View& view, const Shape& shape) {
  if (view.element_count() <= 0) return commands.reshape(view, shape);
  if (const std::optional<View> same = view.reshaped(shape)) return *same;

  const View result = temporary_in_order(commands, view.type, shape, matching_order(view, shape));
  if (commands.status()) commands.copy(view, *result.reshaped(view.shape));
  return result;
}

View gather_along(CommandList& commands, const View& data, int axis, const View& indices, int batch_axes) {
  // Without batch axes, the work is done in the order that the data has in memory.
  const Axes order = batch_axes == 0 ? data.stride_order() : all_axes(data.rank());
  const View source = data.permuted(order);
  const int place = static_cast<int>(inverse_permutation(order)[axis]);

  const Shape picked = subshape(indices.shape, batch_axes, indices.rank());
  const int64_t batches = size_of_axes(source.shape, 0, batch_axes);
  const int64_t outer = size_of_axes(source.shape, batch_axes, place);
  const int64_t inner = size_of_axes(source.shape, place + 1, source.rank());
  const int64_t count = picked.element_count();
  const View slices = gather(
      commands, commands.reshape(source, {batches, outer, data.size(axis), inner}),
      commands.reshape(indices, {batches, 1, count, 1, 1}).broadcast_to({batches, outer, count, inner, 1}),
      with_size(source.shape, place, count));

  const Shape shape =
      joined(joined(subshape(data.shape, 0, axis), picked), subshape(data.shape, axis + 1, data.rank()));
  return commands.reshape(slices.permuted(inverse_permutation(order)), shape);
}

View gather_elements(CommandList& commands, const View& data, int axis, const View& indices) {
  const int64_t outer = size_of_axes(data.shape, 0, axis);
  const int64_t inner = size_of_axes(data.shape, axis + 1, data.rank());
  return gather(commands, commands.reshape(data, {1, outer, data.size(axis), inner}),
                commands.reshape(indices, {1, outer, indices.size(axis), inner, 1}), indices.shape);
}

}  // namespace linnet::ops
