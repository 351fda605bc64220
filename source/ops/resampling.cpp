#include "ops/resampling.h"

#include <algorithm>
#include <cmath>

namespace linnet::ops {
namespace {

using Mode = Resampling::Mode;

constexpr float kHalf = 0.5F;

float fixed_point_source(Resampling::Coordinates coordinates, const ResizedAxis& axis, int64_t cell) {
  constexpr int64_t kOne = 1024;
  const int64_t corner = coordinates == Resampling::Coordinates::kAlignCorners && axis.to > 1 ? 1 : 0;
  const int64_t steps = axis.to - corner;
  const int64_t ratio = (kOne * (axis.from - corner) + steps / 2) / steps;
  const int64_t shift = coordinates == Resampling::Coordinates::kHalfPixel ? ratio / 2 - kOne / 2 : 0;
  return static_cast<float>(cell * ratio + shift) / kOne;
}

// Where in the input an output cell lies.
float source_of(const Resampling& resampling, const ResizedAxis& axis, int64_t cell) {
  if (resampling.fixed_point) return fixed_point_source(resampling.coordinates, axis, cell);
  using enum Resampling::Coordinates;
  const auto x = static_cast<float>(cell);
  const auto from = static_cast<float>(axis.from);
  const auto to = static_cast<float>(axis.to);
  const auto unscaled = [&](float position) {
    return resampling.multiply ? position * (from / to) : position / axis.scale;
  };
  switch (resampling.coordinates) {
    case kHalfPixel: return unscaled(x + kHalf) - kHalf;
    case kHalfPixelSymmetric: return from / 2 * (1 - to / axis.exact_size) + unscaled(x + kHalf) - kHalf;
    case kPytorchHalfPixel: return axis.to > 1 ? unscaled(x + kHalf) - kHalf : 0;
    case kHalfPixelForNearest: return unscaled(x + kHalf);
    case kAsymmetric: return unscaled(x);
    case kAlignCorners:
      if (axis.to == 1) return 0;
      return resampling.multiply ? x * ((from - 1) / (to - 1)) : x * (from - 1) / (to - 1);
    case kCrop:
      if (axis.to == 1) return kHalf * (axis.start + axis.end) * (from - 1);
      return axis.start * (from - 1) + x * (axis.end - axis.start) * (from - 1) / (to - 1);
  }
  return 0;
}

double rounded(const Resampling& resampling, double position) {
  using enum Resampling::Rounding;
  // Dividing by a rounded scale can miss a tie. ONNX Runtime counts this near as one.
  const double slack = resampling.multiply ? 0 : 1e-6;
  switch (resampling.rounding) {
    case kPreferFloor: return std::ceil(position - kHalf - slack);
    case kPreferCeil: return std::floor(position + kHalf + slack);
    case kFloor: return std::floor(position);
    case kCeil: return std::ceil(position);
  }
  return 0;
}

// A whole number as a cell of the input. NaN, which a region can cause, is the first.
int32_t clamped_cell(double position, const ResizedAxis& axis) {
  return position > 0 ? static_cast<int32_t>(std::min(position, static_cast<double>(axis.from - 1))) : 0;
}

// The weight of a cell at that distance: the tent filter, or Keys' cubic one.
double filter(const Resampling& resampling, double distance) {
  const double a = resampling.cubic_a;
  if (resampling.mode == Mode::kLinear) return std::max(1 - distance, 0.0);
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (distance - 1) * (distance - 2) * (distance - 2) : 0;
}

// Fills the taps of one output cell. `narrowing` is less than 1 where the filter is widened against aliasing.
void fill_taps(const Resampling& resampling, const ResizedAxis& axis, double source, double narrowing,
               std::span<int32_t> indices, std::span<float> weights) {
  const int64_t taps_before = std::ssize(indices) / 2 - 1;
  const double first = std::floor(source) - static_cast<double>(taps_before);
  double total = 0;
  for (size_t tap = 0; tap < indices.size(); ++tap) {
    const double position = first + static_cast<double>(tap);
    indices[tap] = clamped_cell(position, axis);
    if (resampling.exclude_outside && indices[tap] != position) continue;
    weights[tap] = static_cast<float>(filter(resampling, std::abs(position - source) * narrowing));
    total += weights[tap];
  }
  if (total == 0 || !(resampling.antialias || resampling.exclude_outside)) return;
  for (float& weight : weights) weight = static_cast<float>(weight / total);
}

// A cell that has no weight must not be read, since zero times an infinity is NaN. Such taps read the
// heaviest one's cell instead, and share its weight. Two halves or four quarters of a number add up to it
// exactly.
void skip_weightless_cells(std::span<int32_t> indices, std::span<float> weights) {
  const auto heaviest = std::ranges::max_element(weights) - weights.begin();
  const float share = weights[heaviest] / static_cast<float>(std::ranges::count(weights, 0.0F) + 1);
  weights[heaviest] = 0;
  for (size_t tap = 0; tap < indices.size(); ++tap) {
    if (weights[tap] != 0) continue;
    indices[tap] = indices[heaviest];
    weights[tap] = share;
  }
}

}  // namespace

Result<ResizeTables> resize_tables(CommandList& commands, const Resampling& resampling,
                                   const ResizedAxis& axis) {
  const double narrowing = resampling.antialias ? std::min(axis.scale, 1.0F) : 1;
  const double radius = (resampling.mode == Mode::kCubic ? 2 : 1) / narrowing;
  const int64_t taps = resampling.mode == Mode::kNearest ? 1 : 2 * static_cast<int64_t>(std::ceil(radius));
  LINNET_ASSIGN(const auto index_table, commands.constant(DataType::kInt32, {axis.to, taps}));
  auto* indices = reinterpret_cast<int32_t*>(index_table.data);
  if (resampling.mode == Mode::kNearest) {
    for (int64_t cell = 0; cell < axis.to; ++cell) {
      indices[cell] = clamped_cell(rounded(resampling, source_of(resampling, axis, cell)), axis);
    }
    return ResizeTables{index_table.view, {}};
  }

  LINNET_ASSIGN(const auto weight_table, commands.constant(DataType::kFloat32, {axis.to, taps}));
  auto* weights = reinterpret_cast<float*>(weight_table.data);
  for (int64_t cell = 0; cell < axis.to; ++cell, indices += taps, weights += taps) {
    fill_taps(resampling, axis, source_of(resampling, axis, cell), narrowing, {indices, indices + taps},
              {weights, weights + taps});
    skip_weightless_cells({indices, indices + taps}, {weights, weights + taps});
  }
  return ResizeTables{index_table.view, weight_table.view};
}

Result<View> inside_input(CommandList& commands, const Resampling& resampling, const ResizedAxis& axis) {
  LINNET_ASSIGN(const auto mask, commands.constant(DataType::kBool, {axis.to}));
  for (int64_t cell = 0; cell < axis.to; ++cell) {
    const float source = source_of(resampling, axis, cell);
    mask.data[cell] = static_cast<std::byte>(source >= 0 && source <= static_cast<float>(axis.from - 1));
  }
  return mask.view;
}

}  // namespace linnet::ops
