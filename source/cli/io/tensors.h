// Tensors of any element type, as the subcommands convert, make and read them.
#pragma once

#include <linnet/model.h>
#include <linnet/tensor.h>

#include <string>
#include <string_view>

namespace linnet::cli {

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Floats as floats of another width, or integers as integers; one that does not fit is an error.
Result<Tensor> converted(const TensorView& tensor, DataType type);

// An input that a model is likely to accept, the same for the same seed. Floats lie in [0, 1), bytes and
// quantized values cover their range, and other integers are 1, as befits a mask, a length or an index.
Result<Tensor> seeded_tensor(const TensorInfo& info, const Shape& shape, uint32_t seed);

// The real numbers that a tensor's elements stand for. A complex element counts as two.
class RealValues {
 public:
  // Borrows the elements.
  RealValues(const TensorView& tensor, const Quantization& quantization);

  int64_t size() const { return size_; }
  double operator[](int64_t index) const;

 private:
  DataType type_;
  const std::byte* data_;
  int64_t size_;
  double scale_ = 1;
  double zero_point_ = 0;
};

// Such as "int8[batch,?,3]", followed by the scale and zero point if there are any.
std::string describe_type(const TensorInfo& info);

}  // namespace linnet::cli
