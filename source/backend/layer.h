// A Layer is a MatMul, Conv or DepthwiseConv of any element type in one form: a convolution of images,
// together with the elementwise commands around it that have been fused into it.
//
// A matrix product is a 1x1 convolution of an image one pixel high.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "geometry/command_list.h"

namespace linnet {

// The axes of images, and after a leading axis of sets, those of weights: [sets, O, KH, KW, C / groups].
enum ImageAxis { kImageAxis, kRowAxis, kColumnAxis, kChannelAxis };
enum WeightAxis { kSetAxis, kFilterAxis, kTapRowAxis, kTapColumnAxis, kDepthAxis };

// Up to this many compressed weights are widened once and for all. They then take little room, and their
// layers are so short that widening them in each run would show.
inline constexpr int64_t kFewWeights = 1 << 14;

// output = rectify(activation(window(input * gate) * weights + bias + addend), slopes) + late_addend
struct Layer {
  int64_t images() const { return output.size(kImageAxis); }
  int64_t height() const { return output.size(kRowAxis); }
  int64_t width() const { return output.size(kColumnAxis); }
  int64_t channels() const { return output.size(kChannelAxis); }
  int64_t pixels() const { return images() * height() * width(); }
  // The products summed for each output.
  int64_t depth() const { return rows.size * columns.size * weights.size(kDepthAxis); }

  bool depthwise() const { return groups > 1 && groups == channels() && groups == input.size(kChannelAxis); }
  // Whether it multiplies and sums in float16. All its images then have that type, but for a float32 input.
  bool half() const { return output.type == DataType::kFloat16; }
  // Whether some window reaches outside the input.
  bool padded() const;
  // Whether each output pixel depends on just the input pixel at the same place.
  bool pointwise() const;
  // Whether the windows are 3x3, side by side, over all channels.
  bool is_plain_3x3() const;

  // [N, H, W, C], and all listed in kImageOperands. The gate has the input's shape, and the others the
  // output's. The gate is the same across an image, and the slopes everywhere.
  View input;
  View output;
  View gate;
  View addend;
  View slopes;
  View late_addend;
  // [N, 1, 1, C]. If present, it receives the output's mean over each image.
  View means;

  // There is one set, or one for each image. The others are as in the command.
  View weights;
  View bias;
  View scales;
  View zero_points;
  int64_t block_size = 0;
  int64_t input_block = 0;

  Window rows;
  Window columns;
  int64_t groups = 1;
  bool transposed = false;
  // If set, this is max pooling: a depthwise layer whose weights have a shape but are absent.
  bool maximum = false;
  std::optional<Function> activation;

  // The commands that it carries out, in order.
  std::vector<int32_t> positions;
};

// The one list of a layer's images. Whatever rearranges pixels or records what a step reads goes through it.
// Those with the input's shape come first, and the output last.
inline constexpr std::array kImageOperands{&Layer::input,  &Layer::gate,        &Layer::addend,
                                           &Layer::slopes, &Layer::late_addend, &Layer::output};
// Those of them that are read, and those that have the output's shape.
inline constexpr std::span kReadOperands = std::span(kImageOperands).first(kImageOperands.size() - 1);
inline constexpr std::span kOutputSide = std::span(kImageOperands).subspan(2);
static_assert(kOutputSide.front() == &Layer::addend && kOutputSide.back() == &Layer::output);

inline bool has_consecutive_channels(const View& image) { return is_consecutive(image, -1); }

// Whether the weights, the bias, the scales and the zero points are all constants.
bool has_constant_weights(const Layer& layer, const CommandList& list);

// The operands of a MatMul as images, and its weights as sets, if their strides allow it.
std::optional<View> matrices_as_images(const View& matrices);

// `command` may also be a max Pool. If it is a MatMul, matrices_as_images succeeds for its operands.
Layer make_layer(const Command& command, int32_t position);

// Makes a layer whose output is one column into one whose output is one row.
void turn_column_into_row(Layer& layer);
// Gives a layer that many images, rows and columns, if it is pointwise and the strides of its operands allow
// it.
bool reshape_pixels(Layer& layer, int64_t images, int64_t height, int64_t width);
// Gives a pointwise layer the longest rows that the strides of its operands allow.
void merge_pixels(Layer& layer);

}  // namespace linnet
