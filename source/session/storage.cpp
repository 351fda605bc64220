#include "session/storage.h"

#include "base/data_types.h"
#include "base/tensor_checks.h"
#include "geometry/shapes.h"

namespace linnet {

Result<std::byte*> Storage::resize(DataType type, const Shape& shape) {
  const bool unchanged = tensor_.type() == type && tensor_.shape() == shape && !tensor_.bytes().empty();
  size_t bytes = tensor_.bytes().size();
  if (!unchanged) {
    LINNET_ASSIGN(bytes, tensor_bytes(type, shape));
  }
  if (borrowed_.empty()) {
    LINNET_TRY(block_->use(bytes));
  } else if (bytes > borrowed_.size()) {
    return fail(ErrorCode::kInvalidArgument,
                "an output of {}{} takes {} bytes, but the buffer bound to it has {}", type, shape, bytes,
                borrowed_.size());
  }
  std::byte* data = borrowed_.empty() ? block_->data() : borrowed_.data();
  if (!unchanged || data != tensor_.bytes().data()) tensor_ = {type, {data, bytes}, shape};
  return data;
}

Result<std::byte*> Storage::extend(DataType type, const Shape& shape) {
  LINNET_ASSIGN(const size_t needed, tensor_bytes(type, shape));
  const size_t kept = tensor_.bytes().size();
  if (borrowed_.empty() && !block_->fits(needed) &&
      !block_->reserve(saturated_size(uint64_t{needed} + kept), kept)) {
    LINNET_TRY(block_->reserve(needed, kept));
  }
  return resize(type, shape);
}

Status Storage::assign(const TensorView& source) {
  LINNET_ASSIGN(std::byte * data, resize(source.type(), source.shape()));
  copy_bytes(source.bytes(), data);
  return {};
}

Status Storage::stack(const TensorView& item, int64_t index) {
  if (bit_width(item.type()) < 8)
    return fail(ErrorCode::kUnsupported, "cannot stack values of type {}", item.type());
  if (index > 0 && tensor_.shape() != joined({index}, item.shape())) {
    return fail(ErrorCode::kShape,
                "iteration {} gives a value of shape {}, which does not fit the stack so far, {}", index,
                item.shape(), tensor_.shape());
  }
  if (index == 0) tensor_ = {};
  const size_t kept = tensor_.bytes().size();
  LINNET_ASSIGN(std::byte * data, extend(item.type(), joined({index + 1}, item.shape())));
  copy_bytes(item.bytes(), data + kept);
  return {};
}

}  // namespace linnet
