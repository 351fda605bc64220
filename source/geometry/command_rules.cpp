#include "geometry/command_rules.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/data_types.h"
#include "geometry/kept_commands.h"
#include "geometry/shapes.h"

namespace linnet {
namespace {

using enum DataType;

// The most that a window's stride, dilation or padding may be, so that positions cannot overflow.
constexpr int64_t kMaxWindowStep = INT32_MAX;

DataType compute_type(const View& view) { return view.type.compute_type(); }

bool is_real(const View& view) { return is_float(compute_type(view)); }

bool is_index(const View& view) { return compute_type(view) == kInt32 || compute_type(view) == kInt64; }

bool is(const View& view, const Shape& shape, DataType type) {
  return view.present() && view.shape == shape && compute_type(view) == type;
}

bool absent_or(const View& view, const Shape& shape, DataType type) {
  return !view.present() || is(view, shape, type);
}

Shape batch_of(const View& matrices) { return subshape(matrices.shape, 0, matrices.rank() - 2); }

bool is_sound(const Window& window, int64_t taps) {
  const auto within = [](int64_t value, int64_t least) { return value >= least && value <= kMaxWindowStep; };
  return window.size == taps && within(window.size, 1) && within(window.stride, 1) &&
         within(window.dilation, 1) && within(window.before, -kMaxWindowStep) &&
         within(window.after, -kMaxWindowStep);
}

// Each call operator says whether the command's views suit one kind.
struct Rules {
  const std::vector<View>& in;
  const std::vector<View>& outputs;
  const View& out = outputs.front();

  // Whether there is one output and `count` inputs, of which the first `required` are present.
  bool takes(size_t count, size_t required) const {
    return outputs.size() == 1 && in.size() == count &&
           std::all_of(in.begin(), in.begin() + static_cast<ptrdiff_t>(required),
                       std::mem_fn(&View::present));
  }

  bool are_images() const { return in[0].rank() == 4 && out.rank() == 4 && in[0].size(0) == out.size(0); }

  bool keeps_channels() const {
    return are_images() && in[0].size(3) == out.size(3) && compute_type(in[0]) == compute_type(out);
  }

  bool weighted(const Shape& scales) const {
    const DataType type = compute_type(out);
    const bool scaled = in[kScales].present();
    const View& zero_points = in[kZeroPoints];
    return compute_type(in[kInput]) == type && type != kBool && type != kComplex64 &&
           (scaled ? type == kFloat32 && is_integer(in[kWeights].type.data)
                   : compute_type(in[kWeights]) == type) &&
           absent_or(in[kBias], {out.size(-1)}, type) &&
           (absent_or(in[kScales], scales, kFloat32) || is(in[kScales], scales, kFloat16)) &&
           (!zero_points.present() ||
            (scaled && zero_points.shape == scales && !zero_points.type.quantized() &&
             (is_integer(zero_points.type.data) || is_float(zero_points.type.data))));
  }

  bool convolves(const Window& rows, const Window& columns, int64_t groups) const {
    if (!takes(kWeightedInputCount, 2) || !are_images() || in[kWeights].rank() != 4 || groups < 1)
      return false;
    const View& weights = in[kWeights];
    return is_sound(rows, weights.size(1)) && is_sound(columns, weights.size(2)) &&
           weights.size(0) == out.size(3) && out.size(3) % groups == 0 &&
           size_product(weights.size(3), groups) == in[kInput].size(3) && weighted({out.size(3)});
  }

  static bool indexes(const View& whole, const View& indices, const View& part, const Shape& extents) {
    return whole.rank() == 4 && part.rank() == 4 && whole.type.data == part.type.data && is_index(indices) &&
           with_size(part.shape, 2, extents.element_count()) == whole.shape &&
           indices.shape == joined(part.shape, {extents.rank()});
  }

  bool operator()(const Copy&) const {
    return takes(1, 1) && in[0].shape == out.shape && in[0].type.data == out.type.data;
  }

