#include "cli/io/tensors.h"

#include <cmath>
#include <random>

#include "base/data_types.h"
#include "base/status.h"
#include "cli/support/console.h"

namespace linnet::cli {

Result<Tensor> converted(const TensorView& tensor, DataType type) {
  LINNET_ASSIGN(Tensor result, Tensor::zeros(type, tensor.shape()));
  const int64_t count = tensor.shape().element_count();
  for (int64_t i = 0; i < count; ++i) {
    if (is_float(type)) {
      store_real(type, result.bytes().data(), i, load_real(tensor.type(), tensor.bytes().data(), i));
      continue;
    }
    const int64_t value = load_integer(tensor.type(), tensor.bytes().data(), i);
    if (value < lowest_value(type) || value > highest_value(type)) {
      return fail(ErrorCode::kType, "element {} is {}, which does not fit {}", i, value, type);
    }
    store_integer(type, result.bytes().data(), i, value);
  }
  return result;
}

Result<Tensor> seeded_tensor(const TensorInfo& info, const Shape& shape, uint32_t seed) {
  LINNET_ASSIGN(Tensor tensor, Tensor::zeros(info.type, shape));
  // The engine's numbers are the same in every standard library; those of the distributions are not.
  std::mt19937 random(seed);
  const bool complex = info.type == DataType::kComplex64;
  const DataType type = complex ? DataType::kFloat32 : info.type;
  const int64_t count = shape.element_count() * (complex ? 2 : 1);
  const bool any_bits =
      !info.quantization.scales.empty() || type == DataType::kUInt8 || type == DataType::kInt8;
  for (int64_t i = 0; i < count; ++i) {
    if (is_float(type)) {
      store_real(type, tensor.bytes().data(), i,
                 std::ldexp(random(), -static_cast<int>(std::mt19937::word_size)));
    } else {
      store_integer(type, tensor.bytes().data(), i, any_bits ? static_cast<int64_t>(random()) : 1);
    }
  }
  return tensor;
}

RealValues::RealValues(const TensorView& tensor, const Quantization& quantization)
    : type_(tensor.type()), data_(tensor.bytes().data()), size_(tensor.shape().element_count()) {
  if (type_ == DataType::kComplex64) {
    type_ = DataType::kFloat32;
    size_ *= 2;
  }
  if (quantization.scales.size() == 1) {
    scale_ = quantization.scales[0];
    zero_point_ = quantization.zero_points[0];
  }
}

double RealValues::operator[](int64_t index) const {
  return (load_real(type_, data_, index) - zero_point_) * scale_;
}

std::string describe_type(const TensorInfo& info) {
  std::vector<std::string> sizes;
  for (const int64_t size : info.shape.value_or(Shape())) {
    const std::string name = sizes.size() < info.size_names.size() ? info.size_names[sizes.size()] : "";
    sizes.push_back(size != kAnySize ? std::to_string(size) : name.empty() ? "?" : printable(name));
  }
  std::string text = message("{}[{}]", info.type, info.shape ? joined(sizes, ",") : "...");
  if (const Quantization& quantization = info.quantization; quantization.scales.size() == 1) {
    text += message(", scale {}, zero point {}", significant(quantization.scales[0]),
                    quantization.zero_points[0]);
  }
  return text;
}

}  // namespace linnet::cli
