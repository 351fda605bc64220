#include "session/variable_state.h"

#include "base/tensor_checks.h"

namespace linnet {

Result<TensorView> VariableState::read() const {
  if (written_) return storage_.tensor();
  if (!initial_.constant)
    return fail(ErrorCode::kInvalidModel, "variable {} is read before it is written", Quoted{initial_.name});
  return TensorView(initial_.type.data, initial_.constant->span(), *initial_.shape);
}

Status VariableState::write(const TensorView& value) {
  written_ = false;
  LINNET_TRY(storage_.assign(value));
  written_ = true;
  return {};
}

Result<std::byte*> VariableState::reserve(DataType type, const Shape& shape) {
  if (cache_.data() != nullptr && type == cache_type_ && shape == cache_shape_) return cache_.data();
  cache_ = {};
  LINNET_ASSIGN(const size_t bytes, tensor_bytes(type, shape));
  Result<ZeroPages> pages = ZeroPages::create(bytes, memory_.budget());
  if (!pages) {
    memory_.make_room();
    pages = ZeroPages::create(bytes, memory_.budget());
  }
  if (!pages) return at(message("variable {}", Quoted{initial_.name}), pages.error());
  cache_ = *std::move(pages);
  cache_type_ = type;
  cache_shape_ = shape;
  return cache_.data();
}

void VariableState::reset() {
  written_ = false;
  storage_.block().forget();
  cache_ = {};
}

}  // namespace linnet
