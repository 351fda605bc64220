#include "convert/language/checkpoint.h"

#include "base/tensor_checks.h"

namespace linnet::language {

Status check_tensor_count(uint64_t count) {
  constexpr uint64_t kMostTensors = 1 << 16;
  if (count <= kMostTensors) return {};
  return fail(ErrorCode::kInvalidModel, "there are more than {} tensors", kMostTensors);
}

Error at_tensor(std::string_view name, const Error& error) {
  return at(message("tensor {}", Quoted{name}), error);
}

Result<SharedBytes> TensorData::claim(uint64_t offset, uint64_t size) {
  if (offset > bytes_.size() || size > bytes_.size() - offset)
    return fail(ErrorCode::kInvalidModel, "it lies beyond the end of the file, which may be cut short");
  if (size == 0) return SharedBytes();
  const auto next = claimed_.lower_bound(offset);
  if ((next != claimed_.end() && next->first < offset + size) ||
      (next != claimed_.begin() && std::prev(next)->second > offset))
    return fail(ErrorCode::kInvalidModel, "it overlaps another tensor");
  claimed_.emplace_hint(next, offset, offset + size);
  return bytes_.share(bytes_.span().subspan(offset, size));
}

Status add_tensor(Checkpoint& checkpoint, Value tensor) {
  LINNET_TRY(check_tensor_count(checkpoint.size() + 1));
  if (!is_aligned(tensor.constant->data(), tensor.type.data)) {
    LINNET_ASSIGN(tensor.constant, SharedBytes::copy_of(tensor.constant->span()));
  }
  const std::string name = tensor.name;
  if (checkpoint.emplace(name, std::move(tensor)).second) return {};
  return fail(ErrorCode::kInvalidModel, "there are two tensors named {}", Quoted{name});
}

}  // namespace linnet::language
