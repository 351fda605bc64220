#include "backend/cpu/kernels/vector/statistics.h"

#include "backend/cpu/kernels/vector/reducers.h"
#include "backend/cpu/simd/lane_sums.h"
#include "backend/cpu/simd/math.h"
#include "trim/kept.h"

namespace linnet::cpu {
namespace {

// Independent accumulators, which hide the latency of an addition.
constexpr int kChains = 4;
// An accumulator takes this many terms before it joins the total, so that long sums stay accurate.
constexpr int64_t kTermsPerChain = 128;

// Combines `term(at, width)` over a line of `length` floats.
template <typename Reducer, typename Term>
LINNET_INLINE float fold_line(int64_t length, const Term& term) {
  const Vec identity = splat(Reducer::kIdentity);
  Vec total = identity;
  int64_t at = 0;
  while (at + kChains * kLanes <= length) {
    Vec chains[kChains] = {identity, identity, identity, identity};
    const int64_t end = smaller(length, at + kTermsPerChain * kChains * kLanes);
    for (; at + kChains * kLanes <= end; at += kChains * kLanes) {
      LINNET_UNROLL
      for (int i = 0; i < kChains; ++i)
        chains[i] = Reducer::combine(chains[i], term(at + i * kLanes, Width<1>{}));
    }
    total = Reducer::combine(total, Reducer::combine(Reducer::combine(chains[0], chains[1]),
                                                     Reducer::combine(chains[2], chains[3])));
  }
  for (; at + kLanes <= length; at += kLanes) total = Reducer::combine(total, term(at, Width<1>{}));
  if (const int rest = static_cast<int>(length - at); rest > 0) {
    total = Reducer::combine(total, first_lanes(term(at, Width<1, true>{rest}), rest, identity));
  }
  return Reducer::combine_lanes(total);
}

template <typename Reducer>
void reduce_along(const Lines& lines, float divisor) {
  for (int64_t line = 0; line < lines.count; ++line) {
    const float* input = lines.input + line * lines.input_stride;
    const auto term = [=](int64_t at, auto width) { return width.read(input + at, 0); };
    lines.output[line * lines.output_stride] = fold_line<Reducer>(lines.length, term) / divisor;
  }
}

// `add(chain, x, i)` gives the chain of the group's vector `i` with a further element.
template <typename Reducer, typename Group>
LINNET_INLINE void reduce_group(const Lines& lines, int64_t first, Group width, float divisor,
                                const auto& add) {
  constexpr int kVectors = Group::kVectors;
  Vec totals[kVectors];
  Vec chains[kVectors];
  LINNET_UNROLL
  for (Vec& total : totals) total = splat(Reducer::kIdentity);
  const float* input = lines.input + first;
  for (int64_t left = lines.length; left > 0; left -= kTermsPerChain) {
    LINNET_UNROLL
    for (Vec& chain : chains) chain = splat(Reducer::kIdentity);
    for (int64_t terms = smaller(left, kTermsPerChain); terms > 0; --terms, input += lines.input_stride) {
      LINNET_UNROLL
      for (int i = 0; i < kVectors; ++i) chains[i] = add(chains[i], width.read(input, i), i);
    }
    LINNET_UNROLL
    for (int i = 0; i < kVectors; ++i) totals[i] = Reducer::combine(totals[i], chains[i]);
  }
  float results[kVectors * kLanes];
  float* output = lines.output + first * lines.output_stride;
  LINNET_UNROLL
  for (int i = 0; i < kVectors; ++i)
    width.write(lines.output_stride == 1 ? output : results, i, totals[i] / divisor);
  if (lines.output_stride == 1) return;
#pragma GCC unroll 1
  for (int i = 0; i < kVectors * width.lanes; ++i) output[i * lines.output_stride] = results[i];
}

template <typename Reducer>
void reduce_across(const Lines& lines, float divisor) {
  const auto add = [](Vec chain, Vec x, int /*vector*/) { return Reducer::combine(chain, x); };
  for_each_group<kChains>(lines.count, [&](int64_t first, auto width) {
    reduce_group<Reducer>(lines, first, width, divisor, add);
  });
}

int64_t find(const float* line, int64_t length, float value) {
  for (int64_t at = 0;; at += kLanes) {
    const Vec x = load_up_to(line + at, length - at);
    const IntVec found = (x == value) | is_nan(x);
    if (any(found))
      return at - static_cast<int>(max_lanes(to_float(found != 0 ? -lane_numbers() : splat_int(-kLanes))));
  }
}

// Softmax needs no care for NaN in its maximum, because NaN then reaches every result through the sum.
struct LargestNumber : Max {
  LINNET_INLINE static Vec combine(Vec a, Vec b) { return at_least(a, b); }
  LINNET_INLINE static float combine_lanes(Vec v) { return max_lanes(v); }
};

// Stores `value(at, width)` along a line.
template <typename Value>
LINNET_INLINE void write_line(float* output, int64_t length, const Value& value) {
  for_each_group<1>(length, [&](int64_t at, auto width) { width.write(output + at, 0, value(at, width)); });
}

// The powers in a softmax are 1 and the rest. A small rest is mostly lost in their sum, and with it the
// logarithm of a probability near 1, so then the rest is summed by itself.
LINNET_INLINE Vec unless_one(Vec power) { return power < 1.0f ? power : Vec{}; }
LINNET_INLINE Vec log_of_sum(Vec sum, Vec rest) {
  return log(sum) + (sum < 2.0f ? (rest - (sum - 1.0f)) / sum : Vec{});
}

// A short line is one long chain of dependent instructions. So the next two take each of their steps for
// several lines, which the processor can then overlap.
constexpr int kLinesAtOnce = 2 * kLanes;

void softmax_along(const Lines& shared_lines, float scale, bool logarithm) {
  const Lines lines = shared_lines;
  const int64_t length = lines.length;
  for (int64_t first = 0; first < lines.count; first += kLinesAtOnce) {
    const int64_t count = smaller<int64_t>(lines.count - first, kLinesAtOnce);
    const auto logits = [&](int64_t line) {
      return [scale, input = lines.input + (first + line) * lines.input_stride](int64_t at, auto width) {
        return width.read(input + at, 0) * scale;
      };
    };
    float largest[kLinesAtOnce];
    float sums[kLinesAtOnce];
    for (int64_t line = 0; line < count; ++line)
      largest[line] = fold_line<LargestNumber>(length, logits(line));
    for (int64_t line = 0; line < count; ++line) {
      float* output = lines.output + (first + line) * lines.output_stride;
      sums[line] =
          fold_line<Sum>(length, [=, logit = logits(line), top = largest[line]](int64_t at, auto width) {
            const Vec power = exp_of_negative(logit(at, width) - top);
            width.write(output + at, 0, power);
            return power;
          });
    }
    for (int64_t line = 0; line < count; ++line) {
      float* output = lines.output + (first + line) * lines.output_stride;
      if (logarithm) {
        const auto lesser = [=](int64_t at, auto width) { return unless_one(width.read(output + at, 0)); };
        const Vec log_sum = log_of_sum(splat(sums[line]), splat(fold_line<Sum>(length, lesser)));
        write_line(output, length, [=, logit = logits(line), top = largest[line]](int64_t at, auto width) {
          return (logit(at, width) - top) - log_sum;
        });
      } else {
        const float inverse = 1 / sums[line];
        write_line(output, length,
                   [=](int64_t at, auto width) { return width.read(output + at, 0) * inverse; });
      }
    }
  }
}

void softmax_across(const Lines& shared_lines, float scale, bool logarithm) {
  const Lines lines = shared_lines;
  for_each_group<1>(lines.count, [&](int64_t first, auto width) {
    const auto logit = [&](int64_t i) {
      return width.read(lines.input + first + i * lines.input_stride, 0) * scale;
    };
    const auto output = [&](int64_t i) { return lines.output + first + i * lines.output_stride; };
    Vec largest = splat(-kInfinity);
    for (int64_t i = 0; i < lines.length; ++i) largest = at_least(largest, logit(i));
    Vec sum{};
    for (int64_t start = 0; start < lines.length; start += kTermsPerChain) {
      Vec chain{};
      for (int64_t i = start; i < smaller(lines.length, start + kTermsPerChain); ++i) {
        const Vec power = exp_of_negative(logit(i) - largest);
        width.write(output(i), 0, power);
        chain += power;
      }
      sum += chain;
    }
    Vec rest{};
    for (int64_t i = 0; logarithm && i < lines.length; ++i) rest += unless_one(width.read(output(i), 0));
    const Vec correction = logarithm ? log_of_sum(sum, rest) : 1.0f / sum;
    for (int64_t i = 0; i < lines.length; ++i) {
      const Vec result =
          logarithm ? (logit(i) - largest) - correction : width.read(output(i), 0) * correction;
      width.write(output(i), 0, result);
    }
  });
}

// For kLinesAtOnce lines from `first` on, the mean of each one's deviations from its centre, or of their
// squares. Each of the chains is a line, and the last line stands in for those after it.
template <bool kSquares>
[[gnu::noinline]] void average_lines(const Lines& lines, int64_t first, const float* centres, float* means) {
  const int64_t length = lines.length;
  for (int64_t line = 0; line < smaller<int64_t>(lines.count - first, kLinesAtOnce); line += kChains) {
    const float* inputs[kChains];
    Vec offsets[kChains];
    Vec totals[kChains]{};
    LINNET_UNROLL
    for (int i = 0; i < kChains; ++i) {
      inputs[i] = lines.input + smaller(first + line + i, lines.count - 1) * lines.input_stride;
      if (kSquares) offsets[i] = splat(centres[line + i]);
    }
    for (int64_t start = 0; start < length; start += kTermsPerChain * kLanes) {
      Vec chains[kChains]{};
      const auto add = [&](int64_t at, auto width) {
        LINNET_UNROLL
        for (int i = 0; i < kChains; ++i) {
          const Vec x = width.read(inputs[i] + at, 0);
          const Vec deviation = kSquares ? first_lanes(x - offsets[i], width.lanes, Vec{}) : x;
          chains[i] = kSquares ? mul_add(deviation, deviation, chains[i]) : chains[i] + x;
        }
      };
      for_each_group<1>(smaller(length, start + kTermsPerChain * kLanes), add, start);
      LINNET_UNROLL
      for (int i = 0; i < kChains; ++i) totals[i] += chains[i];
    }
    store_lane_sums(means + line, totals);
  }
  for (int line = 0; line < kLinesAtOnce; line += kLanes)
    store(means + line, load(means + line) / static_cast<float>(length));
}

// The variance is taken about the mean in a second pass, since the one-pass formula cancels.
void normalize_along(const Lines& shared_lines, const Normalization& shared_normalization) {
  const Lines lines = shared_lines;
  const Normalization norm = shared_normalization;
  for (int64_t first = 0; first < lines.count; first += kLinesAtOnce) {
    float means[kLinesAtOnce]{};
    float inverses[kLinesAtOnce]{};
    if (norm.centered) average_lines<false>(shared_lines, first, nullptr, means);
    average_lines<true>(shared_lines, first, means, inverses);
    for (int line = 0; line < kLinesAtOnce; line += kLanes)
      store(inverses + line, 1.0F / sqrt(load(inverses + line) + norm.epsilon));
    for (int64_t line = first; line < smaller(lines.count, first + kLinesAtOnce); ++line) {
      const float* input = lines.input + line * lines.input_stride;
      const float* scale = norm.scale + line * norm.scale_stride;
      const float* shift = norm.shift + line * norm.shift_stride;
      const auto write = [&, mean = splat(means[line - first]), inverse = splat(inverses[line - first])](
                             const auto& scale_at, const auto& shift_at) {
        write_line(lines.output + line * lines.output_stride, lines.length, [=](int64_t at, auto width) {
          return mul_add((width.read(input + at, 0) - mean) * inverse, scale_at(at, width),
                         shift_at(at, width));
        });
      };
      const auto each = [](const float* terms) {
        return [=](int64_t at, auto width) { return width.read(terms + at, 0); };
      };
      const auto each_or_one = [&](const float* terms, float absent) {
        const Vec one = splat(terms && norm.one_for_a_line ? *terms : absent);
        return [one, terms = norm.one_for_a_line ? nullptr : terms](int64_t at, auto width) {
          return terms ? width.read(terms + at, 0) : one;
        };
      };
      if (scale && shift && !norm.one_for_a_line) {
        write(each(scale), each(shift));
      } else {
        write(each_or_one(scale, 1), each_or_one(shift, 0));
      }
    }
  }
}

void spread_across(const Lines& lines, const float* means) {
  for_each_group<kChains>(lines.count, [&](int64_t first, auto width) {
    reduce_group<Sum>(lines, first, width, 1, [&](Vec chain, Vec x, int vector) {
      const Vec deviation = x - width.read(means + first, vector);
      return mul_add(deviation, deviation, chain);
    });
  });
}

void normalize_across(const Lines& shared_lines, const float* terms) {
  const Lines lines = shared_lines;
  for (int64_t i = 0; i < lines.length; ++i) {
    write_line(lines.output + i * lines.output_stride, lines.count, [&](int64_t at, auto width) {
      return mul_add(width.read(lines.input + i * lines.input_stride + at, 0) - width.read(terms + at, 0),
                     width.read(terms + lines.count + at, 0), width.read(terms + 2 * lines.count + at, 0));
    });
  }
}

}  // namespace

LINNET_DEFINE_KERNELS(StatisticsKernels){
    .reduce_along = {reduce_along<Sum>, if_kept(trim::kOtherReductions, reduce_along<Product>),
                     if_kept(trim::kOtherReductions, reduce_along<Max>),
                     if_kept(trim::kOtherReductions, reduce_along<Min>)},
    .reduce_across = {reduce_across<Sum>, if_kept(trim::kOtherReductions, reduce_across<Product>),
                      if_kept(trim::kOtherReductions, reduce_across<Max>),
                      if_kept(trim::kOtherReductions, reduce_across<Min>)},
    .find = if_kept(trim::kOtherReductions, find),
    .softmax_along = if_kept(trim::kSoftmax, softmax_along),
    .softmax_across = if_kept(trim::kSoftmax, softmax_across),
    .normalize_along = if_kept(trim::kNorm, normalize_along),
    .spread_across = if_kept(trim::kNorm, spread_across),
    .normalize_across = if_kept(trim::kNorm, normalize_across),
};

}  // namespace linnet::cpu
