#include "cli/io/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "base/arithmetic.h"
#include "base/data_types.h"
#include "base/file.h"
#include "base/status.h"
#include "cli/io/tensors.h"

namespace linnet::cli {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kVersionBytes = 2;
constexpr int kNewestVersion = 3;

struct NamedType {
  std::string_view code;
  DataType type;
};

constexpr NamedType kTypes[] = {
    {"f2", DataType::kFloat16},   {"f4", DataType::kFloat32}, {"f8", DataType::kFloat64},
    {"i1", DataType::kInt8},      {"i2", DataType::kInt16},   {"i4", DataType::kInt32},
    {"i8", DataType::kInt64},     {"u1", DataType::kUInt8},   {"u2", DataType::kUInt16},
    {"u4", DataType::kUInt32},    {"u8", DataType::kUInt64},  {"b1", DataType::kBool},
    {"c8", DataType::kComplex64},
};

struct Header {
  DataType type = DataType::kFloat32;
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;
};

Error damaged_header() { return fail(ErrorCode::kInvalidArgument, "the .npy file's header is damaged"); }

std::string_view skip(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

// The text from that key's value on, in a Python dictionary.
std::string_view value_of(std::string_view dictionary, std::string_view key) {
  const size_t position = dictionary.find(key);
  if (position == std::string_view::npos) return {};
  return skip(skip(dictionary.substr(position + key.size()), "'\""), ": ");
}

Result<Shape> parse_tuple(std::string_view text) {
  if (!text.starts_with('(')) return damaged_header();
  Shape shape;
  // Python 2 wrote an L after each size.
  for (text = skip(text.substr(1), " "); !text.starts_with(')'); text = skip(text, "L, ")) {
    int64_t size = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
    if (error != std::errc()) return damaged_header();
    shape.push_back(size);
    text.remove_prefix(end - text.data());
  }
  if (!shape.valid()) {
    return fail(ErrorCode::kShape, "the array has more than {} axes, a negative size or too many elements",
                kMaxRank);
  }
  return shape;
}

Result<Header> parse_header(std::string_view dictionary) {
  std::string_view code = skip(value_of(dictionary, "descr"), "'\"");
  const std::string_view order = value_of(dictionary, "fortran_order");
  if (code.empty() || !(order.starts_with("True") || order.starts_with("False"))) return damaged_header();

  Header header{.big_endian = code.starts_with('>'), .fortran_order = order.starts_with("True")};
  code = skip(code.substr(0, code.find_first_of("'\"")), "<>|=");
  const NamedType* found = std::ranges::find(kTypes, code, &NamedType::code);
  if (found == std::end(kTypes)) {
    return fail(ErrorCode::kType, "the array's type is {}; save it as plain floats, integers or bools",
                Quoted{code});
  }
  header.type = found->type;
  LINNET_ASSIGN(header.shape, parse_tuple(value_of(dictionary, "shape")));
  return header;
}

// Copies elements whose first axis is innermost to where the last one is.
void copy_from_fortran_order(const std::byte* source, Tensor& tensor) {
  const Shape& shape = tensor.shape();
  const size_t width = byte_size(tensor.type(), 1);
  const int64_t count = shape.element_count();
  for (int64_t element = 0; element < count; ++element) {
    int64_t position = 0;
    int64_t rest = element;
    for (const int64_t size : shape) {
      position = position * size + rest % size;
      rest /= size;
    }
    std::memcpy(tensor.bytes().data() + position * width, source + element * width, width);
  }
}

void swap_bytes(Tensor& tensor) {
  const size_t width = tensor.type() == DataType::kComplex64 ? sizeof(float) : byte_size(tensor.type(), 1);
  const std::span<std::byte> bytes = tensor.bytes();
  for (size_t start = 0; start < bytes.size(); start += width)
    std::ranges::reverse(bytes.subspan(start, width));
}

std::string make_header(const TensorView& tensor) {
  constexpr size_t kDataAlignment = 64;
  std::string sizes;
  for (const int64_t size : tensor.shape()) sizes += message("{},", size);
  std::string dictionary = "{" +
                           message("'descr': '<{}', 'fortran_order': False, 'shape': ({})",
                                   std::ranges::find(kTypes, tensor.type(), &NamedType::type)->code, sizes) +
                           "}";
  const size_t prefix = kMagic.size() + kVersionBytes + sizeof(uint16_t);
  dictionary.resize(round_up(prefix + dictionary.size() + 1, kDataAlignment) - prefix, ' ');
  dictionary.back() = '\n';
  const auto length = static_cast<uint16_t>(dictionary.size());
  return std::string(kMagic) + '\1' + '\0' +
         std::string(reinterpret_cast<const char*>(&length), sizeof length) + dictionary;
}

}  // namespace

bool is_npy(std::span<const std::byte> file) { return as_text(file).starts_with(kMagic); }

Result<Tensor> parse_npy(std::span<const std::byte> file) {
  if (!is_npy(file)) return fail(ErrorCode::kInvalidArgument, "not a .npy file");
  file = file.subspan(kMagic.size());
  uint32_t length = 0;
  if (file.size() < kVersionBytes + sizeof length) return damaged_header();
  const int version = static_cast<int>(file[0]);
  if (version < 1 || version > kNewestVersion) {
    return fail(ErrorCode::kUnsupported, "the .npy file is of the unknown version {}", version);
  }
  const size_t length_bytes = version == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
  std::memcpy(&length, file.data() + kVersionBytes, length_bytes);
  file = file.subspan(kVersionBytes + length_bytes);
  if (length > file.size()) return damaged_header();
  LINNET_ASSIGN(const Header header, parse_header(as_text(file.first(length))));

  const std::span<const std::byte> data = file.subspan(length);
  const size_t needed = byte_size(header.type, header.shape.element_count());
  if (data.size() < needed) {
    return fail(ErrorCode::kInvalidArgument, "the file is cut short: {}{} takes {} bytes, but it holds {}",
                header.type, header.shape, needed, data.size());
  }
  LINNET_ASSIGN(Tensor tensor, Tensor::copy_of({header.type, data.first(needed), header.shape}));
  if (header.fortran_order) copy_from_fortran_order(data.data(), tensor);
  if (header.big_endian) swap_bytes(tensor);
  return tensor;
}

Result<Tensor> read_npy(const std::string& path) {
  LINNET_ASSIGN(const SharedBytes file, map_file(path));
  Result<Tensor> tensor = parse_npy(file.span());
  if (!tensor) return at(printable(path), tensor.error());
  return tensor;
}

DataType npy_type(DataType type) {
  switch (type) {
    case DataType::kBFloat16: return DataType::kFloat32;
    case DataType::kInt4: return DataType::kInt8;
    case DataType::kUInt4: return DataType::kUInt8;
    default: return type;
  }
}

Status write_npy(const TensorView& tensor, const std::string& path) {
  if (npy_type(tensor.type()) != tensor.type()) {
    LINNET_ASSIGN(const Tensor widened, converted(tensor, npy_type(tensor.type())));
    return write_npy(widened, path);
  }
  const std::string header = make_header(tensor);
  const std::span<const std::byte> pieces[] = {std::as_bytes(std::span(header)), tensor.bytes()};
  return write_file(path, pieces);
}

}  // namespace linnet::cli
