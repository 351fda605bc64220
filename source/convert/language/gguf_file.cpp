#include "convert/language/gguf_file.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "base/data_types.h"
#include "convert/language/checkpoint.h"

namespace linnet::language {
namespace {

constexpr uint64_t kMostSettings = 1 << 16;
// In all of a file's lists together.
constexpr uint64_t kMostListItems = 1 << 24;
constexpr uint32_t kMostAxes = 4;
constexpr int64_t kDefaultAlignment = 32;

// The types of metadata, by their numbers in the file. Texts and lists have no DataType.
constexpr uint32_t kText = 8;
constexpr uint32_t kList = 9;
constexpr std::optional<DataType> kNumberTypes[] = {
    DataType::kUInt8,  DataType::kInt8,    DataType::kUInt16, DataType::kInt16, DataType::kUInt32,
    DataType::kInt32,  DataType::kFloat32, DataType::kBool,   std::nullopt,     std::nullopt,
    DataType::kUInt64, DataType::kInt64,   DataType::kFloat64};

Error cut_short() { return fail(ErrorCode::kInvalidModel, "the file ends too soon; it may be cut short"); }

class HeaderReader {
 public:
  explicit HeaderReader(std::span<const std::byte> file) : rest_(file) {}

  size_t bytes_left() const { return rest_.size(); }

  template <typename T>
  Result<T> read() {
    LINNET_ASSIGN(const std::span<const std::byte> bytes, take(sizeof(T)));
    T value{};
    std::memcpy(&value, bytes.data(), sizeof value);
    return value;
  }

  Result<std::string_view> read_text() {
    LINNET_ASSIGN(const uint64_t size, read<uint64_t>());
    LINNET_ASSIGN(const std::span<const std::byte> bytes, take(size));
    return std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }

  Result<Setting> read_setting() {
    LINNET_ASSIGN(uint32_t type, read<uint32_t>());
    uint64_t count = 1;
    if (type == kList) {
      LINNET_ASSIGN(type, read<uint32_t>());
      LINNET_ASSIGN(count, read<uint64_t>());
      if (type == kList) return fail(ErrorCode::kUnsupported, "lists of lists are not supported");
      if (count > items_left_)
        return fail(ErrorCode::kInvalidModel, "the file's lists have more than {} items", kMostListItems);
      items_left_ -= count;
    }
    if (type >= std::size(kNumberTypes)) return fail(ErrorCode::kInvalidModel, "type {} is unknown", type);
    return type == kText ? read_texts(count) : read_numbers(*kNumberTypes[type], count);
  }

  Result<GgufFile::Tensor> read_tensor(std::string_view name) {
    LINNET_ASSIGN(const uint32_t rank, read<uint32_t>());
    if (rank > kMostAxes)
      return fail(ErrorCode::kInvalidModel, "it has {} axes, but the most is {}", rank, kMostAxes);
    int64_t sizes[kMostAxes] = {};
    for (uint32_t axis = rank; axis > 0; --axis) {
      LINNET_ASSIGN(sizes[axis - 1], read<int64_t>());
    }
    GgufFile::Tensor tensor{std::string(name), Shape(std::span(sizes, rank))};
    if (!tensor.shape.valid()) return fail(ErrorCode::kInvalidModel, "no tensor can be {}", tensor.shape);
    LINNET_ASSIGN(tensor.type, read<uint32_t>());
    LINNET_ASSIGN(tensor.offset, read<uint64_t>());
    return tensor;
  }

 private:
  Result<std::span<const std::byte>> take(uint64_t size) {
    if (size > rest_.size()) return cut_short();
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }

  Result<Setting> read_texts(uint64_t count) {
    if (count > rest_.size() / sizeof(uint64_t)) return cut_short();
    Setting setting;
    setting.texts.resize(count);
    for (std::string_view& text : setting.texts) {
      LINNET_ASSIGN(text, read_text());
    }
    return setting;
  }

  Result<Setting> read_numbers(DataType type, uint64_t count) {
    const size_t size = byte_size(type, 1);
    LINNET_ASSIGN(const std::span<const std::byte> bytes, take(count * size));
    Setting setting;
    setting.numbers.resize(count);
    for (size_t i = 0; i < count; ++i) {
      alignas(double) std::byte aligned[sizeof(double)];
      copy_bytes(bytes.subspan(i * size, size), aligned);
      setting.numbers[i] = load_real(type, aligned, 0);
    }
    return setting;
  }

  std::span<const std::byte> rest_;
  uint64_t items_left_ = kMostListItems;
};

Status check_version(uint32_t version) {
  if (version == 2 || version == 3) return {};
  if (version != 0 && static_cast<uint16_t>(version) == 0)
    return fail(ErrorCode::kUnsupported, "this GGUF file is big-endian; use the little-endian one");
  return fail(ErrorCode::kUnsupported, "this is version {} of GGUF, but Linnet reads 2 and 3", version);
}

Result<Settings::Entries> read_settings(HeaderReader& reader, uint64_t count) {
  if (count > kMostSettings)
    return fail(ErrorCode::kInvalidModel, "the file has more than {} settings", kMostSettings);
  Settings::Entries entries;
  for (uint64_t i = 0; i < count; ++i) {
    LINNET_ASSIGN(const std::string_view key, reader.read_text());
    Result<Setting> setting = reader.read_setting();
    if (!setting) return at(message("the setting {}", Quoted{key}), setting.error());
    if (!entries.emplace(key, *std::move(setting)).second)
      return fail(ErrorCode::kInvalidModel, "the setting {} occurs twice", Quoted{key});
  }
  return entries;
}

Status read_tensors(HeaderReader& reader, uint64_t count, std::vector<GgufFile::Tensor>& tensors) {
  LINNET_TRY(check_tensor_count(count));
  for (uint64_t i = 0; i < count; ++i) {
    LINNET_ASSIGN(const std::string_view name, reader.read_text());
    Result<GgufFile::Tensor> tensor = reader.read_tensor(name);
    if (!tensor) return at_tensor(name, tensor.error());
    tensors.push_back(*std::move(tensor));
  }
  return {};
}

}  // namespace

Result<GgufFile> read_gguf(const SharedBytes& file) {
  struct Start {
    char magic[4];
    uint32_t version;
    uint64_t tensors;
    uint64_t settings;
  };
  HeaderReader reader(file.span());
  LINNET_ASSIGN(const Start start, reader.read<Start>());
  if (std::string_view(start.magic, sizeof start.magic) != "GGUF")
    return fail(ErrorCode::kInvalidModel, "it is not a GGUF file");
  LINNET_TRY(check_version(start.version));
  LINNET_ASSIGN(Settings::Entries entries, read_settings(reader, start.settings));
  GgufFile gguf{Settings(std::move(entries), std::make_shared<SharedBytes>(file))};
  LINNET_TRY(read_tensors(reader, start.tensors, gguf.tensors));

  const auto alignment = static_cast<size_t>(gguf.settings.size("general.alignment", kDefaultAlignment));
  LINNET_TRY(gguf.settings.status());
  const size_t header_size = round_up(file.size() - reader.bytes_left(), alignment);
  gguf.data = file.share(file.span().subspan(std::min(header_size, file.size())));
  return gguf;
}

}  // namespace linnet::language
