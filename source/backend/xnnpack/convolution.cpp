// Conv, DepthwiseConv and MatMul as XNNPACK's convolutions. A MatMul is one with a 1x1 kernel, which
// unlike the fully connected operator takes a scale per channel.
#include <algorithm>
#include <cmath>

#include "backend/xnnpack/nodes.h"
#include "base/data_types.h"
#include "geometry/quantize.h"

namespace linnet::xnnpack {
namespace {

// The range of input scale * weight scale / output scale that the integer kernels take.
constexpr float kSmallestRescale = 0x1p-32F;
constexpr float kLargestRescale = 0x1p8F;
// The bias shares an int32 with the sum of products, so each may have half.
constexpr double kLargestBias = 0x1p30;
constexpr int64_t kLongestIntegerSum = int64_t{1} << 14;

struct Convolution {
  int64_t channels() const { return y.size(-1); }

  double real_at(const View& vector, int64_t channel) const {
    return load_real(vector.type.data, list->buffer(vector).data.data(),
                     vector.offset + channel * vector.stride(-1));
  }
  float weight_scale(int64_t channel) const {
    return scales.present() ? static_cast<float>(real_at(scales, channel)) : weights.type.scale;
  }
  double stored_bias(int64_t channel) const {
    const double real = bias.present() ? real_at(bias, channel) : 0;
    return y.type.quantized()
               ? std::nearbyint(real / (static_cast<double>(x.type.scale) * weight_scale(channel)))
               : real;
  }

