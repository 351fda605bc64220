#include "backend/cpu/product/requantization.h"

#include <cmath>
#include <cstring>

#include "backend/cpu/tensor/byte_types.h"
#include "base/digest.h"
#include "geometry/quantize.h"

namespace linnet::cpu {
namespace {

constexpr int64_t kLargestProduct = UINT8_MAX * UINT8_MAX;
// A sum and a bias that are each at most this many of the output's units cannot overflow an int32 together,
// and a bias that is cut down to twice this still saturates whatever the sum.
constexpr double kMostUnits = 0x1p29;

float on_quantum(double value, double quantum) {
  return static_cast<float>(std::nearbyint(value / quantum) * quantum);
}

auto activate_of(const Machine& machine) {
  const auto emulated = kernels<QuantizedKernels>(machine).activate;
  return emulated ? emulated : kernels<PixelKernels>(machine).activate;
}

// One clamp that does for all gains from `least` to `largest` what that one does before them.
std::optional<Function> clamp_after_gains(const Function& clamp, ElementType type, float least,
                                          float largest) {
  for (const float limit : {clamp.alpha, clamp.beta}) {
    if (quantize(limit * least, type) != quantize(limit * largest, type)) return std::nullopt;
  }
  return Function(Opcode::kClamp, clamp.alpha * least, clamp.beta * least);
}

}  // namespace

Requantization::Requantization(const Schedule& schedule, const Layer& layer, std::vector<float> gains)
    : input_(layer.input.type),
      output_(layer.output.type),
      gains_(std::move(gains)),
      sink_{.kind = ByteSink::kFloats,
            .element_bytes = sizeof(float),
            .activation = to_activation(layer.activation),
            .activate = layer.activation ? activate_of(schedule.machine()) : nullptr} {
  if (!output_.quantized()) return;
  sink_.kind = ByteSink::kQuantized;
  sink_.element_bytes = 1;
  sink_.range = range_of(output_);

  const auto [least, largest] = gains_.empty() ? std::ranges::minmax({1.0F}) : std::ranges::minmax(gains_);
  double finest = double{output_.scale} / largest;
  std::optional<Function> clamp;
  if (is_range(layer.activation)) {
    clamp = clamp_after_gains(layer.activation.value_or(Opcode::kClamp), output_, least, largest);
  } else {
    curve_ = Curve::of(*layer.activation, output_, finest, double{output_.scale} / least);
    // No channel's unit is less than half of this one's.
    if (curve_) finest = curve_->terms(finest).unit / 2;
  }
  if (!clamp && !curve_) return;
  const Filters filters(schedule, layer);
  double coarsest = 0;
  for (int64_t filter = 0; filter < (layer.scales.present() ? layer.channels() : 1); ++filter)
    coarsest = std::max(coarsest, std::abs(double{input_.scale} * filters.scale(filter, 0)));
  if (!(coarsest * static_cast<double>(layer.depth() * kLargestProduct) / finest <= kMostUnits)) return;
  sink_.kind = clamp ? ByteSink::kRequantized : ByteSink::kCurved;
  sink_.range = range_of(output_, clamp);
}

void Requantization::take_bytes(bool is_signed) { input_ = with_sign(input_, is_signed); }

void Requantization::give_bytes(bool is_signed) {
  constexpr uint32_t kEachSign = kSignFlip * 0x01010101U;
  if ((output_.data == DataType::kInt8) != is_signed) sink_.range.lowest ^= static_cast<int32_t>(kEachSign);
  output_ = with_sign(output_, is_signed);
}

std::optional<Function> Requantization::give_up_activation(const Machine& machine) {
  if (sink_.kind != ByteSink::kFloats || sink_.activate != kernels<PixelKernels>(machine).activate)
    return std::nullopt;
  sink_.activate = nullptr;
  return Function(sink_.activation.opcode, sink_.activation.alpha, sink_.activation.beta);
}

uint8_t Requantization::input_flip(bool signed_inputs) const {
  return (input_.data == DataType::kInt8) == signed_inputs ? 0 : kSignFlip;
}

void Requantization::write_terms(const Filters& filters, const Panel& panel, uint8_t* to) const {
  std::memset(to, 0, kTermBytes * panel.width);
  for (int64_t i = 0; i < panel.channels; ++i) {
    const int64_t filter = panel.first_channel + i;
    const double bias = filters.bias(filter);
    // What one unit of the filter's sum stands for.
    const double unit = double{input_.scale} * filters.scale(filter, 0);
    // What one level of the output stands for.
    const double step = double{output_.scale} / (gains_.empty() ? 1 : gains_[filter]);
    const auto store = [&](ChannelTerm term, auto value) {
      std::memcpy(to + (term * panel.width + i) * sizeof value, &value, sizeof value);
    };
    const auto store_in_units = [&](double size, double quantum) {
      if (std::isnan(bias)) return;
      store(kMultiplier, on_quantum(unit / size, quantum));
      store(kOffset, on_quantum(std::clamp(bias / size, -2 * kMostUnits, 2 * kMostUnits), quantum));
    };
    store(kWeightZeroPoint, static_cast<int32_t>(filters.zero_point(filter, 0)));
    if (sink_.kind == ByteSink::kRequantized) {
      store_in_units(step, kTermQuantum);
    } else if (sink_.kind == ByteSink::kCurved) {
      const Curve::Terms terms = curve_->terms(step);
      store_in_units(terms.unit, kCurvedTermQuantum);
      store(kGain, terms.gain);
      store(kCurveReach, terms.reach);
    } else {
      store(kMultiplier, finite_float(unit));
      store(kOffset, static_cast<float>(bias));
      if (sink_.kind == ByteSink::kQuantized) store(kGain, finite_float(1 / step));
    }
  }
}

std::string Requantization::name() const {
  std::vector<float> numbers = gains_;
  numbers.insert(numbers.end(), {input_.scale, output_.scale});
  if (curve_) {
    const Activation& activation = sink_.activation;
    numbers.insert(numbers.end(), {static_cast<float>(activation.opcode), activation.alpha,
                                   static_cast<float>(curve_->terms(output_.scale).gain)});
  }
  const Digest digest = digest_of(std::as_bytes(std::span(numbers)));
  return message("from {} {} to {} by {} {}", input_.data, input_.zero_point, static_cast<int>(sink_.kind),
                 digest[0], digest[1]);
}

ByteImages::ByteImages(const CommandList& list, const Layer& layer, const Requantization& requantization,
                       bool signed_inputs)
    : input_{.height = layer.input.size(kRowAxis),
             .width = layer.input.size(kColumnAxis),
             .channels = layer.input.size(kChannelAxis),
             .row_stride = layer.input.stride(kRowAxis),
             .pixel_stride = layer.input.stride(kColumnAxis),
             .zero = static_cast<uint8_t>(requantization.input_.zero_point),
             .flip = requantization.input_flip(signed_inputs)},
      input_buffer_(layer.input.buffer),
      input_offset_(layer.input.offset),
      input_image_stride_(layer.input.stride(kImageAxis)),
      input_bytes_(static_cast<int64_t>(list.buffer(layer.input).bytes)),
      sink_(requantization.sink_),
      curve_(requantization.curve_ ? requantization.curve_->table() : CurveTable{}),
      output_(layer.output) {
  sink_.pixel_stride = output_.stride(kColumnAxis) * sink_.element_bytes;
  sink_.channels = layer.channels();
}

ByteSink ByteImages::sink(const RunContext& context, int64_t image, int64_t row, int64_t column) const {
  const int64_t element = output_.offset + image * output_.stride(kImageAxis) +
                          row * output_.stride(kRowAxis) + column * output_.stride(kColumnAxis);
  return sink(reinterpret_cast<uint8_t*>(context.buffers[output_.buffer]) + element * sink_.element_bytes);
}

ByteSink ByteImages::sink(uint8_t* data) const {
  ByteSink sink = sink_;
  sink.curve = &curve_;
  sink.data = data;
  return sink;
}

}  // namespace linnet::cpu
