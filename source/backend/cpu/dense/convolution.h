// A dense or grouped convolution, ready to compute any region of its output, a panel at a time.
//
// The matrix kernel reads the input where it lies, unless windows reach into padding, the input is to be
// multiplied by a gate, or it is a picture with a plane for each colour. Then the region's input is first
// staged: copied as whole pixels, with a border of zeros.
#pragma once

#include "backend/cpu/dense/epilogue.h"
#include "backend/cpu/dense/panels.h"
#include "backend/cpu/kernels/dense/gemm.h"

namespace linnet::cpu {

// Whether a convolution can read this input although its channels are not consecutive.
bool reads_planes(const View& input);

class Convolution {
 public:
  // For regions of at most `rows` by `columns` outputs.
  static Result<Convolution> create(Schedule& schedule, int32_t time, const Layer& layer, int64_t rows,
                                    int64_t columns);

  // Long sums are made in slices, so that the inputs of a slice stay in cache from panel to panel. This is
  // the most products in one. It depends on nothing that threads or fusion change, since it affects rounding.
  static int64_t slice_depth(const Layer& layer);

  const PanelLayout& panels() const { return panels_; }
  int64_t slices() const { return static_cast<int64_t>(slices_.size()) - 1; }
  int64_t staging_floats() const { return staging_floats_; }
  const PackedWeights& weights() const { return weights_; }
  const Epilogue& epilogue() const { return epilogue_; }

  // Where the window of each output in the region starts, in the input or in `staging`.
  Plane windows(const RunContext& context, const Region& region, float* staging) const;
  // Fills `staging` for those windows, if they need it.
  void stage(const RunContext& context, const Region& region, float* staging) const;

  // One of `parts` parts of the memory that a region reads.
  Upcoming input_of(const RunContext& context, const Region& region, int64_t part, int64_t parts) const;

  // Adds a slice to the sums of a panel's channels, which start at `output`. The last slice finishes them.
  // Meanwhile it prefetches `upcoming`, or without that the next panel.
  void compute(const RunContext& context, const Region& region, const Plane& windows, const Panel& panel,
               int64_t slice, const Plane& output, Upcoming upcoming) const;
  // All the slices.
  void compute(const RunContext& context, const Region& region, const Plane& windows, const Panel& panel,
               const Plane& output, Upcoming upcoming) const {
    for (int64_t slice = 0; slice < slices(); ++slice)
      compute(context, region, windows, panel, slice, output, upcoming);
  }

 private:
  struct Slice {
    int64_t first_segment;
    int64_t first_row;
  };

  Convolution(Isa isa, const Layer& layer, PackedWeights weights, int64_t rows, int64_t columns);
  void list_segments(int64_t slice_depth);
  void stage_row(const float* source, int64_t first, int64_t count, const float* gate,
                 float* destination) const;

  void (*multiply_)(const Gemm&);
  const HalfKernels* half_;
  const PixelKernels& pixel_kernels_;
  PanelLayout panels_;
  PackedWeights weights_;
  Epilogue epilogue_;
  std::vector<Segment> segments_;
  // With one more to mark the end.
  std::vector<Slice> slices_;

  Images input_;
  Images gate_;
  Window rows_;
  Window columns_;
  int64_t input_rows_;
  int64_t input_columns_;
  int64_t input_stride_;
  int64_t input_channels_;
  int64_t input_channel_stride_;
  int64_t group_channels_;
  bool cold_output_;

  // The strides of what the kernel reads.
  int64_t stride_;
  int64_t row_stride_;
  int64_t staging_floats_ = 0;
};

}  // namespace linnet::cpu