  bool operator()(const Elementwise& elementwise) const {
    std::vector<DataType> registers(in.size() + elementwise.program.size());
    size_t filled = 0;
    for (const View& input : in) {
      if (!input.present() || input.shape != out.shape) return false;
      registers[filled++] = compute_type(input);
    }
    for (const auto& [function, type, operands] : elementwise.program) {
      if (!trim::keeps_all(trim::needs_of(function.opcode))) return false;
      const int count = operand_count(function.opcode);
      if (*std::max_element(operands.begin(), operands.begin() + count) >= filled) return false;
      const DataType operand_type = registers[operands[count - 1]];
      const bool selects = function.opcode == Opcode::kSelect;
      if (count > 1 && registers[operands[count - 2]] != operand_type) return false;
      if (selects && registers[operands[0]] != kBool) return false;
      if (operand_type == kComplex64 || type == kComplex64) return false;
      const DataType result = is_comparison(function.opcode) ? kBool : operand_type;
      if (function.opcode != Opcode::kCast && type != result) return false;
      registers[filled++] = type;
    }
    return outputs.size() == 1 && !elementwise.program.empty() && registers.back() == compute_type(out);
  }

  bool operator()(const Reduce& reduce) const {
    if (!takes(1, 1) || in[0].rank() != out.rank() || compute_type(in[0]) == kComplex64) return false;
    int reduced = 0;
    for (int axis = 0; axis < out.rank(); ++axis) {
      if (out.size(axis) != in[0].size(axis) && out.size(axis) != 1) return false;
      reduced += out.size(axis) != in[0].size(axis) ? 1 : 0;
    }
    const bool finds_index = reduce.kind == Reduce::Kind::kArgMax || reduce.kind == Reduce::Kind::kArgMin;
    return finds_index ? reduced <= 1 && is_index(out) : compute_type(in[0]) == compute_type(out);
  }

  bool operator()(const MatMul& product) const {
    if (!takes(kWeightedInputCount, 2) || out.rank() < 2 || in[kInput].rank() < 2) return false;
    const int64_t depth = in[kInput].size(-1);
    const int64_t blocks = product.block_size > 0 ? divide_up(depth, product.block_size) : 1;
    return in[kInput].shape == joined(batch_of(out), {out.size(-2), depth}) &&
           in[kWeights].shape == joined(batch_of(out), {depth, out.size(-1)}) && product.block_size >= 0 &&
           weighted({blocks, out.size(-1)}) &&
           (product.input_block == 0 ||
            can_round_inputs(in[kInput], in[kWeights], out, product.block_size, product.input_block));
  }

  bool operator()(const Conv& conv) const {
    return convolves(conv.rows, conv.columns, conv.groups) &&
           (conv.input_block == 0 || (conv.input_block == kWholeInput &&
                                      can_round_inputs(in[kInput], in[kWeights], out, 0, kWholeInput)));
  }

  bool operator()(const DepthwiseConv& conv) const {
    return out.rank() == 4 && convolves(conv.rows, conv.columns, out.size(3)) && keeps_channels();
  }

  bool operator()(const Pool& pool) const {
    return takes(1, 1) && keeps_channels() && is_sound(pool.rows, pool.rows.size) &&
           is_sound(pool.columns, pool.columns.size);
  }

  bool operator()(const Resize&) const {
    if (!takes(Resize::kInputCount, 3) || !keeps_channels()) return false;
    const bool weighs = in[Resize::kRowWeights].present();
    for (const int axis : {0, 1}) {
      const View& indices = in[Resize::kRowIndices + axis];
      const View& weights = in[Resize::kRowWeights + axis];
      if (indices.rank() != 2 || !is(indices, {out.size(axis + 1), indices.size(1)}, kInt32)) return false;
      if (weighs ? !is(weights, indices.shape, kFloat32) : weights.present() || indices.size(1) != 1)
        return false;
    }
    return in[0].element_count() > 0 && (weighs || in[0].type.data == out.type.data);
  }

