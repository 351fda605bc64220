// The sizes that layers, pools and other operators on images give.
//
// Most vision models are published with a free batch size, and many with a free height and width. These rules
// keep their channels known. Where a height has no formula, its symbol at least has a typical value.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "convert/symbolic/site.h"
#include "ops/window.h"

namespace linnet::symbolic {
namespace {

// Operators refuse larger windows and padding.
bool is_modest(int64_t number) { return number >= -ops::kLargestSetting && number <= ops::kLargestSetting; }

bool has_channels_first(const Site& site) { return site.node.attributes.get_bool("channels_first"); }

Size& channels_of(const Site& site, Sizes& x) { return has_channels_first(site) ? x[1] : x.back(); }

// `x` has at least three axes.
std::span<Size> spatial_sizes(const Site& site, Sizes& x) {
  return std::span(x).subspan(has_channels_first(site) ? 2 : 1, x.size() - 2);
}

// A size that is about `factor` times another.
Size roughly(const Site& site, const Size& size, double factor) {
  return site.shapes.new_symbol(site.shapes.typical(size) * factor);
}

std::optional<Window> window_along(const Site& site, size_t axis, size_t axes, std::optional<int64_t> taps) {
  const auto setting = [&](std::string_view name, size_t index, int64_t otherwise) {
    const std::span<const int64_t> list = site.node.attributes.get_ints(name);
    return index < list.size() ? list[index] : otherwise;
  };
  const Window window{taps.value_or(0), setting("strides", axis, 1), setting("dilations", axis, 1),
                      setting("pads", axis, 0), setting("pads", axes + axis, 0)};
  const std::array numbers{window.size, window.stride, window.dilation, window.before, window.after};
  const bool is_valid = std::min({window.size, window.stride, window.dilation}) >= 1;
  return is_valid && std::ranges::all_of(numbers, is_modest) ? std::optional(window) : std::nullopt;
}

Size positions_of(const Site& site, const Size& size, std::optional<Window> window) {
  if (!window) return site.shapes.new_symbol();
  const auto stride = static_cast<double>(window->stride);
  if (site.node.op == "ConvTranspose") return roughly(site, size, stride);
  if (site.node.attributes.get_string("padding", "explicit") != "explicit") {
    // Either kind of "same" padding gives as many positions as this much would.
    window->before = 0;
    window->after = window->reach() - 1;
  }
  if (window->stride == 1 && window->before + window->after == window->reach() - 1) return size;
  const int64_t count = size.number().value_or(0);
  const bool is_plain = is_modest(count) && count > 0 && !site.node.attributes.get_bool("ceil");
  const int64_t positions = is_plain ? ops::count_positions(*window, count, false) : 0;
  return positions > 0 ? positions : roughly(site, size, 1 / stride);
}

// Slides a window with `taps(axis)` taps along each spatial axis.
void slide(const Site& site, Sizes& x, const auto& taps) {
  const std::span<Size> sizes = spatial_sizes(site, x);
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    sizes[axis] = positions_of(site, sizes[axis], window_along(site, axis, sizes.size(), taps(axis)));
}

// The axes that are listed, or else all.
std::optional<Axes> listed_or_all(std::optional<Axes> axes, size_t rank) {
  if (!axes || !axes->empty()) return resolved(std::move(axes), rank);
  axes->resize(rank);
  std::iota(axes->begin(), axes->end(), 0);
  return axes;
}

Size scaled(const Site& site, const Size& size, double factor) {
  // A Resize multiplies in float32.
  constexpr double kLargestExact = 1 << 24;
  if (factor == 1) return size;
  const double product = factor * static_cast<double>(size.number().value_or(0));
  const bool is_exact = factor == std::floor(factor) && product > 0 && product <= kLargestExact;
  return is_exact ? static_cast<int64_t>(product) : roughly(site, size, factor);
}

}  // namespace

Inferred convolution(const Site& site, Sizes x) {
  Inferred weights = site.input(1);
  if (!weights || weights->size() != x.size() || x.size() < 3) return site.unknown(x.size());
  const std::span<Size> taps = spatial_sizes(site, *weights);
  slide(site, x, [&](size_t axis) { return taps[axis].number(); });
  const bool inputs_first = site.node.op == "ConvTranspose" && has_channels_first(site);
  channels_of(site, x) = site.or_unknown(
      inputs_first ? (*weights)[1].times(site.node.attributes.get_int("groups", 1)) : weights->front());
  return x;
}

Inferred pool(const Site& site, Sizes x) {
  const std::span<const int64_t> taps = site.node.attributes.get_ints("size");
  if (taps.empty() || taps.size() + 2 != x.size()) return site.unknown(x.size());
  slide(site, x, [&](size_t axis) { return taps[axis]; });
  return x;
}

Inferred resize(const Site& site, Sizes x) {
  enum Input { kSizes = 1, kScales };
  const std::span<const int64_t> named = site.node.attributes.get_ints("axes");
  const std::optional<Axes> axes = listed_or_all(Axes(named.begin(), named.end()), x.size());
  if (!axes) return site.unknown(x.size());
  const std::optional<Elements> sizes = site.has_input(kSizes) ? site.list(kSizes) : Elements();
  const std::vector<double> scales = site.shapes.reals(operand(site.node, kScales));
  const bool by_sizes = sizes && sizes->size() == axes->size() &&
                        site.node.attributes.get_string("aspect", "stretch") == "stretch";
  const bool by_scales = sizes && sizes->empty() && scales.size() == axes->size();
  for (size_t place = 0; place < axes->size(); ++place) {
    Size& size = x[(*axes)[place]];
    size = by_scales ? scaled(site, size, scales[place])
                     : site.or_unknown(by_sizes ? (*sizes)[place] : std::nullopt);
  }
  return x;
}

Inferred pad(const Site& site, Sizes x) {
  enum Input { kPads = 1, kAxes = 3 };
  const std::optional<Axes> axes = listed_or_all(
      site.has_input(kAxes) ? site.shapes.numbers(operand(site.node, kAxes)) : Axes(), x.size());
  const std::optional<Elements> pads = site.list(kPads);
  if (!axes || !pads || pads->size() != 2 * axes->size()) return site.unknown(x.size());
  const auto modest_pad = [&](size_t place) {
    const std::optional<int64_t> number = (*pads)[place] ? (*pads)[place]->number() : std::nullopt;
    return number && is_modest(*number) ? number : std::nullopt;
  };
  for (size_t place = 0; place < axes->size(); ++place) {
    Size& size = x[(*axes)[place]];
    const std::optional<int64_t> before = modest_pad(place);
    const std::optional<int64_t> after = modest_pad(place + axes->size());
    size = before >= 0 && after >= 0 ? site.shapes.sum(size, *before + *after) : roughly(site, size, 1);
  }
  return x;
}

Inferred space_and_depth(const Site& site, Sizes x) {
  const int64_t block = site.node.attributes.get_int("block");
  if (x.size() < 3 || block < 1 || !is_modest(block)) return site.unknown(x.size());
  const bool to_space = site.node.op == "DepthToSpace";
  const auto change = [&](Size& size, int64_t factor, bool grows) {
    const std::optional<Size> exact = grows ? size.times(factor) : size.over(factor);
    size = exact ? *exact : roughly(site, size, std::pow(factor, grows ? 1 : -1));
  };
  for (Size& size : spatial_sizes(site, x)) change(size, block, to_space);
  change(channels_of(site, x), block * block, !to_space);
  return x;
}

}  // namespace linnet::symbolic
