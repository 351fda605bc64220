#include "convert/language/safetensors.h"

#include "base/data_types.h"
#include "convert/language/settings.h"

namespace linnet::language {
namespace {

// Settings hold larger numbers inexactly.
constexpr int64_t kLargestNumber = int64_t{1} << 53;

bool is_git_lfs_pointer(std::span<const std::byte> file) {
  return std::string_view(reinterpret_cast<const char*>(file.data()), file.size())
      .starts_with("version https://git-lfs");
}

Result<DataType> type_named(std::string_view name) {
  if (name == "F32") return DataType::kFloat32;
  if (name == "F16") return DataType::kFloat16;
  if (name == "BF16") return DataType::kBFloat16;
  return fail(ErrorCode::kUnsupported, "its type is {}, but Linnet reads F32, F16 and BF16", Quoted{name});
}

Result<Value> read_tensor(Settings& header, const std::string& name, TensorData& data) {
  header.set_prefix(name + '.');
  const std::string_view type_name = header.text("dtype");
  const Shape shape(header.integers("shape", 0, kLargestNumber));
  const std::vector<int64_t> ends = header.integers("data_offsets", 0, kLargestNumber);
  LINNET_TRY(header.status());
  LINNET_ASSIGN(const DataType type, type_named(type_name));
  if (!shape.valid()) return fail(ErrorCode::kInvalidModel, "its shape has too many axes or elements");
  const size_t size = byte_size(type, shape.element_count());
  if (ends.size() != 2 || std::cmp_not_equal(ends[1] - ends[0], size))
    return fail(ErrorCode::kInvalidModel, "its offsets do not span the {} bytes of {} {}", size, type, shape);
  LINNET_ASSIGN(SharedBytes bytes, data.claim(ends[0], size));
  return Value{name, {type}, shape, std::move(bytes)};
}

}  // namespace

Status add_safetensors(const SharedBytes& file, Checkpoint& checkpoint) {
  uint64_t header_size = 0;
  if (file.size() >= sizeof header_size) std::memcpy(&header_size, file.data(), sizeof header_size);
  if (header_size == 0 || header_size > file.size() - sizeof header_size) {
    const bool is_pointer = is_git_lfs_pointer(file.span());
    return fail(ErrorCode::kInvalidModel, is_pointer
                                              ? "it is a Git LFS pointer; fetch the file with `git lfs pull`"
                                              : "it is not a safetensors file, or is cut short");
  }
  const std::span<const std::byte> rest = file.span().subspan(sizeof header_size);
  Result<Settings> header = settings_of_json(rest.first(header_size));
  if (!header) return at("its header", header.error());

  TensorData data(file.share(rest.subspan(header_size)));
  for (const auto& [key, setting] : header->entries()) {
    // Each tensor has three keys. If it lacks this one, whoever needs the tensor reports it missing.
    constexpr std::string_view kShape = ".shape";
    if (!key.ends_with(kShape) || key.starts_with("__metadata__.")) continue;
    const std::string name = key.substr(0, key.size() - kShape.size());
    Result<Value> tensor = read_tensor(*header, name, data);
    if (!tensor) return at_tensor(name, tensor.error());
    LINNET_TRY(add_tensor(checkpoint, *std::move(tensor)));
  }
  return {};
}

}  // namespace linnet::language
