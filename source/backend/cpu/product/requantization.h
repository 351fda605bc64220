// How the integer sums of a layer with 8-bit inputs become its results, for each of the steps that make them.
#pragma once

#include "backend/cpu/product/curve.h"
#include "backend/cpu/product/filters.h"

namespace linnet::cpu {

class Requantization {
 public:
  // If there are `gains`, each channel's activation is multiplied by its own before it is rounded to bytes.
  // They are positive.
  Requantization(const Schedule& schedule, const Layer& layer, std::vector<float> gains = {});

  // For values that never leave a step, and so may as well have the signedness that their reader multiplies.
  void take_bytes(bool is_signed);
  void give_bytes(bool is_signed);

  // Leaves the activation of float results to a pass over whole blocks, which is faster than one over each
  // tile. It keeps it if that pass would give other bits than on other instruction sets.
  std::optional<Function> give_up_activation(const Machine& machine);

  ByteSink::Kind kind() const { return sink_.kind; }
  // What the inputs are XORed with for a kernel, and their zero point after that.
  uint8_t input_flip(bool signed_inputs) const;
  uint8_t input_zero(bool signed_inputs) const { return input_.zero_point ^ input_flip(signed_inputs); }

  // Of each channel's terms.
  static constexpr int64_t kTermBytes = kChannelTermCount * sizeof(int32_t);
  // Writes the ChannelTerms that start a panel, with initial sums of zero.
  void write_terms(const Filters& filters, const Panel& panel, uint8_t* to) const;
  // All that those depend on besides the filters.
  std::string name() const;

 private:
  friend class ByteImages;

  ElementType input_;
  ElementType output_;
  std::vector<float> gains_;
  // With all but its place: its data, its stride and its channels.
  ByteSink sink_;
  std::optional<Curve> curve_;
};

// The images that an 8-bit layer reads and writes.
class ByteImages {
 public:
  ByteImages(const CommandList& list, const Layer& layer, const Requantization& requantization,
             bool signed_inputs);

  ByteImage input(const RunContext& context, int64_t image) const {
    ByteImage result = input_;
    const auto* buffer = reinterpret_cast<const uint8_t*>(context.buffers[input_buffer_]);
    result.data = buffer + input_offset_ + image * input_image_stride_;
    result.end = buffer + input_bytes_;
    return result;
  }
  // Some whole rows of an input that is dense, if they lie at `data` instead.
  ByteImage input(const uint8_t* data, int64_t rows) const {
    ByteImage result = input_;
    result.data = data;
    result.end = data + rows * input_.row_stride + kRowSlack;
    result.height = rows;
    return result;
  }
  // Where only a run knows them. The zero point is in the kernel's signedness, which the input must have.
  void set_input_type(float scale, int32_t zero_point) {
    input_.zero = static_cast<uint8_t>(zero_point);
    sink_.input_scale = scale;
    sink_.input_zero = zero_point;
  }
  int64_t input_image_stride() const { return input_image_stride_; }

  // Its data is the output pixel at that place.
  ByteSink sink(const RunContext& context, int64_t image, int64_t row, int64_t column) const;
  ByteSink sink(uint8_t* data) const;
  int64_t output_row_bytes() const { return output_.stride(kRowAxis) * sink_.element_bytes; }

 private:
  ByteImage input_;
  BufferId input_buffer_;
  int64_t input_offset_;
  int64_t input_image_stride_;
  int64_t input_bytes_;
  ByteSink sink_;
  CurveTable curve_;
  View output_;
};

}  // namespace linnet::cpu
