#include "backend/cpu/integer/filters.h"

#include <bit>
#include <climits>
#include <cmath>
#include <cstring>

#include "backend/cpu/integer/byte_types.h"
#include "backend/cpu/kernels/dense/pixels.h"
#include "backend/cpu/kernels/integer/product.h"

namespace linnet::cpu::integer {
namespace {

constexpr int64_t kLargestProduct = UINT8_MAX * UINT8_MAX;
// A sum and a bias that are each at most this many steps cannot overflow an int32 together, and a bias
// that is cut down to twice this still saturates whatever the sum.
constexpr double kMostSteps = 0x1p29;

std::optional<Function> activation_of(const Command& command) {
  if (const auto* conv = command.as<Conv>()) return conv->activation;
  if (const auto* depthwise = command.as<DepthwiseConv>()) return depthwise->activation;
  return command.as<MatMul>()->activation;
}

float on_quantum(double value) {
  return static_cast<float>(std::nearbyint(value / kTermQuantum) * kTermQuantum);
}

// Always with the baseline's kernel, so that the bits do not depend on the instruction set.
void activate(float* values, int64_t count, const Activation& activation) {
  kernels<PixelKernels>(Isa::kBaseline).activate({values, count, 1, count}, activation);
}

// Stores are what limits this, so they are a word at a time.
void gather_bytes(const uint8_t* from, int64_t stride, uint8_t flip, int64_t count, int8_t* to) {
  if (stride == 1 && flip == 0) {
    std::memcpy(to, from, count);
    return;
  }
  static_assert(std::endian::native == std::endian::little);
  constexpr int kWordBytes = sizeof(uint64_t);
  const uint64_t flips = UINT64_MAX / UINT8_MAX * flip;
  int64_t k = 0;
  for (; k + kWordBytes <= count; k += kWordBytes) {
    const uint8_t* first = from + k * stride;
    uint64_t word = 0;
    if (stride == 1) {
      std::memcpy(&word, first, kWordBytes);
    } else {
#pragma GCC unroll 8
      for (int byte = 0; byte < kWordBytes; ++byte) word |= uint64_t{first[byte * stride]} << byte * CHAR_BIT;
    }
    word ^= flips;
    std::memcpy(to + k, &word, kWordBytes);
  }
  for (; k < count; ++k) to[k] = static_cast<int8_t>(from[k * stride] ^ flip);
}

}  // namespace

View shaped_input(const Lowering& lowering, const View& view, const Shape& shape) {
  const bool forward = view.extent().first == view.offset;
  return *lowering.input(view, forward && view.reshaped(shape) && is_consecutive(view, -1)).reshaped(shape);
}

ByteImage image_of(const View& input, bool signed_inputs) {
  return {.height = input.size(kRows),
          .width = input.size(kColumns),
          .channels = input.size(kChannels),
          .row_stride = input.stride(kRows),
          .pixel_stride = input.stride(kColumns),
          .zero = static_cast<uint8_t>(input.type.zero_point),
          .flip = (input.type.data == DataType::kInt8) == signed_inputs ? uint8_t{0} : kSignFlip};
}

Filters::Filters(const Command& command, const CommandList& list, const View& weights)
    : output_(command.output().type),
      activation_(activation_of(command)),
      group_channels_(command.as<MatMul>() != nullptr ? 0 : weights.size(kFilter)) {
  std::ranges::copy(command.inputs, operands_.begin());
  operands_[kWeights] = weights;
  for (int which = kWeights; which < kWeightedInputCount; ++which) {
    if (list.is_constant(operands_[which])) data_[which] = list.buffer(operands_[which]).data.data();
    constant_ &= !operands_[which].present() || list.is_constant(operands_[which]);
  }
  is_contiguous_ = weights.element_count() > 0 && weights.at(kFilter, 0).at(kGroup, 0).is_dense();
  double largest_unit = 0;
  for (int64_t group = 0; group < (group_channels_ == 0 ? 1 : weights.size(kGroup)); ++group) {
    for (int64_t filter = 0; filter < weights.size(kFilter); ++filter) {
      has_zero_points_ |= zero_point(group, filter) != 0;
      largest_unit = std::max(largest_unit, std::abs(unit(group, filter)));
    }
  }
  if (!output_.quantized()) {
    kind_ = Sink::kFloats;
  } else {
    const double steps = largest_unit * static_cast<double>(depth() * kLargestProduct) / output_.scale;
    kind_ = is_range(activation_) && steps <= kMostSteps ? Sink::kRequantized : Sink::kQuantized;
  }
}

Sink Filters::sink() const {
  Sink sink{.kind = kind_,
            .element_bytes = kind_ == Sink::kFloats ? int{sizeof(float)} : 1,
            .scale = output_.scale,
            .activation = to_activation(activation_),
            .activate = activation_ ? activate : nullptr,
            .channels = weights().size(kFilter)};
  if (output_.quantized())
    sink.range = range_of(output_, kind_ == Sink::kRequantized ? activation_ : std::nullopt);
  return sink;
}

void Filters::follow(const RunContext& context) {
  for (const WeightedInput which : {kWeights, kBias}) {
    if (operands_[which].present()) data_[which] = context.buffers[operands_[which].buffer];
  }
}

Result<SharedBytes> Filters::pack(const Lowering& lowering, std::string variant, size_t bytes,
                                  FunctionRef<void(std::byte*)> write) const {
  const ElementType input = operands_[kInput].type;
  variant += message(" isa {}, from {} {} {} to {} {}", static_cast<int>(lowering.isa()), input.data,
                     std::bit_cast<uint32_t>(input.scale), input.zero_point, static_cast<int>(kind_),
                     std::bit_cast<uint32_t>(output_.scale));
  return lowering.schedule.environment().weights.get(lowering.list(), std::span(operands_).subspan(kWeights),
                                                     variant, bytes, write);
}

void Filters::read(int64_t group, int64_t filter, int8_t* to) const {
  const View& view = weights();
  const uint8_t flip = view.type.data == DataType::kInt8 ? 0 : kSignFlip;
  const int64_t depth = view.size(kDepth);
  const int64_t stride = view.stride(kDepth);
  const auto* first = reinterpret_cast<const uint8_t*>(data_[kWeights]) + view.offset +
                      group * view.stride(kGroup) + filter * view.stride(kFilter);
  if (is_contiguous_) return gather_bytes(first, 1, flip, this->depth(), to);
  for (int64_t i = 0; i < view.size(kTapRow); ++i) {
    for (int64_t j = 0; j < view.size(kTapColumn); ++j, to += depth) {
      const uint8_t* from = first + i * view.stride(kTapRow) + j * view.stride(kTapColumn);
      gather_bytes(from, stride, flip, depth, to);
    }
  }
}

int32_t Filters::zero_point(int64_t group, int64_t filter) const {
  const ElementType type = weights().type;
  const auto stored = static_cast<int32_t>(parameter(kZeroPoints, group, filter, type.zero_point));
  return type.data == DataType::kInt8 ? stored : stored - kSignFlip;
}

void Filters::write_terms(int64_t group, int64_t filter, std::byte* panel, int64_t column,
                          int64_t columns) const {
  const double bias = parameter(kBias, group, filter, 0);
  const double step = unit(group, filter);
  float multiplier = finite_float(step);
  auto offset = static_cast<float>(bias);
  if (kind_ == Sink::kRequantized) {
    const bool is_number = !std::isnan(bias);
    multiplier = is_number ? on_quantum(step / output_.scale) : 0;
    offset = is_number ? on_quantum(std::clamp(bias / output_.scale, -2 * kMostSteps, 2 * kMostSteps)) : 0;
  }
  reinterpret_cast<int32_t*>(panel)[kWeightZeroPoint * columns + column] = zero_point(group, filter);
  reinterpret_cast<float*>(panel)[kMultiplier * columns + column] = multiplier;
  reinterpret_cast<float*>(panel)[kOffset * columns + column] = offset;
}

double Filters::parameter(WeightedInput which, int64_t group, int64_t filter, double otherwise) const {
  const View& view = operands_[which];
  if (!view.present()) return otherwise;
  const int64_t channel = group * group_channels_ + filter;
  const int64_t index = view.offset + channel * view.stride(-1);
  if (view.type.data == DataType::kFloat32) return reinterpret_cast<const float*>(data_[which])[index];
  const double stored = load_real(view.type.data, data_[which], index);
  return view.type.quantized() ? (stored - view.type.zero_point) * view.type.scale : stored;
}

double Filters::unit(int64_t group, int64_t filter) const {
  return operands_[kInput].type.scale * parameter(kScales, group, filter, weights().type.scale);
}

LayerImages::LayerImages(const Lowering& lowering, const View& input, const View& output,
                         const Filters& filters, bool signed_inputs)
    : input_(input),
      output_(output),
      input_bytes_(lowering.list().buffer(input).bytes),
      image_(image_of(input, signed_inputs)),
      sink_(filters.sink()) {
  sink_.pixel_stride = output.stride(kColumns) * sink_.element_bytes;
}

ByteImage LayerImages::input(const RunContext& context, int64_t batch) const {
  ByteImage image = image_;
  image.data = context.data<const uint8_t>(input_) + batch * input_.stride(kBatch);
  image.end = reinterpret_cast<const uint8_t*>(context.buffers[input_.buffer]) + input_bytes_;
  return image;
}

Sink LayerImages::sink(const RunContext& context, int64_t batch, int64_t y, int64_t x) const {
  Sink sink = sink_;
  const int64_t element = output_.offset + batch * output_.stride(kBatch) + y * output_.stride(kRows) +
                          x * output_.stride(kColumns);
  sink.data = reinterpret_cast<uint8_t*>(context.buffers[output_.buffer]) + element * sink.element_bytes;
  return sink;
}

bool product_accepts(const Command& command, const CommandList& list) {
  const auto* matmul = command.as<MatMul>();
  if (matmul == nullptr && command.as<Conv>() == nullptr && command.as<DepthwiseConv>() == nullptr)
    return false;
  const View& input = command.inputs[kInput];
  const View& weights = command.inputs[kWeights];
  const View& scales = command.inputs[kScales];
  const View& zero_points = command.inputs[kZeroPoints];
  const ElementType output = command.output().type;
  if (!is_quantized_byte(input.type) || input.element_count() == 0) return false;
  if (!is_quantized_byte(output) && output != DataType::kFloat32) return false;
  if (scales.present() ? !is_byte(weights.type.data) || !list.is_constant(scales)
                       : !is_quantized_byte(weights.type)) {
    return false;
  }
  if (zero_points.present() && !list.is_constant(zero_points)) return false;
  if (matmul != nullptr && scales.present() && scales.size(0) != 1) return false;
  const int64_t depth = matmul != nullptr ? weights.size(-2) : weights.element_count() / weights.size(0);
  return depth <= kMostProductDepth;
}

}  // namespace linnet::cpu::integer
