#include "session/variable_state.h"

#include "base/status.h"
#include "base/tensor_checks.h"

namespace linnet {

Result<TensorView> VariableState::read() const {
  if (shape_) return TensorView(initial_.type.data, storages_[present_].tensor().bytes(), *shape_);
  if (!initial_.constant)
    return fail(ErrorCode::kInvalidModel, "variable {} is read before it is written", Quoted{initial_.name});
  return TensorView(initial_.type.data, initial_.constant->span(), *initial_.shape);
}

Result<Storage*> VariableState::show() {
  forget_earlier_value();
  Storage& storage = storages_[present_];
  if (!shape_) {
    LINNET_ASSIGN(const TensorView initial, read());
    LINNET_TRY(storage.assign(initial));
    shape_ = initial.shape();
  } else if (storage.tensor().shape() != *shape_) {
    LINNET_TRY(storage.extend(initial_.type.data, *shape_));
  }
  last_shown_ = memory_.run();
  return &storage;
}

Status VariableState::write(const TensorView& value, const Storage* place) {
  if (!lies_in(place)) {
    forget_earlier_value();
    const size_t target = last_shown_ == memory_.run() ? 1 - present_ : present_;
    if (target == present_) shape_.reset();
    LINNET_TRY(storages_[target].assign(value));
    present_ = target;
  }
  shape_ = value.shape();
  last_written_ = memory_.run();
  return {};
}

void VariableState::forget_earlier_value() {
  if (last_shown_ != memory_.run()) storages_[1 - present_].block().forget();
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
  shape_.reset();
  for (const Storage& storage : storages_) storage.block().forget();
  cache_ = {};
}

}  // namespace linnet
