// Softmax and Norm.
#include "backend/cpu/vector/commands.h"
#include "backend/cpu/vector/elementwise.h"
#include "backend/cpu/vector/lines_step.h"
#include "geometry/shapes.h"

namespace linnet::cpu {
namespace {

class SoftmaxStep final : public LinesStep {
 public:
  SoftmaxStep(const Lowering& lowering, const Softmax& softmax, const LineLayout& layout, bool across)
      : LinesStep(layout, across, lowering.threads(), /*cycles=*/24), softmax_(softmax) {
    const StatisticsKernels& table = kernels<StatisticsKernels>(lowering.isa());
    function_ = across ? table.softmax_across : table.softmax_along;
    kernel = across ? "softmax columns" : "softmax rows";
  }

 private:
  void run_at(Cursor& cursor, std::byte* /*scratch*/) override {
    function_(lines_at(cursor), softmax_.scale, softmax_.logarithm);
  }

  Softmax softmax_;
  void (*function_)(const Lines&, float, bool);
};

class NormStep final : public LinesStep {
 public:
  NormStep(const Lowering& lowering, const Norm& norm, const LineLayout& layout)
      : LinesStep(layout, false, lowering.threads(), /*cycles=*/10),
        function_(kernels<StatisticsKernels>(lowering.isa()).normalize_along),
        settings_{.scale_stride = in_floats(layout.across.strides[kScale]),
                  .shift_stride = in_floats(layout.across.strides[kShift]),
                  .epsilon = norm.epsilon,
                  .centered = norm.centered} {
    kernel = "norm rows";
  }

 private:
  static constexpr int kScale = kInput + 1;
  static constexpr int kShift = kInput + 2;

  void run_at(Cursor& cursor, std::byte* /*scratch*/) override {
    Normalization settings = settings_;
    settings.scale = cursor.at<float>(kScale);
    settings.shift = cursor.at<float>(kShift);
    function_(lines_at(cursor), settings);
  }

  void (*function_)(const Lines&, const Normalization&);
  Normalization settings_;
};

// The views with their last `axes` axes as one of consecutive floats, if they are all that simple.
std::optional<std::vector<View>> as_rows(std::vector<View> views, int axes) {
  const Shape whole = views[0].shape;
  if (axes == 0) return std::nullopt;
  Shape shape = subshape(whole, 0, whole.rank() - axes);
  shape.push_back(subshape(whole, whole.rank() - axes, whole.rank()).element_count());
  for (View& view : views) {
    if (!view.present()) continue;
    const std::optional<View> rows = view.reshaped(shape);
    if (!rows || !is_consecutive(*rows, -1) || view.type != DataType::kFloat32) return std::nullopt;
    view = *rows;
  }
  return views;
}

// Writes a program on floats, whose inputs are broadcast to its output.
class FloatProgram {
 public:
  FloatProgram(std::initializer_list<View> inputs, const View& output)
      : command_{Elementwise{}, {}, {output}} {
    for (const View& input : inputs) {
      if (input.present()) command_.inputs.push_back(input.broadcast_to(output.shape));
    }
  }

  // Applies a function to the last result, or at first to input 0, and to the next unused input.
  FloatProgram& then(Function function) {
    auto& program = std::get<Elementwise>(command_.kind).program;
    program.push_back(
        {function, DataType::kFloat32, {last_, operand_count(function.opcode) == 2 ? ++used_ : last_}});
    last_ = static_cast<uint8_t>(command_.inputs.size() + program.size() - 1);
    return *this;
  }
  // The same, unless that input was left out.
  FloatProgram& then(Opcode opcode, const View& optional) {
    return optional.present() ? then(opcode) : *this;
  }

  void add_to(const Lowering& lowering) const {
    lowering.add(make_elementwise_step(lowering.isa(), lowering.threads(), command_));
  }

 private:
  Command command_;
  uint8_t last_ = 0;
  uint8_t used_ = 0;
};

// For any layout, such as that of a group norm on channels-last data, without transposing it.
void lower_norm_in_passes(const Lowering& lowering, const Norm& norm) {
  CommandList& list = lowering.list();
  const View input = lowering.float_input(lowering.command.inputs[Norm::kData]);
  const View& scale = lowering.command.inputs[Norm::kScale];
  const View& shift = lowering.command.inputs[Norm::kShift];
  Shape shape = input.shape;
  for (int axis = shape.rank() - norm.axes; axis < shape.rank(); ++axis) shape[axis] = 1;
  const auto statistic = [&] { return list.temporary_like(input, DataType::kFloat32, shape); };

  const View mean = norm.centered ? statistic() : View{};
  if (norm.centered) lower_reduce(lowering, Reduce::Kind::kMean, input, mean);
  const View squares = list.temporary_like(input, DataType::kFloat32, input.shape);
  FloatProgram({input, mean}, squares).then(Opcode::kSub, mean).then(Opcode::kSquare).add_to(lowering);
  const View variance = statistic();
  lower_reduce(lowering, Reduce::Kind::kMean, squares, variance);
  const View inverse = statistic();
  FloatProgram({variance}, inverse)
      .then({Opcode::kLinear, 1, norm.epsilon})
      .then(Opcode::kRsqrt)
      .add_to(lowering);
  FloatProgram({input, mean, inverse, scale, shift}, lowering.command.output())
      .then(Opcode::kSub, mean)
      .then(Opcode::kMul)
      .then(Opcode::kMul, scale)
      .then(Opcode::kAdd, shift)
      .add_to(lowering);
}

}  // namespace

void lower_softmax(const Lowering& lowering, const Softmax& softmax) {
  // Many rows this short are worth transposing, so that each has a lane and not a vector.
  constexpr int64_t kShortRow = 6;
  constexpr int64_t kManyRows = 32;
  const View& input = lowering.command.inputs[0];
  const View& output = lowering.command.output();
  const int last = input.rank() - 1;
  const bool many_rows = input.element_count() / input.size(last) >= kManyRows;
  if (many_rows && (input.size(last) <= kShortRow || !is_consecutive(input, last))) {
    LineLayout layout({output, input}, last);
    if (input.type != DataType::kFloat32 || output.type != DataType::kFloat32 ||
        !layout.consecutive_across(0) || !layout.consecutive_across(1)) {
      const View to = output.with_axis_moved(last, 0);
      const View from = input.with_axis_moved(last, 0);
      layout = LineLayout(
          {lowering.float_output(to, to.is_dense()), lowering.float_input(from, from.is_dense())}, 0);
    }
    return lowering.add(std::make_unique<SoftmaxStep>(lowering, softmax, layout, true));
  }
  const LineLayout layout({lowering.float_output(output, is_consecutive(output, last)),
                           lowering.float_input(input, is_consecutive(input, last))},
                          last);
  lowering.add(std::make_unique<SoftmaxStep>(lowering, softmax, layout, false));
}

void lower_norm(const Lowering& lowering, const Norm& norm) {
  const std::vector<View>& inputs = lowering.command.inputs;
  const auto rows =
      as_rows({lowering.command.output(), inputs[Norm::kData], inputs[Norm::kScale], inputs[Norm::kShift]},
              norm.axes);
  if (!rows) return lower_norm_in_passes(lowering, norm);
  lowering.add(std::make_unique<NormStep>(lowering, norm, LineLayout(*rows, rows->front().rank() - 1)));
}

}  // namespace linnet::cpu
