// A dense or grouped convolution of floats, ready to compute any region of its output.
//
// The input is read where it lies, unless windows reach into padding, the input is to be multiplied by a
// gate, it is a picture with a plane for each colour, or it is float32 and the layer float16. Then the
// region's input is first copied, as whole pixels with a border of zeros. If padding is the only reason, and
// the strides allow, only regions that meet it are copied. A kernel that multiplies other numbers then
// converts each window into a row.
#pragma once

#include "backend/cpu/kernels/dense/sparse.h"
#include "backend/cpu/product/epilogue.h"
#include "backend/cpu/product/method.h"
#include "backend/cpu/step/scratch.h"

namespace linnet::cpu {

// Whether a convolution can read this input although its channels are not consecutive.
bool reads_planes(const View& input);

class Convolution {
 public:
  // For regions of at most `rows` by `columns` outputs. It adds its parts to `scratch`, and the `scratch` of
  // its other functions is a thread's copy of that.
  Convolution(const Machine& machine, const Layer& layer, const Method& method, PackedWeights weights,
              int64_t rows, int64_t columns, ScratchLayout& scratch);

  // Long sums are made in slices, so that the inputs of a slice stay in cache from panel to panel. This is
  // the most products in one. It depends on nothing that threads or fusion change, since it affects rounding.
  static int64_t slice_depth(const Machine& machine, const Layer& layer, const Method& method);

  const PanelLayout& panels() const { return panels_; }
  int64_t slices() const { return static_cast<int64_t>(slices_.size()) - 1; }
  const PackedWeights& weights() const { return weights_; }
  const Epilogue& epilogue() const { return epilogue_; }

  // Whether `stage` has anything to do.
  bool stages() const { return copies_ || row_floats_ > 0; }
  // Prepares the inputs of a region. Then `windows` says where those of each output start.
  void stage(const RunContext& context, const Region& region, std::byte* scratch) const;
  Raster windows(const RunContext& context, const Region& region, std::byte* scratch) const;

  // One of `parts` parts of the memory that a region reads.
  Upcoming input_of(const RunContext& context, const Region& region, int64_t part, int64_t parts) const;

  // Adds a slice to the sums of a panel's channels, which start at `output`. The last slice finishes them.
  // Meanwhile it prefetches `upcoming`, or without that the next panel.
  void compute(const RunContext& context, const Region& region, const Raster& windows, const Panel& panel,
               int64_t slice, const Raster& output, Upcoming upcoming, std::byte* scratch) const;
  // All the slices.
  void compute(const RunContext& context, const Region& region, const Raster& windows, const Panel& panel,
               const Raster& output, Upcoming upcoming, std::byte* scratch) const {
    for (int64_t slice = 0; slice < slices(); ++slice)
      compute(context, region, windows, panel, slice, output, upcoming, scratch);
  }
  // All the slices of panels [first, end), where `output` starts at channel 0. `upcoming(index)` is what to
  // prefetch during a panel.
  void compute_panels(const RunContext& context, const Region& region, const Raster& windows, int64_t first,
                      int64_t end, const Raster& output, const auto& upcoming, std::byte* scratch) const {
    if (skips_zeros()) first = compute_sparse(context, region, windows, first, end, output, scratch);
    for (int64_t slice = 0; slice < slices(); ++slice) {
      for (int64_t index = first; index < end; ++index) {
        const Panel panel = panels_[index];
        compute(context, region, windows, panel, slice, output.at(0, 0, panel.first_channel), upcoming(index),
                scratch);
      }
    }
  }

 private:
  struct Slice {
    int64_t first_segment;
    int64_t first_row;
  };

  bool skips_zeros() const { return kBuildsSparse && sparse_; }
  // Takes as many of the panels as the sparse kernel suits, and returns the first of the others.
  int64_t compute_sparse(const RunContext& context, const Region& region, const Raster& windows,
                         int64_t first, int64_t end, const Raster& output, std::byte* scratch) const;
  // Calls `multiply` with each Product of a slice, which lacks only its weights.
  void compute_slice(const RunContext& context, const Region& region, const Raster& windows,
                     const Panel& panel, int64_t slice, const Raster& output, std::byte* scratch,
                     const auto& multiply) const;
  bool copies(const Region& region) const;
  void list_segments(int64_t slice_depth);
  Product inputs_of(const Region& region, int64_t rows, const Raster& windows, int64_t first,
                    int64_t end) const;
  Raster float_windows(const RunContext& context, const Region& region, std::byte* scratch) const;
  void copy_input(const RunContext& context, const Region& region, std::byte* copy) const;
  void copy_row(const Raster& source, int64_t first, int64_t count, const void* gate, std::byte* to) const;

  void (*multiply_)(const Product&);
  decltype(ProductKernel::convert) convert_;
  // Null unless panels are widened as they are used.
  decltype(PanelFormat::widen) widen_;
  // Null unless the layer would gain by skipping zeros, if it met enough.
  const SparseKernels* sparse_;
  const PixelKernels& pixel_kernels_;
  PanelShape shape_;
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
  int shift_;

  // Whether even regions that meet no padding are copied, and whether any is.
  bool copies_all_;
  bool copies_;
  // The strides of the input, or of its copy.
  int64_t stride_;
  int64_t row_stride_;
  // Of a converted row, or 0.
  int64_t row_floats_;
  // Where these lie in the scratch space, in bytes.
  int64_t copy_ = 0;
  int64_t converted_ = 0;
  int64_t widened_ = 0;
  int64_t spare_ = 0;
};

}  // namespace linnet::cpu
