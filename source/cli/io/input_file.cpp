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

Result<Tensor> fit_array(Tensor tensor, const TensorInfo& input) {
  if (tensor.type() != input.type) {
    if (!stands_for(tensor.type(), input.type)) {
      return fail(ErrorCode::kType, "the array is {}{}, but input {} is {}", tensor.type(), tensor.shape(),
                  Quoted{input.name}, describe_type(input));
    }
    LINNET_ASSIGN(tensor, converted(tensor, input.type));
  }
  const bool lacks_batch = input.shape && input.shape->rank() == tensor.shape().rank() + 1 &&
                           ((*input.shape)[0] == 1 || (*input.shape)[0] == kAnySize);
  if (!lacks_batch) return tensor;
  Shape batched{1};
  for (const int64_t size : tensor.shape()) batched.push_back(size);
  return Tensor::copy_of({tensor.type(), tensor.bytes(), batched});
}

Result<Tensor> parse_input(std::span<const std::byte> file, const TensorInfo& input,
                           const PictureOptions& pictures) {
  if (is_picture(file)) return picture_to_input(file, input, pictures);
  if (!is_npy(file)) return fail(ErrorCode::kInvalidArgument, "not a .npy file, a PNG or a JPEG");
  LINNET_ASSIGN(Tensor array, parse_npy(file));
  return fit_array(std::move(array), input);
}

}  // namespace

Result<Tensor> read_input_file(const std::string& path, const TensorInfo& input,
                               const PictureOptions& pictures) {
  LINNET_ASSIGN(const SharedBytes file, map_file(path));
  Result<Tensor> tensor = parse_input(file.span(), input, pictures);
  if (!tensor) return at(printable(path), tensor.error());
  return tensor;
}

}  // namespace linnet::cli
