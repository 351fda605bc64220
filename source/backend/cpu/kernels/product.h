// The one interface of the kernels that multiply: rows of inputs times panels of weights.
//
// A row holds the inputs of one output pixel, and a panel the packed weights of a few output channels. A
// number format is a PanelFormat, which says how to pack, and one or more ProductKernels, which multiply.
//
// Each output is summed in the same order whichever tile it falls in, so how rows are divided among calls,
// and so among threads, never changes a bit.
#pragma once

#include "backend/cpu/kernels/table.h"

namespace linnet::cpu {

// In kernels/integer/operands.h.
struct ByteSink;
struct Unfolding;

// What is multiplied.
enum class Number : uint8_t {
  kFloat32,
  kFloat16,
  kByte,
  kNibble,
  kFiveBits,
  kSixBits,
  kBFloat16,
  // Floats that are rounded to bytes on their way in, with a scale for each block of a row.
  kRoundedByte,
  // Float32 weights of so few filters that vectors run along each filter, rather than across them.
  kFewFilters,
};

// The output channels whose weights lie together.
struct Panel {
  int64_t group;
  int64_t first_channel;
  int64_t channels;
  // The channels rounded up to whole vectors.
  int64_t width;
  // The total width of the panels before it.
  int64_t column;
};

inline constexpr int kStepsPerFactor = 256;

// What the panels of a layer have in common. A filter is the weights of one output channel.
struct PanelShape {
  // The weights in a filter, and the same rounded up as the kernels ask.
  int64_t depth;
  int64_t pitch;
  // How many consecutive weights share a scale, and how many scales a filter then has.
  int64_t block;
  int64_t blocks;
  // How many consecutive inputs share a scale, if they are rounded. It divides `block`, or there is one
  // block.
  int64_t input_block;
  // Whether 8-bit inputs mostly lie near the bottom of their range, as they do after a ReLU.
  bool has_low_inputs;
  bool has_zero_points;
  // Whether each block has an offset in place of a zero point. A weight w of b bits then stands for
  // (w + 2^(b-1)) * scale + offset.
  bool has_offsets;
  // How a block's scale and its zero point or offset are kept. Each holds them exactly.
  enum Terms : uint8_t {
    kFloat32,
    kFloat16,
    // Signed bytes, which multiply float16 factors that kStepsPerFactor inputs share.
    kSteps,
  } terms;
};

// A layer's weights, whatever type and strides they are stored with.
class FilterReader {
 public:
  // A row of the panel's biases, and then a row of its weights for each input, as the floats that they stand
  // for. Lanes without a filter are zero.
  virtual void read_floats(int64_t set, const Panel& panel, float* rows) const = 0;
  // A filter as it is stored: 16-bit floats, or integers of any sign as one signed byte each.
  virtual void read_stored(int64_t set, int64_t filter, void* to) const = 0;

  // Such a number w stands for (w - zero_point) * scale.
  virtual float zero_point(int64_t filter, int64_t block) const = 0;
  virtual float scale(int64_t filter, int64_t block) const = 0;
  virtual double bias(int64_t filter) const = 0;
  // A filter's terms, `stride` floats apart, in the form that `shape` gives: each block's scale and then its
  // zero point or offset, and after those any pairs of factors.
  virtual void read_terms(int64_t filter, const PanelShape& shape, float* terms, int64_t stride) const = 0;

 protected:
  ~FilterReader() = default;
};

// One panel to pack.
struct Packing {
  const FilterReader& filters;
  const PanelShape& shape;
  int64_t set;
  Panel panel;
  // For 8-bit inputs, their zero point as the kernel reads it.
  uint8_t input_zero;
  // PanelFormat::spare_bytes for the packer's own use, and the panel. Both may hold anything.
  uint8_t* spare;
  uint8_t* to;
};

struct PanelFormat {
  // A panel is up to `most_vectors` vectors of this many channels.
  int lanes;
  int most_vectors;
  // The size of a panel, for each channel of its width.
  int64_t (*column_bytes)(const PanelShape&);
  // May be null.
  int64_t (*spare_bytes)(const PanelShape&);
  void (*pack)(const Packing&);
  // If panels hold offsets: whether the kernels stay inside one that `pack` may not have made.
  bool (*is_safe)(const uint8_t* panel, const PanelShape&);
  // If set, more rows than the format's own kernels take go to the float32 one. This gives it the panel's
  // biases and then the weights of inputs [first, end), of which `first` is a multiple of kWidenedRows. It
  // may write as many rows more.
  void (*widen)(const uint8_t* panel, const PanelShape&, int64_t width, int64_t first, int64_t end,
                float* rows);
};

// Of float32 panels, and so of those that are widened.
inline constexpr int kMostPanelVectors = 3;
inline constexpr int kWidenedRows = 8;

// Consecutive inputs, in elements from a pixel's address.
struct Segment {
  int64_t begin;
  int64_t end;
};

// How many more times a call is made, and how many elements further on its operands lie each time.
struct Repeats {
  uint32_t count;
  int64_t input_stride;
  int64_t weights_stride;
  int64_t output_stride;
};

// One call of a kernel. With real results, which have the type of the inputs: output = clamp(bias + input *
// weights + addend, low, high).
struct Product {
  [[gnu::always_inline]] const float* floats() const { return static_cast<const float*>(input); }

