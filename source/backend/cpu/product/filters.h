// The one reader of a layer's weights, biases, scales and zero points. Every packer goes through it.
#pragma once

#include "backend/cpu/kernels/dense/packing.h"
#include "backend/cpu/kernels/product.h"
#include "backend/cpu/step/schedule.h"
#include "backend/layer.h"
#include "base/block_types.h"

namespace linnet::cpu {

class Filters final : public FilterReader {
 public:
  // It can read the operands that are constants at once, and the others after `follow`.
  Filters(const Schedule& schedule, const Layer& layer);
  void follow(const RunContext& context);

  std::span<const View> sources() const { return sources_; }
  // Whether each filter's weights are consecutive in memory.
  bool are_dense() const { return dense_filters_; }
  // Whether zero_point is ever other than 0. With blocks, it may err towards true.
  bool has_zero_points() const;

  void read_floats(int64_t set, const Panel& panel, float* rows) const override;
  void read_stored(int64_t set, int64_t filter, void* to) const override;
  float zero_point(int64_t filter, int64_t block) const override;
  float scale(int64_t filter, int64_t block) const override;
  double bias(int64_t filter) const override;
  void read_terms(int64_t filter, const PanelShape& shape, float* terms, int64_t stride) const override;

 private:
  enum Source { kValues, kBiases, kScaleTerms, kZeroTerms };

  // An axis of a filter, with its stride in the weights and in a panel's rows.
  struct Axis {
    int64_t size;
    int64_t stride;
    int64_t row_stride;
  };
  class Walk;

  double term(Source source, int64_t filter, int64_t block, double otherwise) const;
  int64_t first_weight(int64_t set, int64_t filter) const;
  const std::byte* first_record(int64_t filter) const;
  void read_record_integers(int64_t filter, int8_t* to) const;
  void read_record_terms(int64_t filter, const PanelShape& shape, float* terms, int64_t stride) const;
  void widen(int64_t first, int64_t stride, int64_t count, float* floats) const;
  void read_by_rows(int64_t first, const Panel& panel, float* rows) const;
  void read_by_filters(int64_t first, const Panel& panel, float* rows) const;
  void dequantize(const Panel& panel, float* rows) const;

  const PackingKernels& kernels_;
  // Null unless the weights have a block type. Their filters are then whole records.
  const BlockType* records_;
  std::array<View, 4> sources_;
  std::array<const std::byte*, 4> memory_{};
  int64_t depth_;
  int64_t block_size_;
  // What makes an unsigned weight signed when it is taken away.
  int middle_;
  // From the smallest stride to the largest, and whether together they cover consecutive elements.
  std::array<Axis, 3> axes_;
  bool dense_filters_ = true;
  // Whether they also do so in the order of a panel's rows.
  bool ordered_filters_ = true;
};

}  // namespace linnet::cpu
