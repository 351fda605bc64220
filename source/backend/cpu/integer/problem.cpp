#include "backend/cpu/integer/problem.h"

#include "geometry/shapes.h"

namespace linnet::cpu::integer {
namespace {

View shaped_output(const Lowering& lowering, const Shape& shape) {
  const View& view = lowering.command.output();
  return *lowering.output(view, view.reshaped(shape) && is_consecutive(view, -1)).reshaped(shape);
}

// Rows of a matrix are one line of an image.
void set_line(Problem& problem, const View& matrix) {
  problem.input = matrix.with_axis_inserted(0).with_axis_inserted(0);
  problem.columns.outputs = matrix.size(0);
}

Problem matmul_problem(const Lowering& lowering) {
  const View& given = lowering.command.inputs[kWeights];
  const int64_t depth = given.size(-2);
  const int64_t filters = given.size(-1);
  const int64_t groups = given.element_count() / (depth * filters);
  const int64_t rows = lowering.command.output().element_count() / (groups * filters);
  const Shape matrices{groups, depth, filters};
  const View weights = *lowering.input(given, given.reshaped(matrices).has_value()).reshaped(matrices);
  const View input = shaped_input(lowering, lowering.command.inputs[kInput], {groups, rows, depth});
  const View output = shaped_output(lowering, {groups, rows, filters});
  Problem problem{.output = output.at(0, 0),
                  .weights = weights.permuted({0, 2, 1}).with_axis_inserted(2).with_axis_inserted(2),
                  .input_group_stride = input.stride(0),
                  .output_group_stride = output.stride(0)};
  set_line(problem, input.at(0, 0));
  return problem;
}

Problem conv_problem(const Lowering& lowering, const Conv& conv) {
  const View& weights = lowering.command.inputs[kWeights];
  const Shape& shape = lowering.command.output().shape;
  const int64_t filters = shape[kChannels] / conv.groups;
  const int64_t channels = weights.size(kChannels);
  const int64_t pixels = shape.element_count() / shape[kChannels];
  const View& given = lowering.command.inputs[kInput];
  const auto slide = [&](const Window& window, int axis) {
    return Slide{window.size, window.stride, window.dilation, window.before, shape[axis]};
  };
  Problem problem{.output = shaped_output(lowering, {pixels, shape[kChannels]}).sliced(1, 0, filters),
                  .weights = *weights.reshaped(joined({conv.groups}, with_size(weights.shape, 0, filters))),
                  .input_group_stride = channels,
                  .output_group_stride = filters};
  const View input = shaped_input(lowering, given, given.shape).sliced(kChannels, 0, channels);
  const bool pointwise = conv.rows == Window{} && conv.columns == Window{} &&
                         with_size(input.shape, kChannels, shape[kChannels]) == shape;
  if (const std::optional<View> matrix = pointwise ? input.reshaped({pixels, channels}) : std::nullopt) {
    set_line(problem, *matrix);
  } else {
    problem.input = input;
    problem.rows = slide(conv.rows, kRows);
    problem.columns = slide(conv.columns, kColumns);
    problem.transposed = conv.transposed;
  }
  return problem;
}

}  // namespace

Problem problem_of(const Lowering& lowering) {
  if (const auto* conv = lowering.command.as<Conv>()) return conv_problem(lowering, *conv);
  const auto* depthwise = lowering.command.as<DepthwiseConv>();
  if (depthwise == nullptr) return matmul_problem(lowering);
  return conv_problem(lowering,
                      {depthwise->rows, depthwise->columns, lowering.command.output().size(kChannels)});
}

}  // namespace linnet::cpu::integer
