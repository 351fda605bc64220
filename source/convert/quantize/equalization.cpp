#include "convert/quantize/equalization.h"

#include <algorithm>
#include <cmath>

#include "convert/quantize/channel_groups.h"

namespace linnet {
namespace {

// No channel counts as smaller than this share of the largest.
constexpr double kLeastShare = 0x1p-12;
// Gains may cost a multiplication, so they must at least bring the noise down to this share.
constexpr double kMostNoiseLeft = 0.6;

// The width of the int8 range that each channel needs, if all have the zero point that suits them best.
std::vector<double> needed_widths(const ChannelStatistics& statistics) {
  constexpr int kZeroPoints = 32;
  std::vector<double> best;
  double least = INFINITY;
  for (int zero = 0; zero < kZeroPoints; ++zero) {
    const double below = (zero + 0.5) / kZeroPoints;
    std::vector<double> widths;
    double cost = 0;
    for (const ChannelStatistics::Channel& channel : statistics.channels()) {
      widths.push_back(std::max(-channel.range.low / below, channel.range.high / (1 - below)));
      if (widths.back() > 0) cost += std::log(widths.back());
    }
    if (cost >= least) continue;
    least = cost;
    best = std::move(widths);
  }
  return best;
}

double median(std::vector<double> numbers) {
  const auto middle = numbers.begin() + std::ssize(numbers) / 2;
  std::ranges::nth_element(numbers, middle);
  return *middle;
}

// The share of the tensor's range to give each channel. One whose peaks vary from sample to sample may well
// go further in others, so it gets room to spare. Where most channels are like that, as deep in a classifier,
// a quiet one has probably just not met its feature yet, so it gets as much as the typical channel.
std::vector<double> needed_shares(const ChannelStatistics& statistics) {
  // The volatility of mere noise, and that from which no quiet channel is trusted.
  constexpr double kSteady = 1.2;
  constexpr double kVolatile = 1.7;
  std::vector<double> shares = needed_widths(statistics);
  std::vector<double> volatilities;
  const double widest = std::ranges::max(shares);
  const double room = 1 + 1 / static_cast<double>(statistics.samples());
  for (double& share : shares) {
    volatilities.push_back(statistics.volatility(volatilities.size()));
    share = share > 0 ? std::clamp(share / widest * room * volatilities.back(), kLeastShare, 1.0) : 1;
  }
  const double doubt = std::clamp((median(volatilities) - kSteady) / (kVolatile - kSteady), 0.0, 1.0);
  const double least = doubt * median(shares);
  for (double& share : shares) share = std::max(share, least);
  return shares;
}

// A layer that reads a group's tensors, with some of its filters summed up for each input channel.
class Reader {
 public:
  Reader(const Study& study, const WeightSet& set)
      : layout_(*set.layout),
        input_(study.graphs[set.readers.front().graph]
                   .statistics[study.node(set.readers.front()).inputs.front()]) {
    constexpr int64_t kMostFilters = 64;
    const int64_t spacing = std::max<int64_t>(layout_.filters / layout_.groups / kMostFilters, 1);
    std::vector<float> weights(layout_.depth());
    for (int64_t index = 0; index < layout_.filters; index += spacing) {
      layout_.read(study.weights(set), index, weights);
      Filter filter{layout_.group_of(index) * layout_.channels, std::vector<Taps>(layout_.channels)};
      for (int64_t at = 0; at < layout_.depth(); ++at) {
        Taps& taps = filter.channels[at / layout_.taps];
        taps.largest = std::max<double>(taps.largest, std::abs(weights[at]));
        taps.squares += static_cast<double>(weights[at]) * weights[at];
      }
      for (int64_t channel = 0; channel < layout_.channels; ++channel)
        filter.signal += filter.channels[channel].squares * input_.variance(filter.first_channel + channel);
      if (filter.signal > 0) filters_.push_back(std::move(filter));
    }
  }

  // Adds the squares of each channel's weights, with every filter scaled to the same strength. A depthwise
  // filter has a scale of its own for its channel, and so does not mind any gain.
  void add_weight_sizes(std::span<double> sizes) const {
    if (layout_.channels == 1) return;
    for (const Filter& filter : filters_) {
      for (int64_t channel = 0; channel < layout_.channels; ++channel)
        sizes[filter.first_channel + channel] += filter.channels[channel].squares / filter.signal;
    }
  }

  // The mean over the filters of noise over signal, if inputs and roundings were all independent.
  double noise(std::span<const float> gains) const {
    const double input_step = input_.range(gains).width() / 255;
    double total = 0;
    for (const Filter& filter : filters_) {
      double weight_step = 0;
      double weight_squares = 0;
      double input_squares = 0;
      for (int64_t channel = 0; channel < layout_.channels; ++channel) {
        const double gain = gains[filter.first_channel + channel];
        weight_step = std::max(weight_step, filter.channels[channel].largest / gain / 127);
        weight_squares += filter.channels[channel].squares / (gain * gain);
        input_squares += input_.variance(filter.first_channel + channel) * gain * gain;
      }
      const double noise = input_step * input_step * weight_squares +
                           weight_step * weight_step * input_squares * static_cast<double>(layout_.taps);
      total += std::min(noise / 12 / filter.signal, 1.0);
    }
    return total / static_cast<double>(std::max<size_t>(filters_.size(), 1));
  }

