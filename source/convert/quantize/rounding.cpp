// With C the covariance of a filter's inputs and e the errors of its weights, the variance of its result's
// error is e'Ce. Written as C = LDL', that is the sum over k of D[k] (e[k] + sum of L[j][k] e[j] for j >
// k)^2. So the weights are rounded from the last to the first, and each aims at the value that makes its term
// zero.
#include "convert/quantize/rounding.h"

#include <algorithm>
#include <cmath>

#include "base/status.h"

namespace linnet {
namespace {

// -128 is left out, since it has no negative.
constexpr float kLargestLevel = 127;
constexpr float kLargestPair = 128;

// Writes the rows of L for one block of a group's inputs, without their ones. They stay zero if there is
// none.
void factor_block(const Moments& moments, int64_t group, int64_t first, int64_t size, float* rows) {
  double trace = 0;
  for (int64_t i = 0; i < size; ++i) trace += moments.covariance(group, first + i, first + i);
  if (!std::isfinite(trace) || trace <= 0) return;
  // Other samples will vary in ways that these did not, the more so the fewer these are.
  const auto rows_seen = static_cast<double>(moments.rows());
  const double damping = trace * (0.01 / static_cast<double>(size) + 0.5 / rows_seen);

  std::vector<double> lower(size * size);
  for (int64_t i = 0; i < size; ++i) {
    for (int64_t j = 0; j <= i; ++j) {
      double rest = moments.covariance(group, first + i, first + j) + (i == j ? damping : 0);
      for (int64_t k = 0; k < j; ++k) rest -= lower[i * size + k] * lower[j * size + k];
      lower[i * size + j] = i == j ? std::sqrt(std::max(rest, damping)) : rest / lower[j * size + j];
    }
    for (int64_t j = 0; j < i; ++j)
      rows[i * moments.pitch() + j] = static_cast<float>(lower[i * size + j] / lower[j * size + j]);
  }
}

class FilterRounder {
 public:
  static constexpr int64_t kNoPartner = -1;

  FilterRounder(const FilterLayout& layout, const Moments& moments)
      : moments_(moments),
        depth_(layout.depth()),
        partners_(depth_, kNoPartner),
        feedback_(depth_ * moments.pitch()),
        means_(depth_),
        rounded_means_(depth_),
        levels_(depth_),
        pending_(moments.pitch()) {
    // Kernels take a filter tap by tap, each with all of its channels.
    const auto input_at = [&](int64_t packed) {
      return packed % layout.channels * layout.taps + packed / layout.channels;
    };
    for (int64_t packed = 0; packed + 1 < depth_ && !layout.is_depthwise(); packed += 2) {
      partners_[input_at(packed)] = input_at(packed + 1);
      partners_[input_at(packed + 1)] = input_at(packed);
    }
  }

  void begin_group(int64_t group) {
    if (moments_.rows() == 0) return;
    std::ranges::fill(feedback_, 0);
    for (int64_t first = 0; first < depth_; first += moments_.block_size()) {
      factor_block(moments_, group, first, std::min(moments_.block_size(), depth_ - first),
                   &feedback_[first * moments_.pitch()]);
    }
    for (int64_t input = 0; input < depth_; ++input) {
      means_[input] = moments_.mean(group, input);
      rounded_means_[input] = moments_.rounded_mean(group, input);
    }
  }

  // The least that leaves every weight and every pair in range. It is 0 for a filter of zeros.
  float scale_for(std::span<const float> filter) const {
    float scale = 0;
    for (int64_t input = 0; input < depth_; ++input) {
      const float own = filter[input];
      const float partner = partners_[input] != kNoPartner ? filter[partners_[input]] : 0;
      scale = std::max(
          {scale, std::abs(own) / kLargestLevel, std::abs(own / kLargestPair + partner / kLargestPair)});
    }
    return scale < std::numeric_limits<float>::min() ? 0 : scale;
  }

  std::span<const float> round(std::span<const float> filter, float scale) {
    std::ranges::fill(levels_, 0);
    const int64_t block = moments_.block_size();
    for (int64_t first = (depth_ - 1) / block * block; first >= 0 && scale > 0; first -= block) {
      std::ranges::fill(pending_, 0);
      for (int64_t input = std::min(first + block, depth_) - 1; input >= first; --input) {
        const float exact = filter[input] / scale;
        const float partner = partners_[input] != kNoPartner ? levels_[partners_[input]] : 0;
        levels_[input] = std::clamp(std::rint(exact + pending_[input - first]),
                                    std::max(-kLargestLevel, -kLargestPair - partner),
                                    std::min(kLargestLevel, kLargestPair - partner));
        add_multiple(pending_.data(), &feedback_[input * moments_.pitch()], exact - levels_[input],
                     input - first);
      }
    }
    return levels_;
  }

  // How far the mean result of the filter that was rounded last falls short.
  float shortfall(std::span<const float> filter, float scale) const {
    double sum = 0;
    for (int64_t input = 0; input < depth_; ++input)
      sum +=
          filter[input] * means_[input] - static_cast<double>(levels_[input]) * scale * rounded_means_[input];
    return static_cast<float>(sum);
  }

 private:
  const Moments& moments_;
  int64_t depth_;
  std::vector<int64_t> partners_;
  // For each input, its row of L.
  std::vector<float> feedback_;
  std::vector<double> means_;
  std::vector<double> rounded_means_;
  std::vector<float> levels_;
  // What the errors so far ask of each weight of the block.
  std::vector<float> pending_;
};

}  // namespace

Result<RoundedFilters> round_filters(const Value& weights, int channel_axis, const FilterLayout& layout,
                                     std::span<const float> gains, const Moments& moments) {
  LINNET_ASSIGN(Allocation memory, Allocation::create(weights.shape->element_count()));
  std::vector<float> scales;
  std::vector<float> corrections;
  std::vector<float> filter(layout.depth());
  FilterRounder rounder(layout, moments);
  for (int64_t index = 0; index < layout.filters; ++index) {
    const int64_t group = layout.group_of(index);
    if (index == 0 || group != layout.group_of(index - 1)) rounder.begin_group(group);
    layout.read(weights, index, filter);
    for (int64_t channel = 0; channel < layout.channels && !gains.empty(); ++channel) {
      for (float& weight : std::span(filter).subspan(channel * layout.taps, layout.taps))
        weight /= gains[group * layout.channels + channel];
    }
    scales.push_back(rounder.scale_for(filter));
    const std::span<const float> levels = rounder.round(filter, scales.back());
    corrections.push_back(rounder.shortfall(filter, scales.back()));
    for (int64_t channel = 0; channel < layout.channels; ++channel) {
      for (int64_t tap = 0; tap < layout.taps; ++tap)
        memory.as<int8_t>()[layout.index(index, channel, tap)] =
            static_cast<int8_t>(levels[channel * layout.taps + tap]);
    }
  }
  // Any scale suits a filter of zeros. A neighbour's keeps its products in the usual range.
  const float largest = std::ranges::max(scales);
  std::ranges::replace(scales, 0.0F, largest > 0 ? largest : 1);
  ValueType type{DataType::kInt8, {scales, std::vector<int32_t>(scales.size()), channel_axis}};
  return RoundedFilters{{weights.name, std::move(type), weights.shape, SharedBytes(std::move(memory))},
                        std::move(corrections)};
}

}  // namespace linnet
