// A depthwise layer of bytes: the layout of its patches, and its packed weights. Steps decide who takes
// which.
#pragma once

#include "backend/cpu/kernels/integer/depthwise.h"
#include "backend/cpu/product/byte_layer.h"
#include "backend/cpu/product/panels.h"
#include "backend/cpu/step/parts.h"
#include "backend/cpu/step/scratch.h"

namespace linnet::cpu {

class ByteDepthwise {
 public:
  // Adds what a thread needs to `scratch`.
  ByteDepthwise(const Schedule& schedule, const ByteLayer& layer, ScratchLayout& scratch);
  ByteDepthwise(const ByteDepthwise&) = delete;
  ByteDepthwise& operator=(const ByteDepthwise&) = delete;
  Status pack(Schedule& schedule, int32_t time, const ByteLayer& layer);

  const ByteImages& images() const { return images_; }
  int64_t patch_rows() const { return patch_rows_; }
  int64_t patches_across() const { return divide_up(width_, patch_columns_); }
  // A last panel that overlaps the one before it goes with that one.
  int64_t panels() const { return whole_panels_; }
  // A rough cost of one panel of a patch.
  int64_t cycles() const;

  // Up to patch_rows() rows of the output, in one column of patches. `image` starts at that row of the input,
  // and has all the rows that they read. The sink's data is the start of the first row.
  void convolve(const RunContext& context, const ByteImage& image, int64_t image_row, Parts::Part rows,
                int64_t across, Parts::Part panels, ByteSink sink, uint8_t* scratch) const;

 private:
  int64_t lay_out_patch(const Machine& machine);

  const ByteDepthwiseKernels& kernels_;
  ByteImages images_;
  PackedWeights weights_;
  Window rows_;
  Window columns_;
  int64_t height_;
  int64_t width_;
  int64_t channels_;
  int64_t parts_;
  int64_t whole_panels_;
  bool slides_;
  // Where Patch::scratch and Patch::padding lie in the scratch space.
  int64_t patch_ = 0;
  int64_t padding_ = 0;

  std::vector<int32_t> planes_;
  std::vector<int32_t> groups_;
  PatchLayout layout_{};
  int64_t patch_rows_ = 0;
  int64_t patch_columns_ = 0;
};

}  // namespace linnet::cpu
