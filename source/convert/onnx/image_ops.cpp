// Resampling, and the operators of detection models.
#include <algorithm>

#include "convert/onnx/node_context.h"
#include "convert/onnx/operators.h"

namespace linnet::onnx {
namespace {

// Upsample, and Resize in opset 10: coordinates are asymmetric, and the nearest element is the one below
// on an axis that grows and the one above on an axis that shrinks.
Term upsample(NodeContext& node) {
  const Term x = node.input(0);
  const Term scales = node.has("scales") ? node.floats(node.get_floats("scales")) : node.input(1);
  const bool nearest = node.get_choice("mode", {"nearest", "linear", "bilinear"}) == 0;
  const auto resized = [&](Term from, Term factors, std::string_view rounding) {
    return op(
        "Resize", {from, {}, factors},
        {{"mode", nearest ? "nearest" : "linear"}, {"coordinates", "asymmetric"}, {"rounding", rounding}});
  };
  const std::optional<std::vector<double>> known = scales.known_elements();
  const bool only_grows = node.proto().op_type == "Upsample" ||
                          (known && std::ranges::all_of(*known, [](double scale) { return scale >= 1; }));
  if (!nearest || only_grows) return resized(x, scales, "floor");
  return resized(resized(x, min(scales, 1), "ceil"), max(scales, 1), "floor");
}

Term resize(NodeContext& node) {
  constexpr int kCoordinatesOpset = 11;
  if (node.opset() < kCoordinatesOpset) return upsample(node);
  const std::string_view coordinates = node.get_string("coordinate_transformation_mode", "half_pixel");
  Attributes attributes{{"mode", node.get_string("mode", "nearest")},
                        {"coordinates", coordinates},
                        {"rounding", node.get_string("nearest_mode", "round_prefer_floor")},
                        {"cubic_a", node.get_float("cubic_coeff_a", -0.75F)},
                        {"exclude_outside", node.get_flag("exclude_outside")},
                        {"antialias", node.get_flag("antialias")},
                        {"outside", node.get_float("extrapolation_value", 0)},
                        {"aspect", node.get_string("keep_aspect_ratio_policy", "stretch")}};
  if (node.has("axes")) attributes.set({"axes", node.get_ints("axes")});
  const Term region = coordinates == "tf_crop_and_resize" ? node.optional_input(1) : Term{};
  return op("Resize", {node.input(0), node.optional_input(3), node.optional_input(2), region},
            std::move(attributes));
}

// Sample takes positions in elements, with the axes in the tensor's order. ONNX's run from -1 to 1, with
// the last axis first.
Term grid_sample(NodeContext& node) {
  constexpr std::string_view kModes[] = {"linear", "linear", "nearest", "cubic", "cubic"};
  const Term x = node.input(0);
  const bool corners = node.get_flag("align_corners");
  const DataType type = x.data_type() == DataType::kFloat64 ? DataType::kFloat64 : DataType::kFloat32;
  const Term grid = slice(cast(node.input(1), type), -1, -1, -kToEnd, -1);
  const Term sizes = cast(sizes_of(x, 2), type);
  const Term positions = corners ? (grid + 1) / 2 * (sizes - 1) : ((grid + 1) * sizes - 1) / 2;
  const size_t padding = node.get_choice("padding_mode", {"zeros", "border", "reflection"});
  const std::string_view outside[] = {"constant", "edge", corners ? "reflect" : "symmetric"};
  const Term samples =
      op("Sample", {cast(x, type), positions},
         {{"mode", kModes[node.get_choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"})]},
          {"outside", outside[padding]}});
  return cast(samples, x.data_type());
}

// The grid is a sum of one term for each axis, so only that sum is as large as the image. A flat image counts
// as one slice of a volume.
Term affine_grid(NodeContext& node) {
  const Term theta = node.wide_input(0);
  const Term sizes = slice(node.input(1), 0, 2, kToEnd);
  const Term volume = list(sizes, {1, sizes});
  const auto coefficients = [&](int64_t column) { return unsqueeze(gather(theta, column, 2), {2, 3, 4}); };
  // ONNX counts the axes from the last.
  const auto term_for = [&](int64_t axis) {
    const Term size = gather(volume, -1 - axis);
    const Term cells = cast(iota(size), theta.data_type());
    const Term length = cast(size, theta.data_type());
    const Term points =
        node.get_flag("align_corners") ? cells * 2 / max(length - 1, 1) - 1 : (cells * 2 + 1) / length - 1;
    return coefficients(axis) * reshape(points, {-1, repeated(1, node.integers({axis}))});
  };
  const Term by_slice = where(shape_of(sizes) > 2, term_for(2), 0) + coefficients(-1);
  const Term by_row = by_slice + term_for(1);
  return reshape(transpose(by_row + term_for(0), {0, 2, 3, 4, 1}),
                 {size_of(theta, 0), sizes, shape_of(sizes)});
}

// A kernel sliding over an image, for the operators that address each of its taps. Each has an entry for each
// axis.
struct Sliding {
  Term strides;
  Term dilations;
  Term padding_before;
  // How many places the kernel has.
  Term places;
};

Sliding slide(NodeContext& node, Term image, Term kernel) {
  const auto setting = [&](std::string_view name, int64_t fallback, int64_t sides) {
    return node.has(name) ? node.integers(node.get_ints(name))
                          : repeated(fallback, shape_of(image) * node.integer(sides));
  };
  const Term strides = setting("strides", 1, 1);
  const Term dilations = setting("dilations", 1, 1);
  const std::vector<Term> pads = split(setting("pads", 0, 2), 0, 2);
  const Term reach = (kernel - 1) * dilations + 1;
  return {strides, dilations, pads[0], (image + pads[0] + pads[1] - reach) / strides + 1};
}

// How many axes an image has, or else the most that it can have.
int64_t most_axes(Term image, Term kernel) {
  constexpr int64_t kMost = kMaxRank - 2;
  for (const Term& sizes : {image, kernel}) {
    const std::optional<Shape> shape = sizes.known_shape();
    if (shape && shape->valid()) return std::min(shape->element_count(), kMost);
  }
  return kMost;
}

// The taps are added up along one axis at a time, so no table has an entry for each pixel. Each axis takes
// the place of its taps, which needs no transposing. What falls in the padding is added to one more cell,
// which is cut off at the end.
Term col2im(NodeContext& node) {
  const Term columns = node.wide_input(0);
  const Term image = node.input(1);
  const Term kernel = node.input(2);
  const Sliding sliding = slide(node, image, kernel);
  const Term planes = list(columns, {size_of(columns, 0), size_of(columns, 1) / product(kernel)});

  Term sums = reshape(columns, {planes, product(kernel), product(sliding.places)});
  Term finished = product(planes);
  for (int64_t axis = 0, axes = most_axes(image, kernel); axis < axes; ++axis) {
    // An axis that is not there has one cell and one tap.
    const auto here = [&](Term sizes) { return product(slice(sizes, 0, axis, axis + 1)); };
    const auto after = [&](Term sizes) { return product(slice(sizes, 0, axis + 1, kToEnd)); };
    const Term size = here(image);
    const Term cells = unsqueeze(iota(here(kernel)) * here(sliding.dilations), {1, 2}) +
                       iota(here(sliding.places)) * here(sliding.strides) -
                       reduce("ReduceSum", slice(sliding.padding_before, 0, axis, axis + 1), {});
    // [taps along this axis, taps along the later ones, places along this axis]
    const Term targets = where(binary("And", cells >= 0, cells < size), cells, size) * after(kernel) +
                         unsqueeze(iota(after(kernel)), {1});
    const Term updates = reshape(sums, {finished, product(shape_of(targets)), after(sliding.places)});
    const Term indices = broadcast(unsqueeze(flattened(targets), {1}), {shape_of(updates)});
    const Term with_spare = here(image + 1);
    const Term zeros =
        filled(columns, 0, list(columns, {finished, with_spare * after(kernel), after(sliding.places)}));
    sums = op("ScatterElements", {zeros, indices, updates}, {{"axis", 1}, {"combine", "Add"}});
    finished = finished * with_spare;
  }
  const Term shape = list(columns, {planes, image});
  return op("Slice", {reshape(sums, {planes, image + 1}), shape * 0, shape});
}

// Samples the input under each shifted tap, which leaves a matrix product.
Term deform_conv(NodeContext& node) {
  enum Input { kX, kWeights, kOffsets, kBias, kMask };
  const Term x = node.wide_input(kX);
  const Term weights = node.input(kWeights);
  const int64_t groups = node.get_int("group", 1);
  const Term batch = size_of(x, 0);
  const Term image = sizes_of(x, 2);
  const Term kernel = sizes_of(weights, 2);
  const Sliding sliding = slide(node, image, kernel);
  const Term taps = product(kernel);
  const Term places = product(sliding.places);
  const Term images = batch * node.integer(node.get_int("offset_group", 1));

  const Term offsets =
      transpose(reshape(node.wide_input(kOffsets), {images, taps, shape_of(image), places}), {0, 1, 3, 2});
  // [taps, places, axes]: the cell of the image under each tap, which may lie in the padding.
  const Term cells =
      cast(unsqueeze(coordinates(kernel) * sliding.dilations - sliding.padding_before, {1}), x.data_type()) +
      cast(coordinates(sliding.places) * sliding.strides, x.data_type());
  Term samples = op("Sample", {reshape(x, {images, -1, image}), offsets + cells});
  if (node.optional_input(kMask)) samples = samples * reshape(node.input(kMask), {images, 1, taps, places});
  const Term filters = reshape(weights, {groups, -1, size_of(weights, 1) * taps});
  const Term sums =
      op("MatMul", {filters, reshape(samples, {batch, groups, -1, places})}, {}, x.value().type);
  const Term y = reshape(sums, {batch, size_of(weights, 0), sliding.places});
  return node.optional_input(kBias) ? y + along_axis(node.input(kBias), y, 1) : y;
}

Term roi_align(NodeContext& node) {
  constexpr int kHalfPixelOpset = 16;
  const bool half_pixel =
      node.opset() >= kHalfPixelOpset &&
      node.get_choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == 0;
  return op("RoiAlign", node.inputs(),
            {{"size", std::vector{node.get_int("output_height", 1), node.get_int("output_width", 1)}},
             {"scale", node.get_float("spatial_scale", 1)},
             {"samples", node.get_int("sampling_ratio", 0)},
             {"half_pixel", half_pixel},
             {"max", node.get_choice("mode", {"avg", "max"})}});
}

Term non_max_suppression(NodeContext& node) {
  const Term limit = node.optional_input(2) ? node.input(2) : node.integer(0);
  const Term overlap = node.optional_input(3) ? node.input(3) : node.scalar(DataType::kFloat32, 0);
  const std::vector<Term> found = op_with_outputs(
      "NonMaxSuppression", 2, {node.input(0), node.input(1), limit, overlap, node.optional_input(4)},
      {{"centered", node.get_flag("center_point_box")}, {"cut", 1}});
  return slice(found[0], 0, 0, found[1]);
}

constexpr Operator kOperators[] = {
    {"AffineGrid", affine_grid},
    {"Col2Im", col2im},
    {"DeformConv", deform_conv},
    {"GridSample", grid_sample},
    {"NonMaxSuppression", non_max_suppression},
    {"Resize", resize},
    {"RoiAlign", roi_align},
    {"Upsample", upsample},
    {"com.microsoft.GridSample", grid_sample},
};

}  // namespace

std::span<const Operator> image_operators() { return kOperators; }

}  // namespace linnet::onnx