  bool operator()(const Sample&) const {
    return takes(Sample::kInputCount, 2) && out.rank() == 3 && in[0].rank() >= 3 && out.type == kFloat32 &&
           in[0].type == kFloat32 && in[0].size(0) == out.size(0) && in[0].size(-1) == out.size(2) &&
           in[1].type == kFloat32 && in[1].shape == with_size(out.shape, 2, in[0].rank() - 2);
  }

  bool operator()(const Softmax&) const {
    return takes(1, 1) && out.rank() > 0 && is_real(out) && is(in[0], out.shape, compute_type(out));
  }

  bool operator()(const Norm& norm) const {
    return takes(Norm::kInputCount, 1) && norm.axes >= 0 && norm.axes <= out.rank() && is_real(out) &&
           std::ranges::all_of(
               in, [&](const View& view) { return absent_or(view, out.shape, compute_type(out)); });
  }

  bool operator()(const Attention& attention) const {
    if (attention.window < 0 || attention.window > Attention::kFar) return false;
    if (!takes(Attention::kInputCount, 3) || out.rank() < 2 || in[Attention::kKey].rank() < 2) return false;
    const Shape batch = batch_of(out);
    const DataType type = compute_type(out);
    const int64_t keys = in[Attention::kKey].size(-2);
    const int64_t depth = in[Attention::kKey].size(-1);
    return is_real(out) && is(in[Attention::kQuery], joined(batch, {out.size(-2), depth}), type) &&
           is(in[Attention::kKey], joined(batch, {keys, depth}), type) &&
           is(in[Attention::kValue], joined(batch, {keys, out.size(-1)}), type) &&
           absent_or(in[Attention::kMask], joined(batch, {out.size(-2), keys}), type) &&
           std::all_of(in.begin() + Attention::kLength, in.end(), [&](const View& view) {
             return !view.present() || (is_index(view) && view.shape == batch);
           });
  }

  bool operator()(const Recurrent& layer) const {
    using enum Recurrent::Input;
    if (in.size() != kInputCount || outputs.size() != Recurrent::kOutputCount || out.rank() != 3)
      return false;
    const bool lstm = layer.cell == Recurrent::Cell::kLstm;
    const int64_t hidden = out.size(2);
    const int64_t gates = hidden * (lstm ? 4 : layer.cell == Recurrent::Cell::kGru ? 3 : 1);
    const Shape state{out.size(1), hidden};
    const DataType type = compute_type(out);
    return is_real(out) && is(in[kGates], with_size(out.shape, 2, gates), type) &&
           is(in[kRecurrence], {gates, hidden}, type) && absent_or(in[kHiddenBias], {hidden}, type) &&
           absent_or(in[kInitialHidden], state, type) && absent_or(in[kInitialCell], state, type) &&
           absent_or(in[kPeepholes], {3, hidden}, type) && absent_or(in[kLengths], {out.size(1)}, kInt32) &&
           is(outputs[Recurrent::kFinalHidden], state, type) &&
           (!lstm || is(outputs[Recurrent::kFinalCell], state, type));
  }

  bool operator()(const Gather& gather) const {
    return takes(2, 2) && indexes(in[0], in[1], out, gather.extents);
  }

  bool operator()(const Scatter& scatter) const {
    return takes(2, 2) && indexes(out, in[1], in[0], scatter.extents);
  }

  bool operator()(const Host&) const {
    return std::ranges::all_of(in, &View::is_dense) && std::ranges::all_of(outputs, &View::is_dense);
  }
};

}  // namespace

bool follows_rules(const Command& command) {
  return !command.outputs.empty() && (command.output().present() || command.as<Host>()) &&
         trim::visit_kept(Rules{command.inputs, command.outputs}, command);
}

}  // namespace linnet
