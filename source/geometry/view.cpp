#include "geometry/view.h"

#include <algorithm>
#include <cstdlib>

#include "base/block_types.h"
#include "base/data_types.h"
#include "geometry/shapes.h"

namespace linnet {
namespace {

constexpr int64_t kInOrder[kMaxRank] = {0, 1, 2, 3, 4, 5, 6, 7};

// The shape is valid.
void lay_out(View& view, const int64_t* order) {
  int64_t stride = 1;
  for (int position = view.rank() - 1; position >= 0; --position) {
    const int axis = static_cast<int>(order[position]);
    view.strides[axis] = stride;
    stride *= std::max<int64_t>(view.shape[axis], 1);
  }
}

View laid_out(BufferId buffer, ElementType type, const Shape& shape, const int64_t* order) {
  View view{.buffer = buffer, .type = type, .shape = shape};
  if (shape.valid()) lay_out(view, order);
  return view;
}

}  // namespace

DataType ElementType::compute_type() const {
  const bool narrow = data == DataType::kFloat16 || data == DataType::kBFloat16 || is_block_type(data);
  return quantized() || narrow ? DataType::kFloat32 : data;
}

View View::dense(BufferId buffer, ElementType type, const Shape& shape) {
  return laid_out(buffer, type, shape, kInOrder);
}

View View::dense_in_order(BufferId buffer, ElementType type, const Shape& shape, const Axes& order) {
  return laid_out(buffer, type, shape, order.begin());
}

bool View::is_dense() const {
  // It wraps only for a shape that is not valid, which counts as dense whatever the strides are.
  uint64_t expected = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (shape[axis] != 1 && static_cast<uint64_t>(strides[axis]) != expected) return element_count() <= 0;
    expected *= shape[axis];
  }
  return true;
}

Axes View::stride_order() const {
  // An axis that is broadcast or has size 1 says nothing about the layout, so it keeps its place and the
  // others are sorted around it.
  Axes order = all_axes(rank());
  const auto movable = [&](int place) { return shape[place] > 1 && strides[place] != 0; };
  for (int last = 1; last < rank(); ++last) {
    if (!movable(last)) continue;
    for (int place = last, before = last - 1; before >= 0; --before) {
      if (!movable(before)) continue;
      if (std::abs(strides[order[before]]) >= std::abs(strides[order[place]])) break;
      std::swap(order[before], order[place]);
      place = before;
    }
  }
  return order;
}

std::pair<int64_t, int64_t> View::extent() const {
  if (element_count() <= 0) return {offset, offset};
  int64_t lowest = offset;
  int64_t highest = offset;
  for (int axis = 0; axis < rank(); ++axis) {
    (strides[axis] < 0 ? lowest : highest) += (shape[axis] - 1) * strides[axis];
  }
  return {lowest, highest + 1};
}

View View::permuted(const Axes& order) const {
  View result = *this;
  for (int axis = 0; axis < order.rank(); ++axis) {
    result.shape[axis] = shape[static_cast<int>(order[axis])];
    result.strides[axis] = strides[order[axis]];
  }
  return result;
}

View View::with_axis_moved(int from, int to) const {
  View result = *this;
  for (const int step = from < to ? 1 : -1; from != to; from += step) {
    std::swap(result.shape[from], result.shape[from + step]);
    std::swap(result.strides[from], result.strides[from + step]);
  }
  return result;
}

View View::sliced(int axis, int64_t start, int64_t count, int64_t step) const {
  View result = *this;
  result.shape[axis] = count;
  if (count > 0) result.offset += start * strides[axis];
  if (count > 1) result.strides[axis] *= step;
  return result;
}

View View::at(int axis, int64_t index) const {
  View result = sliced(axis, index, 1).with_axis_moved(axis, rank() - 1);
  result.shape = subshape(result.shape, 0, rank() - 1);
  return result;
}

View View::with_axis_inserted(int axis, int64_t size) const {
  View result = *this;
  result.shape.push_back(size);
  if (rank() == kMaxRank) return result;
  result.strides[rank()] = 0;
  return result.with_axis_moved(rank(), axis);
}

View View::broadcast_to(const Shape& target) const {
  View result{.buffer = buffer, .type = type, .offset = offset, .shape = target};
  const int added = target.rank() - rank();
  for (int axis = std::max(0, added); axis < target.rank(); ++axis) {
    if (shape[axis - added] == target[axis]) result.strides[axis] = strides[axis - added];
  }
  return result;
}

std::optional<View> View::reshaped(const Shape& target) const {
  if (const int64_t count = target.element_count(); count < 0 || count != element_count())
    return std::nullopt;
  View result{.buffer = buffer, .type = type, .offset = offset, .shape = target};
  if (is_dense()) {
    lay_out(result, kInOrder);
    return result;
  }

  // From the inside out, each target axis takes its size from a run of this view's axes that step evenly.
  int source = rank();
  int64_t left_in_run = 1;
  int64_t step = 1;
  for (int axis = target.rank() - 1; axis >= 0; --axis) {
    while (left_in_run % target[axis] != 0) {
      --source;
      if (shape[source] == 1) continue;
      if (left_in_run == 1) step = strides[source];
      if (strides[source] != step * left_in_run) return std::nullopt;
      left_in_run *= shape[source];
    }
    result.strides[axis] = step;
    step *= target[axis];
    left_in_run /= target[axis];
  }
  return result;
}

View View::with_type(ElementType other) const {
  View result = *this;
  result.type = other;
  return result;
}

bool View::operator==(const View& other) const {
  if (buffer != other.buffer || type != other.type || offset != other.offset || shape != other.shape)
    return false;
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != other.strides[axis]) return false;
  }
  return true;
}

bool same_elements(const View& a, const View& b) {
  if (a.buffer != b.buffer || a.offset != b.offset || a.type != b.type || a.shape != b.shape) return false;
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.size(axis) > 1 && a.stride(axis) != b.stride(axis)) return false;
  }
  return true;
}

double number_at(const ElementType& type, const std::byte* data, int64_t index) {
  if (type == DataType::kFloat32) return reinterpret_cast<const float*>(data)[index];
  const double stored = load_real(type.data, data, index);
  return type.quantized() ? (stored - type.zero_point) * type.scale : stored;
}

void merge_axes(std::span<View> views) {
  const Axes order = views.front().stride_order();
  for (View& view : views) view = view.permuted(order);

  const Shape shape = views.front().shape;
  Shape merged;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    const int last = merged.rank() - 1;
    const bool continues = last >= 0 && std::ranges::all_of(views, [&](const View& view) {
                             return view.strides[last] == view.strides[axis] * shape[axis];
                           });
    if (continues) {
      merged[last] *= shape[axis];
    } else {
      merged.push_back(shape[axis]);
    }
    for (View& view : views) view.strides[merged.rank() - 1] = view.strides[axis];
  }
  for (View& view : views) view.shape = merged;
}

std::string describe(const View& view) {
  if (!view.present()) return "-";
  std::string text = message("%{} {}{}", view.buffer, view.type.data, view.shape);
  if (view.type.quantized()) text += message(" scale {} zero {}", view.type.scale, view.type.zero_point);
  if (view.offset != 0) text += message(" offset {}", view.offset);
  if (!view.is_dense())
    text += message(" strides {}", std::span<const int64_t>(view.strides).first(view.rank()));
  return text;
}

}  // namespace linnet
