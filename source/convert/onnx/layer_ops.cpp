// Convolutions, matrix products and pooling.
#include <algorithm>

#include "convert/onnx/layers.h"
#include "convert/onnx/operators.h"

namespace linnet::onnx {
namespace {

constexpr int64_t kFirstSpatialAxis = 2;

Term conv(NodeContext& node) { return convolve(node, node.input(0), node.input(1), node.optional_input(2)); }

Term conv_transpose(NodeContext& node) {
  Attributes attributes = window_of(node);
  attributes.set({"groups", node.get_int("group", 1)});
  if (node.has("output_padding")) attributes.set({"output_padding", node.get_ints("output_padding")});
  Term output_size;
  if (!node.get_ints("output_shape").empty()) {
    // The size decides the pads, whose odd cell goes first unless the node says SAME_UPPER.
    output_size = node.integers(node.get_ints("output_shape"));
    attributes.erase("pads");
    if (!attributes.has("padding")) attributes.set({"padding", "same_lower"});
  }
  return op("ConvTranspose", {node.input(0), node.input(1), node.optional_input(2), output_size},
            std::move(attributes));
}

Term causal_conv_with_state(NodeContext& node) {
  const Term x = node.input(0);
  const Term weights = node.input(1);
  const int64_t dilation = node.get_int("dilation", 1);
  const Term history = (size_of(weights, 2) - 1) * node.integer(dilation);
  const Term past =
      node.optional_input(3) ? node.input(3) : filled(x, 0, list(x, {sizes_of(x, 0, 2), history}));
  const Term samples = concat({past, x}, 2);
  node.set_output(1, slice(samples, 2, size_of(x, 2), kToEnd));

  Attributes attributes{{"channels_first", 1}, {"dilations", std::vector{dilation}}};
  if (node.get_choice("activation", {"none", "silu", "swish"}) != 0) attributes.set({"activation", "Swish"});
  // One cell of padding lets the kernel fit even if there are no new samples.
  attributes.set({"pads", std::vector<int64_t>{0, 1}});
  return slice(op("Conv", {samples, weights, node.optional_input(2)}, std::move(attributes)), 2, 0, -1);
}

Term general_matmul(NodeContext& node) {
  return gemm(node, node.input(0), node.input(1), node.optional_input(2), node.get_float("beta", 1));
}

// Every row meets each matrix that may be needed, and the products that it asked for are picked. Those
// matrices are the ones that the rows name if they are few, and otherwise all, so the weights are never
// copied twice.
Term grouped_matmul(NodeContext& node) {
  const Term groups = cast(node.input(2), DataType::kInt64);
  const Term choices = product(shape_of(groups));
  const Term group_count = size_of(node.input(1), 0);
  const Term are_few = choices < group_count;
  const Term needed = concat(
      {slice(flattened(groups), 0, 0, where(are_few, choices, 0)), iota(where(are_few, 0, group_count))}, 0);
  const Term products = op("MatMul", {node.wide_input(0), gather(node.input(1), needed)},
                           {{"transpose_b", node.get_flag("transB")}});
  const Term matrices = where(are_few, reshape(iota(choices), {shape_of(groups)}), groups);
  const Term rows = broadcast(unsqueeze(iota(size_of(groups, 0)), {1}), {shape_of(groups)});
  const Term result = op("GatherNd", {products, concat({unsqueeze(matrices, {2}), unsqueeze(rows, {2})}, 2)});
  return node.optional_input(3) ? result + gather(node.input(3), groups) : result;
}

// Positions in the flattened `x`, with its spatial axes counted from the first instead of from the last.
Term in_column_major_order(Term positions, Term x) {
  const Term sizes = sizes_of(x, kFirstSpatialAxis);
  const Term backwards = slice(sizes, 0, -1, kToStart, -1);
  const Term reordered = flattened(op("Transpose", {reshape(iota(product(sizes)), {backwards})}));
  const Term inside = binary("Mod", positions, product(sizes));
  return positions - inside + gather(reordered, inside);
}

Term max_pool(NodeContext& node) {
  const Term x = node.input(0);
  std::vector<Term> results = op_with_outputs("MaxPool", node.wants_output(1) ? 2 : 1, {x}, pool_of(node));
  if (node.wants_output(1) && node.get_flag("storage_order"))
    results[1] = in_column_major_order(results[1], x);
  return node.set_outputs(results);
}

Term channels_last_max_pool(NodeContext& node) {
  return op("MaxPool", {node.input(0)}, pool_of(node, false));
}

Term max_unpool(NodeContext& node) {
  const Term x = node.input(0);
  Term shape = node.optional_input(2);
  if (!shape) {
    const Term strides = node.has("strides") ? node.integers(node.get_ints("strides")) : node.integer(1);
    Term sizes =
        (sizes_of(x, kFirstSpatialAxis) - 1) * strides + node.integers(node.get_ints("kernel_shape"));
    if (node.has("pads")) {
      const std::vector<Term> pads = split(node.integers(node.get_ints("pads")), 0, 2);
      sizes = sizes - pads[0] - pads[1];
    }
    shape = list(x, {sizes_of(x, 0, kFirstSpatialAxis), sizes});
  }
  return reshape(
      op("ScatterElements", {filled(x, 0, product(shape)), flattened(node.input(1)), flattened(x)}), {shape});
}

Term float_average_pool(NodeContext& node) {
  // Here ONNX's own tests count the cells that ceil_mode adds. With `pads`, and in ONNX Runtime, they never
  // count.
  const bool dilated = std::ranges::any_of(node.get_ints("dilations"), [](int64_t step) { return step > 1; });
  if (dilated && node.get_flag("ceil_mode") && node.get_flag("count_include_pad") && !node.has("pads")) {
    return node.refuse(ErrorCode::kUnsupported,
                       "with dilations, ceil_mode and count_include_pad, runtimes disagree on the divisor "
                       "unless the node has pads");
  }
  return average_pool(node, node.input(0), true);
}

Term powers(NodeContext& node) {
  return binary("Pow", op("Abs", {node.wide_input(0)}), static_cast<double>(node.get_int("p", 2)));
}

Term root(NodeContext& node, Term sum) {
  return binary("Pow", sum, 1 / static_cast<double>(node.get_int("p", 2)));
}

// A window's sum is its average times its cells. Windows that ceil_mode adds reach past the padding and
// would be averaged over fewer, so the input is given zeros for them to cover.
Term lp_pool(NodeContext& node) {
  Term x = powers(node);
  double cells = 1;
  for (const int64_t size : node.get_ints("kernel_shape")) cells *= static_cast<double>(size);
  Attributes attributes = pool_of(node);
  attributes.set({"ceil", false});
  attributes.set({"overhang", "pad"});
  attributes.set({"count_padding", 1});
  if (!node.get_flag("ceil_mode") || !node.has("strides") || attributes.has("padding")) {
    return root(node, op("AveragePool", {x}, attributes) * cells);
  }
  const Term shape = shape_of(op("AveragePool", {x}, pool_of(node)));
  const Term extra = node.integers(node.get_ints("strides")) - 1;
  x = op("Pad", {x, list(x, {extra * 0, extra}), {}, axes_from(x, kFirstSpatialAxis)});
  return root(node, op("Slice", {op("AveragePool", {x}, attributes), shape * 0, shape}) * cells);
}

Term over_space(std::string_view name, Term x) { return reduce(name, x, axes_from(x, kFirstSpatialAxis)); }

Term global_average_pool(NodeContext& node) { return over_space("ReduceMean", node.input(0)); }
Term global_max_pool(NodeContext& node) { return over_space("ReduceMax", node.input(0)); }
Term global_lp_pool(NodeContext& node) { return root(node, over_space("ReduceSum", powers(node))); }

constexpr std::string_view kUpTo3d = "One to three spatial axes.";

constexpr Operator kOperators[] = {
    {"AveragePool", float_average_pool,
     "One to three spatial axes. With `dilations`, `ceil_mode` and `count_include_pad` together, it needs "
     "`pads`."},
    {"CausalConvWithState", causal_conv_with_state},
    {"Conv", conv, kUpTo3d},
    {"ConvTranspose", conv_transpose, kUpTo3d},
    {"Gemm", general_matmul},
    {"GlobalAveragePool", global_average_pool},
    {"GlobalLpPool", global_lp_pool},
    {"GlobalMaxPool", global_max_pool},
    {"GroupedMatMul", grouped_matmul},
    {"LpPool", lp_pool, kUpTo3d},
    {"MatMul", same_operator},
    {"MaxPool", max_pool, kUpTo3d},
    {"MaxUnpool", max_unpool},
    {"com.microsoft.NhwcMaxPool", channels_last_max_pool},
};

}  // namespace

std::span<const Operator> layer_operators() { return kOperators; }

}  // namespace linnet::onnx
