#include "ops/window.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "ops/operands.h"

namespace linnet::ops {
namespace {

enum class PaddingRule : uint8_t { kExplicit, kSameUpper, kSameLower };
// What becomes of a window that is larger than the padded input.
enum class Overhang : uint8_t { kRefuse, kIgnore, kPad };

Status check_settings(std::string_view name, std::span<const int64_t> values, int count, int64_t lowest) {
  const auto in_range = [&](int64_t value) { return value >= lowest && value <= kLargestSetting; };
  if (std::ssize(values) == count && std::ranges::all_of(values, in_range)) return {};
  return fail(ErrorCode::kAttribute, "{} is {}, but must be {} numbers from {} to {}", name, values, count,
              lowest, kLargestSetting);
}

// A list attribute, or `count` times `fallback`.
Result<Shape> settings(const OpContext& op, std::string_view name, int count, int64_t fallback,
                       int64_t lowest) {
  const std::span<const int64_t> given = op.attributes().get_ints(name);
  if (!given.empty()) LINNET_TRY(check_settings(name, given, count, lowest));
  Shape values(given);
  while (values.rank() < count) values.push_back(fallback);
  return values;
}

// The windows with their explicit padding, and the input's spatial sizes.
Result<Sliding> read_windows(const OpContext& op, const View& x, std::span<const int64_t> kernel,
                             int64_t lowest_pad) {
  const int axes = x.rank() - 2;
  LINNET_TRY(check_settings("the window's size", kernel, axes, 1));
  LINNET_ASSIGN(const Shape strides, settings(op, "strides", axes, 1, 1));
  LINNET_ASSIGN(const Shape dilations, settings(op, "dilations", axes, 1, 1));
  LINNET_ASSIGN(const Shape pads, settings(op, "pads", 2 * axes, 0, lowest_pad));
  Sliding sliding{.sizes = subshape(x.shape, 1, axes + 1)};
  for (int axis = 0; axis < axes; ++axis) {
    sliding.windows[axis] = {kernel[axis], strides[axis], dilations[axis], pads[axis], pads[axes + axis]};
  }
  return sliding;
}

Result<PaddingRule> padding_rule(const OpContext& op) {
  LINNET_ASSIGN(const PaddingRule rule,
                choice<PaddingRule>(op, "padding", {"explicit", "same_upper", "same_lower"}));
  const auto is_set = [](int64_t pad) { return pad != 0; };
  if (rule == PaddingRule::kExplicit || std::ranges::none_of(op.attributes().get_ints("pads"), is_set))
    return rule;
  return fail(ErrorCode::kAttribute, "it has both pads and a padding mode; give one of them");
}

void share_padding(Window& window, PaddingRule rule, int64_t total) {
  total = std::max<int64_t>(total, 0);
  window.before = rule == PaddingRule::kSameUpper ? total / 2 : total - total / 2;
  window.after = total - window.before;
}

}  // namespace

View to_channels_last(const OpContext& op, const View& view) {
  return op.attributes().get_bool("channels_first") ? view.with_axis_moved(1, view.rank() - 1) : view;
}

View from_channels_last(const OpContext& op, const View& view) {
  return op.attributes().get_bool("channels_first") ? view.with_axis_moved(view.rank() - 1, 1) : view;
}

Result<View> windowed_input(const OpContext& op) {
  const View x = op.input(0);
  LINNET_TRY(check_rank(op, 0, x, 3, kMaxSpatialAxes + 2));
  return to_channels_last(op, x);
}

Result<Shape> Sliding::output_shape(const View& x, int64_t channels) const {
  const Shape shape = joined(joined({x.size(0)}, sizes), {channels});
  LINNET_TRY(check_result_shape(shape));
  return shape;
}

Result<Sliding> slide(const OpContext& op, const View& x, std::span<const int64_t> kernel) {
  LINNET_ASSIGN(Sliding sliding, read_windows(op, x, kernel, 0));
  LINNET_ASSIGN(const PaddingRule rule, padding_rule(op));
  LINNET_ASSIGN(const Overhang overhang, choice<Overhang>(op, "overhang", {"refuse", "ignore", "pad"}));
  for (int axis = 0; axis < sliding.sizes.rank(); ++axis) {
    Window& window = sliding.windows[axis];
    const int64_t size = x.size(axis + 1);
    int64_t& positions = sliding.sizes[axis];
    if (rule == PaddingRule::kExplicit) {
      const int64_t excess = window.reach() - (window.before + size + window.after);
      if (overhang != Overhang::kRefuse && size > 0 && excess > 0 && excess < 2 * window.stride) {
        positions = excess < window.stride ? 1 : 0;
        if (overhang == Overhang::kPad) window.after += excess;
        continue;
      }
      positions = count_positions(window, size, op.attributes().get_bool("ceil"));
    } else {
      positions = divide_up(size, window.stride);
      share_padding(window, rule, window.reach(positions) - size);
    }
    if (positions == 0 && size > 0) {
      return fail(ErrorCode::kShape, "{} is {}, which is too small for a window that spans {} cells",
                  op.input_name(0), from_channels_last(op, x).shape, window.reach());
    }
  }
  return sliding;
}

Result<Sliding> slide_transposed(const OpContext& op, const View& x, std::span<const int64_t> kernel,
                                 const Shape& wanted) {
  LINNET_ASSIGN(Sliding sliding, read_windows(op, x, kernel, -kLargestSetting));
  LINNET_ASSIGN(const PaddingRule rule, padding_rule(op));
  LINNET_ASSIGN(const Shape extra, settings(op, "output_padding", sliding.sizes.rank(), 0, 0));
  LINNET_TRY(check_result_shape(wanted));
  for (int axis = 0; axis < sliding.sizes.rank(); ++axis) {
    Window& window = sliding.windows[axis];
    const int64_t spread = size_product(x.size(axis + 1), window.stride);
    LINNET_TRY(check_result_shape({spread}));
    const int64_t whole = spread - window.stride + window.reach() + extra[axis];
    int64_t& size = sliding.sizes[axis];
    size = rule == PaddingRule::kExplicit ? whole - window.before - window.after : spread;
    if (spread == 0) size = std::max<int64_t>(size, 0);
    if (wanted.rank() > 0) size = wanted[axis];
    if (rule != PaddingRule::kExplicit) share_padding(window, rule, whole - size);
  }
  return sliding;
}

}  // namespace linnet::ops
