// The numbers that one tensor took over a calibration set, and the range that int8 must hold for it.
#pragma once

#include <linnet/tensor.h>

#include "convert/quantize/encoding.h"

namespace linnet {

// A wider range could overflow float32 when it is multiplied by a gain.
inline constexpr double kWidestScalable = 0x1p100;

// Numbers from `low` to `high`, with zero among them.
struct Range {
  Range with(const Range& other) const { return {std::min(low, other.low), std::max(high, other.high)}; }
  Range times(float factor) const { return {low * factor, high * factor}; }
  float peak() const { return std::max(-low, high); }
  double width() const { return static_cast<double>(high) - low; }
  // Zero is one of its levels.
  ValueType int8_type() const;

  float low = 0;
  float high = 0;
};

class ChannelStatistics {
 public:
  struct Channel {
    Range range;
    double sum = 0;
    double squares = 0;
    // The sum of each sample's largest magnitude.
    double peaks = 0;
  };

  ChannelStatistics() = default;
  // With kNoChannels, all numbers count as one channel.
  explicit ChannelStatistics(int axes_after_channels) : axes_after_channels_(axes_after_channels) {}

  void add(const TensorView& tensor);

  // Whether there was no infinity and no NaN, which integers cannot hold.
  bool is_finite() const;
  // kNoChannels if their number varied.
  int axes_after_channels() const { return axes_after_channels_; }
  std::span<const Channel> channels() const { return channels_; }
  double variance(size_t channel) const;
  // The channel's largest magnitude over that of a typical sample. It is at least 1.
  double volatility(size_t channel) const;
  size_t samples() const { return samples_; }
  // That of all channels, each times its gain if there are gains.
  Range range(std::span<const float> gains = {}) const;
  // The same, with room to spare if the samples held too few numbers to show how far others go.
  Range expected_range(std::span<const float> gains) const;

  // Other samples may open a gate further than these did, and at another place in the tensor that it
  // multiplies. This widens the ranges of the gate and of the product for that. All three must have the same
  // channels.
  static void allow_for_gate(const ChannelStatistics& factor, ChannelStatistics& gate,
                             ChannelStatistics& product);

 private:
  int axes_after_channels_ = kNoChannels;
  std::vector<Channel> channels_{1};
  size_t samples_ = 0;
  double numbers_per_channel_ = 0;
  // As in a Channel, for all of them together.
  double peaks_ = 0;
};

}  // namespace linnet
