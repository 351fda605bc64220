// The weights of an 8-bit product, in one form for MatMul and the convolutions, and what becomes of its sums.
#pragma once

#include <string>

#include "backend/cpu/integer/commands.h"
#include "backend/cpu/kernels/integer/operands.h"
#include "backend/cpu/vector/image.h"

namespace linnet::cpu::integer {

using enum image::Axis;

// The view in another shape, with its last axis consecutive and no stride negative: a copy, if need be.
View shaped_input(const Lowering& lowering, const View& view, const Shape& shape);

// The first image of a view, for kernels whose inputs are signed or not. Its addresses are left for each run.
ByteImage image_of(const View& input, bool signed_inputs);

class Filters {
 public:
  enum Axis { kGroup, kFilter, kTapRow, kTapColumn, kDepth };

  // `weights` has the axes above. The groups of a convolution have output channels of their own, while
  // those of a MatMul are its batches, which share them.
  Filters(const Command& command, const CommandList& list, const View& weights);

  const View& weights() const { return operands_[kWeights]; }
  const View& bias() const { return operands_[kBias]; }
  // The weights per filter.
  int64_t depth() const {
    return weights().size(kTapRow) * weights().size(kTapColumn) * weights().size(kDepth);
  }
  bool has_zero_points() const { return has_zero_points_; }
  // With all but its data and strides.
  Sink sink() const;

  // Whether they can be packed before a run. If not, `follow` must be told where each run has them.
  bool constant() const { return constant_; }
  void follow(const RunContext& context);
  // `variant` names the layout.
  Result<SharedBytes> pack(const Lowering& lowering, std::string variant, size_t bytes,
                           FunctionRef<void(std::byte*)> write) const;

  // One filter's weights as signed bytes, and their zero point as such.
  void read(int64_t group, int64_t filter, int8_t* to) const;
  int32_t zero_point(int64_t group, int64_t filter) const;
  // Writes a filter's terms, but for the initial sum, to one of a panel's `columns` columns.
  void write_terms(int64_t group, int64_t filter, std::byte* panel, int64_t column, int64_t columns) const;

 private:
  // An element of the bias, scales or zero points.
  double parameter(WeightedInput which, int64_t group, int64_t filter, double otherwise) const;
  // What one unit of a filter's sum stands for.
  double unit(int64_t group, int64_t filter) const;

  std::array<View, kWeightedInputCount> operands_;
  std::array<const std::byte*, kWeightedInputCount> data_{};
  ElementType output_;
  std::optional<Function> activation_;
  int64_t group_channels_;
  bool constant_ = true;
  // Whether each filter's weights are one run of bytes.
  bool is_contiguous_ = false;
  bool has_zero_points_ = false;
  Sink::Kind kind_;
};

// A layer's input and output images, for the steps that go through them by rows and columns.
class LayerImages {
 public:
  LayerImages(const Lowering& lowering, const View& input, const View& output, const Filters& filters,
              bool signed_inputs);

  ByteImage input(const RunContext& context, int64_t batch) const;
  // Its data is the output pixel at (y, x).
  Sink sink(const RunContext& context, int64_t batch, int64_t y, int64_t x) const;
  int64_t output_row_bytes() const { return output_.stride(kRows) * sink_.element_bytes; }
  int64_t output_size(int axis) const { return output_.size(axis); }
  // The input's zero point, in the kernel's signedness.
  uint8_t zero() const { return image_.zero ^ image_.flip; }

 private:
  View input_;
  View output_;
  size_t input_bytes_;
  ByteImage image_;
  Sink sink_;
};

}  // namespace linnet::cpu::integer
