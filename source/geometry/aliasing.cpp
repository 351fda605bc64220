#include "geometry/aliasing.h"

#include <cstdlib>

#include "base/data_types.h"

namespace linnet {
namespace {

using Interval = std::pair<int64_t, int64_t>;

bool intersect(const Interval& a, const Interval& b) { return a.first < b.second && b.first < a.second; }

// The range of the view's positions modulo `period`, or all of it if they wrap around.
Interval residues(const View& view, int64_t period) {
  View within = view;
  within.offset %= period;
  for (int64_t& stride : within.strides) stride %= period;
  const Interval range = within.extent();
  return range.first >= 0 && range.second <= period ? range : Interval{0, period};
}

}  // namespace

bool may_overlap(const View& a, const View& b) {
  if (a.buffer != b.buffer || a.element_count() == 0 || b.element_count() == 0) return false;
  if (bit_width(a.type.data) != bit_width(b.type.data)) return true;
  if (!intersect(a.extent(), b.extent())) return false;
  for (int axis = 0; axis < a.rank(); ++axis) {
    const int64_t period = std::abs(a.strides[axis]);
    if (period > 1 && !intersect(residues(a, period), residues(b, period))) return false;
  }
  return true;
}

Relocation::Relocation(const View& from, const View& to) : views_{from, to} { merge_axes(views_); }

std::optional<View> Relocation::apply(const View& view) const {
  const auto& [from, to] = views_;
  if (bit_width(view.type.data) != bit_width(from.type.data)) return std::nullopt;
  View result = view;
  result.buffer = to.buffer;
  result.offset = to.offset;
  if (view.element_count() == 0) return result;

  // The lowest and highest index that the view reaches along each axis of `from`.
  Strides lowest{};
  for (int axis = 0; axis < from.rank(); ++axis) {
    lowest[axis] = view.offset / from.strides[axis] % from.shape[axis];
    result.offset += lowest[axis] * to.strides[axis];
  }
  Strides highest = lowest;

  // Each axis of the view must walk along one axis of `from`, and never run off its end.
  for (int axis = 0; axis < view.rank(); ++axis) {
    const int64_t stride = view.strides[axis];
    if (view.shape[axis] == 1 || stride == 0) continue;
    int along = 0;
    while (from.strides[along] > std::abs(stride)) ++along;
    if (stride % from.strides[along] != 0) return std::nullopt;
    const int64_t step = stride / from.strides[along];
    (step < 0 ? lowest : highest)[along] += step * (view.shape[axis] - 1);
    if (lowest[along] < 0 || highest[along] >= from.shape[along]) return std::nullopt;
    result.strides[axis] = step * to.strides[along];
  }
  return result;
}

}  // namespace linnet