  // Rows of floats are read where they lie, so no image is unfolded into a matrix. Pixels come in lines,
  // which a tile may cross, and a pixel's inputs are segments at fixed distances from its address: one for a
  // matrix product, and one per kernel row for a convolution. Strides count elements. Staged rows are one
  // line.
  void* input;
  int64_t input_stride;
  int64_t line_pixels;
  int64_t line_stride;
  int64_t pixels;
  const Segment* segments;
  const Segment* segments_end;

  // A kernel that stages its rows is given the first of its panels. Others are given the weights of the first
  // segment, and the biases apart, which may be null.
  const PanelShape* shape;
  const void* weights;
  const void* bias;
  int channels;

  void* output;
  // In elements.
  int64_t output_stride;
  // May be null, or the output itself.
  const void* addend;
  int64_t addend_stride;
  float low;
  float high;
  // In place of the limits, if the kernel has it.
  bool hard_swish;

  // Memory that will be needed next, which the call brings into cache a little at a time. It need not exist.
  const void* upcoming;
  uint32_t upcoming_bytes;
  // Whether the output and the addend are unlikely to be in cache.
  bool cold_output;

  // Only for kRealGemm, on whole vectors of channels and without an addend.
  Repeats repeats;

  // For 8-bit inputs: what becomes of the sums, and each row's own sum if the weights have zero points.
  const ByteSink* sink;
  int32_t* row_sums;

  // For the kernel's own use. It starts on a cache line, and may hold anything.
  void* spare;
};

struct ProductKernel {
  const char* name;
  Number input;
  Number weights;
  // Of all the kernels for those two numbers, one has the format, and the others read its panels too.
  const PanelFormat* format;

  // The layers that it suits. They are the same in each of its builds, or a layer that one refused would go
  // to the next, which reads other panels.
  int64_t least_rows = 1;
  int64_t most_rows = INT64_MAX;
  int64_t least_depth = 0;
  int64_t least_channels = 0;
  // The pitch that it needs for a depth, if that is not the depth itself.
  int64_t (*pitch)(int64_t depth);

  // Rows are best given in multiples of this.
  int tile_rows = 1;
  // A rough speed, for deciding whether threads pay.
  int multiply_adds_per_cycle;
  // Whether one call takes any number of panels. It is then given whole sums, and the panels as they were
  // packed, so the biases of floats are the start of the first panel.
  bool spans_panels;
  // Whether rows gain nothing from staying in the first-level cache.
  bool streams_rows;
  // Whether it runs on a matrix unit outside the core, which only long calls repay.
  bool off_core;
  // Whether it multiplies 8-bit inputs as signed ones.
  bool signed_inputs;
  // Whether it can apply a hard swish while the sums are in registers.
  bool has_hard_swish;
  // Whether it needs no `unfold` for bytes that lie `pitch` apart already, unless it needs the rows' sums.
  bool reads_in_place;
  // If set, the size of the Product::spare that it needs.
  int64_t (*spare_bytes)(const PanelShape&);
  // If set, and not 0 for some panel: `unfold` trims rows if it is given a spare of this many bytes for each,
  // which `multiply` must then be given too. kernels/integer/trim.h says why.
  int64_t (*excess_bytes)(const uint8_t* panel, const PanelShape&);

  // A kernel that cannot read its rows where they lie stages them first, with one of the next two functions.
  // This one gives a product of floats its `rows`, each row_floats long.
  void (*convert)(const Product& product, float* rows);
  int64_t (*row_floats)(const PanelShape&);
  // This one fills the rows of a product of bytes with the inputs of the output pixels from `first` on.
  void (*unfold)(const Unfolding& image, int64_t first, const Product& product);

  void (*multiply)(const Product&);
};

}  // namespace linnet::cpu

#define LINNET_DEFINE_PRODUCT_KERNEL(name) LINNET_DEFINE_TABLE(ProductKernel, name)
