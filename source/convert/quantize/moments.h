// What a layer's filters meet: the mean of each of their inputs, and how those inputs vary together.
//
// Covariances are kept only within blocks of neighbouring inputs, so the work grows as the weights do. The
// inputs of a filter are in the order of FilterLayout::read, which puts those that are most alike together.
#pragma once

#include <linnet/tensor.h>

#include "convert/quantize/encoding.h"
#include "convert/quantize/filter_layout.h"

namespace linnet {

class Moments {
 public:
  static constexpr int64_t kMostInBlock = 128;
  // Arrays are padded to a multiple of this, for which the compiler makes vector code.
  static constexpr int64_t kRun = 8;

  // `calls` is how often `add` will be called.
  Moments(const FilterLayout& layout, size_t calls);

  // Takes the inputs of some of a layer's results, times the encoding's gains.
  void add(const Graph& graph, const Node& layer, const TensorView& input, const Shape& result,
           const Encoding& encoding);

  int64_t rows() const { return rows_; }
  int64_t block_size() const { return block_size_; }
  // The distance between the rows of a block's matrix.
  int64_t pitch() const { return pitch_; }

  double mean(int64_t group, int64_t input) const;
  // That of the input as int8 holds it.
  double rounded_mean(int64_t group, int64_t input) const;
  // For two inputs of one block, of which `other` is not the later.
  double covariance(int64_t group, int64_t input, int64_t other) const;

 private:
  void add_row(std::span<float> row, const ValueType& type);

  FilterLayout layout_;
  int64_t block_size_;
  int64_t pitch_;
  int64_t rows_per_call_;
  int64_t rows_ = 0;
  // These have an entry for each input of each group. The first row is taken from all others, which keeps a
  // large mean from drowning the sums.
  std::vector<float> origin_;
  std::vector<double> sums_;
  std::vector<double> rounding_errors_;
  // For each of them, the sums of its products with the inputs of its block.
  std::vector<float> products_;
};

// to += from * factor, for at least `count` numbers: up to the next multiple of Moments::kRun.
inline void add_multiple(float* __restrict to, const float* __restrict from, float factor, int64_t count) {
  for (int64_t first = 0; first < count; first += Moments::kRun) {
#pragma GCC unroll 8
    for (int64_t lane = 0; lane < Moments::kRun; ++lane) to[first + lane] += from[first + lane] * factor;
  }
}

}  // namespace linnet