 private:
  struct Taps {
    double largest = 0;
    double squares = 0;
  };
  struct Filter {
    int64_t first_channel = 0;
    std::vector<Taps> channels;
    double signal = 0;
  };

  FilterLayout layout_;
  const ChannelStatistics& input_;
  std::vector<Filter> filters_;
};

// A strength of 1 gives all channels the same range, and one of 0 would give them all the same size of
// weights.
std::vector<float> gains_of_strength(double strength, std::span<const double> shares,
                                     std::span<const double> weight_sizes) {
  const double largest = std::ranges::max(weight_sizes);
  std::vector<float> gains;
  for (size_t channel = 0; channel < shares.size(); ++channel) {
    const double size = largest > 0 ? std::max(std::sqrt(weight_sizes[channel] / largest), kLeastShare) : 1;
    gains.push_back(static_cast<float>(std::pow(size, 1 - strength) / std::pow(shares[channel], strength)));
  }
  return gains;
}

// None if no gains are worth having.
std::vector<float> choose_gains(const Study& study, const ChannelGroup& group,
                                std::span<const std::vector<bool>> is_moot) {
  const size_t channels =
      study.graphs[group.values.front().graph].statistics[group.values.front().value].channels().size();
  std::vector<double> shares(channels, kLeastShare);
  for (const auto& [graph, id] : group.values) {
    const ChannelStatistics& statistics = study.graphs[graph].statistics[id];
    if (statistics.axes_after_channels() == kNoChannels || statistics.channels().size() != channels ||
        statistics.range().width() > kWidestScalable)
      return {};
    if (is_moot[graph][id]) continue;
    std::ranges::transform(shares, needed_shares(statistics), shares.begin(), std::ranges::max);
  }
  std::vector<double> weight_sizes(channels);
  // Without readers, the group leads to a gated product, which has no weights that could suffer.
  if (group.readers.empty()) {
    const double noise_left = median(shares) * median(shares);
    return noise_left < kMostNoiseLeft * kMostNoiseLeft ? gains_of_strength(1, shares, weight_sizes)
                                                        : std::vector<float>();
  }
  std::vector<Reader> readers;
  for (const size_t set : group.readers)
    readers.emplace_back(study, study.sets[set]).add_weight_sizes(weight_sizes);
  const auto noise_with = [&](std::span<const float> gains) {
    double noise = 0;
    for (const Reader& reader : readers) noise += reader.noise(gains);
    return noise;
  };

  std::vector<float> best;
  double least = kMostNoiseLeft * noise_with(std::vector<float>(channels, 1));
  for (const double strength : {0.5, 0.75, 1.0}) {
    std::vector<float> gains = gains_of_strength(strength, shares, weight_sizes);
    if (const double noise = noise_with(gains); noise < least) {
      least = noise;
      best = std::move(gains);
    }
  }
  return best;
}

// Marks the values whose own ranges do not matter: those that a Clamp cuts, and means that are float32.
std::vector<bool> find_moot_ranges(const Study& study, size_t graph) {
  const std::vector<QuantizedRole>& roles = study.graphs[graph].roles;
  std::vector<bool> is_moot = find_clamped_values(study.module.graphs[graph], roles);
  for (size_t node = 0; node < roles.size(); ++node) {
    if (roles[node] == QuantizedRole::kAverages) is_moot[study.node({graph, node}).outputs.front()] = true;
  }
  return is_moot;
}

void set_gains_of_gate(GraphStudy& facts, const GatedProduct& product) {
  const std::vector<float>& before = facts.encodings[product.factor].gains;
  const std::vector<float>& after = facts.encodings[product.result].gains;
  std::vector<float>& gains = facts.encodings[product.gate].gains;
  facts.encodings[product.gate].axes_after_channels = facts.statistics[product.gate].axes_after_channels();
  gains.assign(std::max(before.size(), after.size()), 1);
  for (size_t channel = 0; channel < gains.size(); ++channel)
    gains[channel] = (after.empty() ? 1 : after[channel]) / (before.empty() ? 1 : before[channel]);
}

}  // namespace

void equalize(Study& study) {
  std::vector<std::vector<bool>> is_moot;
  is_moot.reserve(study.graphs.size());
  for (size_t graph = 0; graph < study.graphs.size(); ++graph)
    is_moot.push_back(find_moot_ranges(study, graph));
  for (const ChannelGroup& group : find_channel_groups(study)) {
    const std::vector<float> gains = choose_gains(study, group, is_moot);
    for (const auto& [graph, id] : group.values) {
      GraphStudy& facts = study.graphs[graph];
      facts.encodings[id] = {.gains = gains,
                             .axes_after_channels = facts.statistics[id].axes_after_channels()};
    }
  }
  for (GraphStudy& facts : study.graphs) {
    for (const GatedProduct& product : facts.products) set_gains_of_gate(facts, product);
  }
}

}  // namespace linnet
