// Resize, on any axes of any tensor: one command for each two axes that change.
#include <algorithm>
#include <cmath>

#include "base/data_types.h"
#include "ops/families.h"
#include "ops/layout.h"
#include "ops/operands.h"
#include "ops/resampling.h"

namespace linnet::ops {
namespace {

enum Input { kX, kSizes, kScales, kRegion };
enum class Aspect : uint8_t { kStretch, kNotLarger, kNotSmaller };

using Mode = Resampling::Mode;
using ResizedAxes = std::array<ResizedAxis, kMaxRank>;

// The tables hold int32 indices.
constexpr int64_t kLargestSize = INT32_MAX;
// Far more than a model needs, and less than one damaged byte of a size can ask for.
constexpr int64_t kLargestFactor = 1 << 20;
constexpr double kDefaultCubicA = -0.75;

Result<Resampling> read_resampling(const OpContext& op) {
  const Attributes& attributes = op.attributes();
  Resampling resampling{.cubic_a = static_cast<float>(attributes.get_float("cubic_a", kDefaultCubicA)),
                        .exclude_outside = attributes.get_bool("exclude_outside"),
                        .antialias = attributes.get_bool("antialias"),
                        .multiply = attributes.get_bool("multiply"),
                        .fixed_point = attributes.get_bool("fixed_point")};
  LINNET_ASSIGN(resampling.mode, choice<Mode>(op, "mode", {"nearest", "linear", "cubic"}));
  LINNET_ASSIGN(resampling.coordinates,
                choice<Resampling::Coordinates>(
                    op, "coordinates",
                    {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "tf_half_pixel_for_nn",
                     "align_corners", "asymmetric", "tf_crop_and_resize"}));
  LINNET_ASSIGN(resampling.rounding,
                choice<Resampling::Rounding>(op, "rounding",
                                             {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
  return resampling;
}

// The one scale that fits all of `axes` inside or around `sizes`.
double common_scale(Aspect aspect, const View& x, const Axes& axes, std::span<const int64_t> sizes) {
  double scale = 1;
  for (int index = 0; index < axes.rank(); ++index) {
    const double own =
        static_cast<double>(sizes[index]) / static_cast<double>(x.size(static_cast<int>(axes[index])));
    if (index == 0 || (aspect == Aspect::kNotLarger ? own < scale : own > scale)) scale = own;
  }
  return scale;
}

Result<ResizedAxes> read_axes(const OpContext& op, const View& x, bool crops) {
  const std::span<const int64_t> named = op.attributes().get_ints("axes");
  LINNET_ASSIGN(const Axes axes,
                named.empty() ? Result<Axes>(all_axes(x.rank())) : distinct_axes(named, x.rank()));
  LINNET_ASSIGN(const Aspect aspect, choice<Aspect>(op, "aspect", {"stretch", "not_larger", "not_smaller"}));
  const std::vector<int64_t> sizes = op.integers(kSizes);
  const std::vector<double> scales = op.reals(kScales);
  const std::vector<double> region = crops ? op.reals(kRegion) : std::vector<double>();
  const size_t count = axes.rank();
  if ((sizes.empty() ? scales.size() : sizes.size()) != count ||
      (!region.empty() && region.size() != 2 * count)) {
    return fail(ErrorCode::kShape,
                "{} sizes, {} scales and {} region bounds do not fit axes {} of {}, which is {}",
                sizes.size(), scales.size(), region.size(), axes, op.input_name(kX), x.shape);
  }

  ResizedAxes resized;
  for (int axis = 0; axis < x.rank(); ++axis) resized[axis] = {x.size(axis), x.size(axis)};
  for (int index = 0; index < axes.rank(); ++index) {
    ResizedAxis& axis = resized[axes[index]];
    const auto from = static_cast<float>(axis.from);
    double size = 0;
    if (sizes.empty() || aspect != Aspect::kStretch) {
      axis.scale = static_cast<float>(sizes.empty() ? scales[index] : common_scale(aspect, x, axes, sizes));
      axis.exact_size = axis.scale * from;
      size = axis.scale == 1 ? static_cast<double>(axis.from)
                             : (sizes.empty() ? std::floor(axis.exact_size) : std::round(axis.exact_size));
    } else {
      size = static_cast<double>(sizes[index]);
      axis.exact_size = static_cast<float>(size);
      axis.scale = axis.exact_size / from;
    }
    if (!(size >= 0 && size <= kLargestSize) || axis.from > kLargestSize ||
        static_cast<int64_t>(size) > axis.from * kLargestFactor) {
      return fail(ErrorCode::kShape, "{} is {}, whose axis {} cannot be resized to {}", op.input_name(kX),
                  x.shape, axes[index], size);
    }
    axis.to = static_cast<int64_t>(size);
    if (!region.empty()) {
      axis.start = static_cast<float>(region[index]);
      axis.end = static_cast<float>(region[index + count]);
    }
  }
  return resized;
}

bool changes(const ResizedAxis& axis) {
  return axis.from != axis.to || axis.scale != 1 || axis.start != 0 || axis.end != 1;
}

// Resizes one or two axes, which are given in their order in memory. The axes that lie outside the first
// are the command's batch and the others its channels, so the result keeps the input's layout.
Result<View> resize_axes(CommandList& commands, const View& x, const Resampling& resampling,
                         const ResizedAxes& resized, const Axes& pair, ElementType type) {
  Axes outer;
  Axes inner;
  bool passed = false;
  for (const int64_t axis : x.stride_order()) {
    passed = passed || contains(pair, axis);
    if (!contains(pair, axis)) (passed ? inner : outer).push_back(axis);
  }
  const Axes order = joined(joined(outer, pair), inner);
  const ResizedAxis rows = pair.rank() == 2 ? resized[pair[0]] : ResizedAxis{};
  const ResizedAxis& columns = resized[pair[pair.rank() - 1]];
  LINNET_ASSIGN(const ResizeTables down, resize_tables(commands, resampling, rows));
  LINNET_ASSIGN(const ResizeTables across, resize_tables(commands, resampling, columns));

  Shape shape = x.shape;
  for (const int64_t axis : pair) shape[static_cast<int>(axis)] = resized[axis].to;
  LINNET_TRY(check_result_shape(shape));
  const int64_t batch = permuted(x.shape, outer).element_count();
  const int64_t channels = permuted(x.shape, inner).element_count();
  const View images = commands.reshape(x.permuted(order), {batch, rows.from, columns.from, channels});
  const View result = commands.temporary(type, {batch, rows.to, columns.to, channels});
  commands.add(Resize{}, {images, down.indices, across.indices, down.weights, across.weights}, {result});
  return commands.reshape(result, permuted(shape, order)).permuted(inverse_permutation(order));
}

// Resizes every axis. If elements are mixed, the result has `type`.
Result<View> resize(CommandList& commands, View x, const Resampling& resampling, const ResizedAxes& resized,
                    ElementType type) {
  // A single cell only repeats, which is left to a broadcast.
  Axes axes;
  for (const int64_t axis : x.stride_order()) {
    if (changes(resized[axis]) && resized[axis].from > 1) axes.push_back(axis);
  }
  for (int end = axes.rank(); end > 0; end -= 2) {
    const ElementType step_type = resampling.mode == Mode::kNearest ? x.type
                                  : end > 2                         ? ElementType(type.compute_type())
                                                                    : type;
    LINNET_ASSIGN(x, resize_axes(commands, x, resampling, resized, subshape(axes, std::max(end - 2, 0), end),
                                 step_type));
  }
  return x;
}

Status lower_resize(OpContext& op, CommandList& commands) {
  View x = op.input(kX);
  LINNET_ASSIGN(const Resampling resampling, read_resampling(op));
  const bool crops = resampling.coordinates == Resampling::Coordinates::kCrop;
  LINNET_ASSIGN(const ResizedAxes resized, read_axes(op, x, crops));
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) shape.push_back(resized[axis].to);
  LINNET_TRY(check_result_shape(shape));
  if (shape.element_count() == 0) return op.set_output(commands.temporary(op.output_type(), shape));

  // Changing the layout costs less before the image grows.
  constexpr int64_t kLeastGrowth = 8;
  if (op.ends_graph() && shape.element_count() / kLeastGrowth >= x.element_count()) x = commands.dense(x);

  // Plain integers are mixed as real numbers, and rounded.
  const bool rounds = resampling.mode != Mode::kNearest && !is_float(x.type.compute_type());
  const DataType real =
      bit_width(x.type.data) > bit_width(DataType::kInt16) ? DataType::kFloat64 : DataType::kFloat32;
  if (rounds) x = commands.cast(x, real);
  LINNET_ASSIGN(x, resize(commands, x, resampling, resized, rounds ? x.type : op.output_type()));
  if (rounds) x = commands.apply(Opcode::kRound, {x});
  x = x.broadcast_to(shape);

  for (int axis = 0; crops && axis < x.rank(); ++axis) {
    if (!changes(resized[axis])) continue;
    LINNET_ASSIGN(View inside, inside_input(commands, resampling, resized[axis]));
    while (inside.rank() < x.rank() - axis) inside = inside.with_axis_inserted(1);
    const View outside = commands.scalar(x.type.compute_type(), op.attributes().get_float("outside"));
    x = commands.apply(Opcode::kSelect, {inside, x, outside}, x.type);
  }
  return op.set_output(x);
}

constexpr OpDef kOps[] = {
    {"Resize",
     "x:T sizes:index!? scales:real!? region:real!? -> y:T; axes:ints? mode:string? coordinates:string? "
     "rounding:string? cubic_a:float? exclude_outside:int? antialias:int? outside:float? aspect:string? "
     "multiply:int? fixed_point:int?",
     lower_resize, kCombinesElements | kQuantizable},
};

}  // namespace

std::span<const OpDef> resize_ops() { return kept<kOps>(); }

}  // namespace linnet::ops
