#include "cli/io/input_file.h"

#include "base/data_types.h"
#include "base/file.h"
#include "base/status.h"
#include "cli/io/npy.h"
#include "cli/io/tensors.h"

namespace linnet::cli {
namespace {

// Bytes for a float input, or floats for a quantized one, could mean several things, so they are refused.
bool stands_for(DataType given, DataType wanted) {
  const auto is_index = [](DataType type) { return type == DataType::kInt32 || type == DataType::kInt64; };
  return given == npy_type(wanted) || (is_float(given) && is_float(wanted)) ||
         (is_index(given) && is_index(wanted));
}

Result<Tensor> parse_input(std::span<const std::byte> file, const TensorInfo& input,
                           const PictureOptions& pictures) {
  if (is_picture(file)) return picture_to_input(file, input, pictures);
  if (!is_npy(file)) return fail(ErrorCode::kInvalidArgument, "not a .npy file, a PNG or a JPEG");
  LINNET_ASSIGN(const Tensor array, parse_npy(file));
  return fit_array(array, input);
}

}  // namespace

Result<Tensor> fit_array(const TensorView& array, const TensorInfo& input) {
  if (array.type() != input.type && !stands_for(array.type(), input.type)) {
    return fail(ErrorCode::kType, "the array is {}{}, but input {} is {}", array.type(), array.shape(),
                Quoted{input.name}, describe_type(input));
  }
  const bool lacks_batch = input.shape && input.shape->rank() == array.shape().rank() + 1 &&
                           ((*input.shape)[0] == 1 || (*input.shape)[0] == kAnySize);
  Shape shape = lacks_batch ? Shape{1} : Shape{};
  for (const int64_t size : array.shape()) shape.push_back(size);
  const TensorView batched(array.type(), array.bytes(), shape);
  return array.type() == input.type ? Tensor::copy_of(batched) : converted(batched, input.type);
}

Result<Tensor> read_input_file(const std::string& path, const TensorInfo& input,
                               const PictureOptions& pictures) {
  LINNET_ASSIGN(const SharedBytes file, map_file(path));
  Result<Tensor> tensor = parse_input(file.span(), input, pictures);
  if (!tensor) return at(printable(path), tensor.error());
  return tensor;
}

}  // namespace linnet::cli