  const CommandList* list;
  View x;
  View y;
  // [O,KH,KW,C], or [1,KH,KW,O] if depthwise.
  View weights;
  View bias;
  View scales;
  Conv settings{};
  bool depthwise = false;
  Sliding rows{};
  Sliding columns{};
};

Result<Convolution> read_convolution(const Command& command, const CommandList& list) {
  const std::vector<View>& inputs = command.inputs;
  Convolution conv{&list, inputs[kInput], command.output(), inputs[kWeights], inputs[kBias], inputs[kScales]};
  for (const View& view : {conv.weights, conv.bias, conv.scales}) {
    if (view.present() && !list.is_constant(view))
      return decline("it needs constant weights and a constant bias");
  }
  if (inputs[kZeroPoints].present()) return decline("it has no zero points per channel");
  if (input_block_of(command) != 0) return decline("it does not round inputs to 8 bits");

  if (const auto* product = command.as<MatMul>()) {
    if (conv.y.rank() > 2 || product->block_size != 0)
      return decline("it has no batches, and no blocks of weights");
    for (View* view : {&conv.x, &conv.y}) *view = view->with_axis_inserted(0).with_axis_inserted(0);
    conv.weights = conv.weights.with_axis_moved(1, 0).with_axis_inserted(1).with_axis_inserted(1);
    conv.settings.activation = product->activation;
  } else if (const auto* depthwise = command.as<DepthwiseConv>()) {
    conv.weights = conv.weights.permuted({3, 1, 2, 0});
    conv.settings = {
        .rows = depthwise->rows, .columns = depthwise->columns, .activation = depthwise->activation};
    conv.depthwise = true;
  } else {
    conv.settings = *command.as<Conv>();
  }
  const Conv& settings = conv.settings;
  LINNET_ASSIGN(conv.rows, sliding_for(settings.rows, conv.x.size(1), conv.y.size(1), settings.transposed));
  LINNET_ASSIGN(conv.columns,
                sliding_for(settings.columns, conv.x.size(2), conv.y.size(2), settings.transposed));
  return conv;
}

Status check_float(const Convolution& conv) {
  const DataType weights = conv.weights.type.data;
  if (conv.x.type.quantized() || (weights != DataType::kFloat32 && weights != DataType::kFloat16)) {
    return decline("a float32 result needs a float32 input and float weights");
  }
  const std::optional<Function>& activation = conv.settings.activation;
  if (!activation || (activation->opcode == Opcode::kClamp ? activation->alpha < activation->beta
                                                           : has_unary(*activation))) {
    return {};
  }
  return fail(ErrorCode::kUnsupported, "it has no such {}", to_string(activation->opcode));
}

Status check_quantized(const Convolution& conv) {
  const View& weights = conv.weights;
  const DataType type = conv.y.type.data;
  const bool is_signed = type == DataType::kInt8;
  if (!conv.x.type.quantized() || conv.x.type.data != type || weights.type.data != type ||
      conv.settings.transposed || (is_signed ? weights.type.zero_point != 0 : conv.scales.present())) {
    return decline("it has no convolution with this quantization");
  }
  if (weights.element_count() / conv.channels() > kLongestIntegerSum)
    return decline("its sums could overflow");
  // Some of its kernels add two products in 16 bits, which only -128 times -128 overflows.
  const auto [first, last] = weights.extent();
  const std::byte* data = conv.list->buffer(weights).data.data();
  if (is_signed && std::find(data + first, data + last, static_cast<std::byte>(INT8_MIN)) != data + last) {
    return decline("its int8 kernels need weights above -128");
  }

  const Function activation = conv.settings.activation.value_or(Opcode::kClamp);
  if (activation.opcode != Opcode::kClamp ||
      quantize(activation.alpha, conv.y.type) >= quantize(activation.beta, conv.y.type)) {
    return decline("its only quantized activation is a clamp");
  }
  for (int64_t channel = 0; channel < conv.channels(); ++channel) {
    const float sum_scale = conv.x.type.scale * conv.weight_scale(channel);
    const float rescale = sum_scale / conv.y.type.scale;
    if (!std::isnormal(conv.weight_scale(channel)) || !std::isnormal(sum_scale) ||
        !(rescale >= kSmallestRescale && rescale < kLargestRescale &&
          std::abs(conv.stored_bias(channel)) < kLargestBias)) {
      return decline("the scales or the bias are beyond its integer kernels");
    }
  }
  return {};
}

// One scale for each channel, times `factor`, or none if the weights have only one.
std::vector<float> channel_scales(const Convolution& conv, float factor) {
  std::vector<float> scales(conv.scales.present() ? conv.channels() : 0);
  for (int64_t channel = 0; channel < std::ssize(scales); ++channel)
    scales[channel] = factor * conv.weight_scale(channel);
  return scales;
}

uint32_t define_weights(Subgraph& subgraph, const Convolution& conv) {
  const View& weights = conv.weights;
  const bool widens = weights.type.data == DataType::kFloat16;
  const auto [id, data] = subgraph.constant(widens ? ElementType() : weights.type, weights.shape,
                                            channel_scales(conv, 1), conv.depthwise ? weights.rank() - 1 : 0);
  if (data == nullptr) return id;
  copy_elements(weights, conv.list->buffer(weights).data.data(), View::dense(0, weights.type, weights.shape),
                data);
  // In place, from the end.
  for (int64_t i = weights.element_count() - 1; widens && i >= 0; --i) {
    store_real(DataType::kFloat32, data, i, load_real(DataType::kFloat16, data, i));
  }
  return id;
}

uint32_t define_bias(Subgraph& subgraph, const Convolution& conv) {
  ElementType type;
  if (conv.y.type.quantized()) type = {DataType::kInt32, conv.x.type.scale * conv.weights.type.scale};
  const auto [id, data] = subgraph.constant(type, {conv.channels()}, channel_scales(conv, conv.x.type.scale));
  for (int64_t channel = 0; data != nullptr && channel < conv.channels(); ++channel) {
    store_real(type.data, data, channel, conv.stored_bias(channel));
  }
  return id;
}

void define_convolution(Subgraph& subgraph, const Convolution& conv, uint32_t input, uint32_t output) {
  const Function activation = conv.settings.activation.value_or(Opcode::kClamp);
  const bool fuses = activation.opcode == Opcode::kClamp;
  const float limit = activation.opcode == Opcode::kSigmoid ? kSigmoidLimit : INFINITY;
  const Function clamp = fuses ? activation : Function(Opcode::kClamp, -limit, limit);
  const uint32_t sums = fuses ? output : subgraph.value(conv.y.type, conv.y.shape);
  const uint32_t weights = define_weights(subgraph, conv);
  const uint32_t bias = define_bias(subgraph, conv);
  const Sliding& rows = conv.rows;
  const Sliding& columns = conv.columns;
  const auto groups = static_cast<uint32_t>(conv.settings.groups);
  if (conv.depthwise) {
    subgraph.note(xnn_define_depthwise_convolution_2d(
        subgraph.get(), rows.before, columns.after, rows.after, columns.before, rows.size, columns.size,
        rows.stride, columns.stride, rows.dilation, columns.dilation, 1, conv.channels(), clamp.alpha,
        clamp.beta, input, weights, bias, sums, 0));
  } else if (conv.settings.transposed) {
    subgraph.note(xnn_define_deconvolution_2d(
        subgraph.get(), rows.before, columns.after, rows.after, columns.before, rows.extra, columns.extra,
        rows.size, columns.size, rows.stride, columns.stride, rows.dilation, columns.dilation, groups,
        conv.weights.size(-1), conv.channels() / groups, clamp.alpha, clamp.beta, input, weights, bias, sums,
        0));
  } else {
    subgraph.note(xnn_define_convolution_2d(
        subgraph.get(), rows.before, columns.after, rows.after, columns.before, rows.size, columns.size,
        rows.stride, columns.stride, rows.dilation, columns.dilation, groups, conv.weights.size(-1),
        conv.channels() / groups, clamp.alpha, clamp.beta, input, weights, bias, sums, 0));
  }
  if (!fuses) define_unary(subgraph, activation, sums, output);
}

}  // namespace

Result<Node> convolution_node(const Command& command, const CommandList& list) {
  LINNET_ASSIGN(const Convolution conv, read_convolution(command, list));
  LINNET_TRY(conv.y.type.quantized() ? check_quantized(conv) : check_float(conv));
  return Node{
      {conv.x}, conv.y, [conv](Subgraph& subgraph, std::span<const uint32_t> inputs, uint32_t output) {
        define_convolution(subgraph, conv, inputs[0], output);
      }};
}

}  // namespace linnet::xnnpack
