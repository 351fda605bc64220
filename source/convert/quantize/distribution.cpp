#include "convert/quantize/distribution.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace linnet {
namespace {

constexpr double kSteps = 255;

// Calls `visit(channel, numbers)` for each run of consecutive numbers that belong to one channel.
template <typename Visit>
void for_each_run(const TensorView& tensor, int axes_after_channels, const Visit& visit) {
  const std::span<const float> numbers = tensor.as<float>();
  if (axes_after_channels == kNoChannels) return visit(0, numbers);
  const Shape& shape = tensor.shape();
  const int64_t channels = channel_count(shape, axes_after_channels);
  const int64_t length = subshape(shape, shape.rank() - axes_after_channels, shape.rank()).element_count();
  for (int64_t first = 0; first < std::ssize(numbers);) {
    for (int64_t channel = 0; channel < channels; ++channel, first += length)
      visit(channel, numbers.subspan(first, length));
  }
}

}  // namespace

ValueType Range::int8_type() const {
  const float scale =
      low == high ? 1 : std::max(static_cast<float>(width() / kSteps), std::numeric_limits<float>::min());
  const auto steps_below_zero = static_cast<int32_t>(std::min<double>(std::round(-low / scale), kSteps));
  return {DataType::kInt8, {{scale}, {std::numeric_limits<int8_t>::min() + steps_below_zero}}};
}

void ChannelStatistics::add(const TensorView& tensor) {
  const int64_t count = channel_count(tensor.shape(), axes_after_channels_);
  if (samples_ == 0 && count > 0) channels_.resize(count);
  if (count != std::ssize(channels_)) axes_after_channels_ = kNoChannels;

  std::vector<Range> ranges(channels_.size());
  for_each_run(tensor, axes_after_channels_, [&](int64_t index, std::span<const float> numbers) {
    Range range = ranges[index];
    double sum = 0;
    double squares = 0;
    for (const float number : numbers) {
      range = range.with({number, number});
      sum += number;
      squares += static_cast<double>(number) * number;
    }
    ranges[index] = range;
    channels_[index].sum += sum;
    channels_[index].squares += squares;
  });
  Range all;
  for (size_t index = 0; index < ranges.size(); ++index) {
    all = all.with(ranges[index]);
    channels_[index].range = channels_[index].range.with(ranges[index]);
    channels_[index].peaks += ranges[index].peak();
  }
  peaks_ += all.peak();
  ++samples_;
  numbers_per_channel_ += static_cast<double>(tensor.as<float>().size()) / static_cast<double>(ranges.size());
}

bool ChannelStatistics::is_finite() const {
  return std::ranges::all_of(channels_,
                             [](const Channel& channel) { return std::isfinite(channel.squares); });
}

double ChannelStatistics::variance(size_t channel) const {
  const double count = std::max(numbers_per_channel_, 1.0);
  const double mean = channels_[channel].sum / count;
  return std::max(channels_[channel].squares / count - mean * mean, 0.0);
}

double ChannelStatistics::volatility(size_t channel) const {
  const auto& [range, sum, squares, peaks] = channels_[channel];
  return peaks > 0 ? range.peak() * static_cast<double>(samples_) / peaks : 1;
}

Range ChannelStatistics::range(std::span<const float> gains) const {
  Range all;
  for (size_t index = 0; index < channels_.size(); ++index)
    all = all.with(channels_[index].range.times(gains.empty() ? 1 : gains[index]));
  return all;
}

Range ChannelStatistics::expected_range(std::span<const float> gains) const {
  constexpr double kEnoughPerChannel = 100;
  constexpr double kMostRoom = 2;
  const bool has_few = axes_after_channels_ != kNoChannels && numbers_per_channel_ < kEnoughPerChannel;
  if (!has_few || peaks_ == 0 || range(gains).width() > kWidestScalable) return range(gains);
  const double room = std::min(range().peak() * static_cast<double>(samples_) / peaks_, kMostRoom);
  return range(gains).times(static_cast<float>(room));
}

void ChannelStatistics::allow_for_gate(const ChannelStatistics& factor, ChannelStatistics& gate,
                                       ChannelStatistics& product) {
  // How far a gate may go beyond its extreme, in distances from its usual value to that.
  constexpr double kOvershoot = 3;
  const Range whole = gate.range();
  if (whole.low < 0 || whole.high * factor.range().width() > kWidestScalable) return;
  for (size_t index = 0; index < gate.channels_.size(); ++index) {
    float& reach = gate.channels_[index].range.high;
    const double usual = gate.channels_[index].peaks / static_cast<double>(gate.samples_);
    reach = static_cast<float>(std::clamp<double>(reach + kOvershoot * (reach - usual), reach, whole.high));
    product.channels_[index].range = factor.channels_[index].range.times(reach);
    product.channels_[index].peaks = factor.channels_[index].peaks * reach;
  }
  // Its ranges now have all the room that they need.
  gate.peaks_ = 0;
}

}  // namespace linnet
