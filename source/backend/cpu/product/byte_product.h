// A layer of bytes by the definition: blocks of pixels are unfolded into rows, and meet the panels. Steps
// decide which blocks there are.
#pragma once

#include "backend/cpu/product/byte_layer.h"
#include "backend/cpu/product/epilogue.h"
#include "backend/cpu/product/method.h"
#include "backend/cpu/step/parts.h"
#include "backend/cpu/step/scratch.h"

namespace linnet::cpu {

// Each group, and each image that has weights of its own, is a product to itself.
class ByteProduct {
 public:
  // The layer's output pixels are evenly spaced. Its inputs' zero point is not known if it is `dynamic`.
  ByteProduct(const Schedule& schedule, const ByteLayer& layer, bool dynamic = false);
  Status pack(Schedule& schedule, int32_t time, const ByteLayer& layer);

  const Method& method() const { return method_; }
  const PackedWeights& weights() const { return weights_; }
  ByteImages& images() { return images_; }
  int64_t group_panels() const { return group_panels_; }

  // How many tiles of rows the caches like a block to have.
  int64_t block_tiles(const Machine& machine) const;
  // Adds what a thread needs for blocks of up to that many pixels.
  void lay_out(ScratchLayout& scratch, int64_t pixels);

  struct Block {
    int64_t set;
    int64_t group;
    Parts::Part pixels;
    // If set, the block's own pixels lie densely here instead. Only a pointwise layer can read them so.
    const uint8_t* input = nullptr;
    uint8_t* output = nullptr;
  };

  // `compute` takes some of a group's panels, and needs the scratch space as `prepare` has left it.
  void prepare(const RunContext& context, const Block& block, uint8_t* scratch) const;
  void compute(const RunContext& context, const Block& block, int64_t first_panel, int64_t end_panel,
               uint8_t* scratch) const;

 private:
  Product rows_of(const Block& block, uint8_t* scratch) const;

  Method method_;
  const QuantizedKernels& kernels_;
  PanelLayout panels_;
  PackedWeights weights_;
  ByteImages images_;
  Unfolding unfolding_;
  int64_t groups_;
  int64_t group_inputs_;
  int64_t group_panels_;
  int64_t set_pixels_;
  int64_t output_stride_;
  // Whether the input is a matrix of rows as the kernel reads them, and so is not unfolded.
  bool in_place_;

  // A thread's scratch holds a block's converted inputs, its rows, their sums, what the kernel needs for
  // itself, and its results until they have been combined.
  int64_t converted_ = 0;
  int64_t rows_ = 0;
  int64_t sums_ = 0;
  int64_t spare_ = 0;
  int64_t held_ = 0;

  // The input, if it is converted.
  Images floats_;
  float scale_ = 0;
  ByteRange range_{};

  // The residual, if there is one.
  decltype(QuantizedKernels::add) combine_ = nullptr;
  ByteArithmetic arithmetic_{};
  View other_;

  // Of floats, which it sees as one row of pixels.
  std::optional<Epilogue> epilogue_;
};

}  // namespace linnet::cpu
