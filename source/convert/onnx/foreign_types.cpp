#include "convert/onnx/foreign_types.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <cstring>

#include "base/arithmetic.h"
#include "base/data_types.h"
#include "convert/onnx/node_context.h"

namespace linnet::onnx {
namespace {

using enum ForeignType::Kind;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr int64_t kStringCode = 8;
constexpr int64_t kUInt2Code = 25;

constexpr ForeignType kTypes[] = {
    {kStringCode, "string", kString, DataType::kInt64},
    {17, "float8e4m3fn", kFinite, DataType::kFloat16, 8, -448, 448, 3, 7},
    {18, "float8e4m3fnuz", kOneZero, DataType::kFloat16, 8, -240, 240, 3, 8},
    {19, "float8e5m2", kIeee, DataType::kFloat16, 8, -57344, 57344, 2, 15},
    {20, "float8e5m2fnuz", kOneZero, DataType::kFloat16, 8, -57344, 57344, 2, 16},
    {23, "float4e2m1", kAllNumbers, DataType::kFloat16, 4, -6, 6, 1, 1},
    {24, "float8e8m0", kPowerOfTwo, DataType::kFloat32, 8, 0x1p-127, 0x1p127, 0, 127},
    {kUInt2Code, "uint2", kInteger, DataType::kUInt4, 2, 0, 3},
    {26, "int2", kInteger, DataType::kInt4, 2, -2, 1},
};

// The number that a pattern of bits stands for.
double decoded(const ForeignType& type, int pattern) {
  const int sign = 1 << (type.bits - 1);
  if (type.is_integer()) return pattern > type.highest ? pattern - 2 * sign : pattern;
  if (type.kind == kPowerOfTwo)
    return pattern == UINT8_MAX ? kNan : std::ldexp(1, pattern - type.exponent_bias);
  if (type.kind == kOneZero && pattern == sign) return kNan;

  const int one = 1 << type.mantissa_bits;
  const int exponent = pattern % sign / one;
  const int mantissa = pattern % one;
  double size = std::ldexp(exponent == 0 ? mantissa : one + mantissa,
                           std::max(exponent, 1) - type.exponent_bias - type.mantissa_bits);
  if (size > type.highest) size = type.kind == kIeee && mantissa == 0 ? kInfinity : kNan;
  return pattern < sign ? size : -size;
}

// Their results are elements of their inputs.
constexpr std::string_view kMovers[] = {
    "Compress",
    "Concat",
    "Expand",
    "Flatten",
    "Gather",
    "GatherElements",
    "GatherND",
    "Identity",
    "Reshape",
    "Slice",
    "Split",
    "Squeeze",
    "Tile",
    "Transpose",
    "Unsqueeze",
    "Where",
    "ai.onnx.ml.ArrayFeatureExtractor",
};
// Their translations know of foreign types, or give the right answer without knowing.
constexpr std::string_view kReaders[] = {
    "Cast",
    "CastLike",
    "DequantizeLinear",
    "Equal",
    "QuantizeLinear",
    "Shape",
    "Size",
    "ai.onnx.ml.CategoryMapper",
    "ai.onnx.ml.LabelEncoder",
    "com.microsoft.GatherBlockQuantized",
};

}  // namespace

const ForeignType* foreign_type(int64_t code) {
  const auto* found = std::ranges::find(kTypes, code, &ForeignType::code);
  return found != std::end(kTypes) ? found : nullptr;
}

const ForeignType& string_type() { return *foreign_type(kStringCode); }
const ForeignType& uint2_type() { return *foreign_type(kUInt2Code); }

size_t packed_size(const ForeignType& type, int64_t count) {
  return byte_size(DataType::kUInt8, divide_up<int64_t>(count * type.bits, CHAR_BIT));
}

// Looks up what each byte turns into, which is always whole bytes.
Result<SharedBytes> unpacked(const ForeignType& type, const std::byte* packed, int64_t count) {
  const int per_byte = CHAR_BIT / type.bits;
  std::array<std::array<std::byte, sizeof(float)>, UINT8_MAX + 1> table{};
  for (int byte = 0; byte <= UINT8_MAX; ++byte) {
    for (int index = 0; index < per_byte; ++index) {
      const int pattern = (byte >> (index * type.bits)) % (1 << type.bits);
      store_real(type.holder, table[byte].data(), index, decoded(type, pattern));
    }
  }
  const size_t size = byte_size(type.holder, count);
  const size_t width = byte_size(type.holder, per_byte);
  LINNET_ASSIGN(Allocation memory, Allocation::create(size));
  for (size_t at = 0; at < size; at += width)
    std::memcpy(memory.data() + at, table[static_cast<size_t>(*packed++)].data(), std::min(width, size - at));
  return SharedBytes(std::move(memory));
}

// The numbers between two powers of 2 are evenly spaced, and so are those below the smallest normal one.
Term rounded_to(const ForeignType& type, Term x, bool saturate) {
  constexpr int32_t kExponentBits = 0x7F800000;
  saturate = saturate || type.kind == kAllNumbers;
  const double bound = saturate ? type.highest : 2 * type.highest;
  const Term bounded = clamp(cast(x, DataType::kFloat32), -bound, bound);
  const Term power =
      bitcast(binary("And", bitcast(bounded, {DataType::kInt32}), kExponentBits), {DataType::kFloat32});
  const Term spacing = max(power, std::ldexp(1, 1 - type.exponent_bias)) * std::ldexp(1, -type.mantissa_bits);
  Term nearest = op("Round", {bounded / spacing}) * spacing;
  if (!saturate) {
    const Term beyond = type.kind == kIeee ? op("Sign", {nearest}) * kInfinity : number_like(nearest, kNan);
    nearest = where(op("Abs", {nearest}) > type.highest, beyond, nearest);
  }
  return cast(nearest, type.holder);
}

void admit_foreign_inputs(NodeContext& node) {
  for (size_t index = 0; index < node.input_count(); ++index) {
    const ForeignType* type = node.foreign_input(index);
    if (type == nullptr) continue;
    const std::string name = node.qualified_op();
    if (std::ranges::count(kMovers, name) != 0) {
      node.set_foreign_output(type);
    } else if (std::ranges::count(kReaders, name) == 0) {
      node.refuse(ErrorCode::kUnsupported, "input {} is {}, which can only be moved, compared or converted",
                  index, type->name);
    }
  }
}

std::vector<int64_t> StringTable::numbers_of(std::span<const std::string_view> strings) {
  std::vector<int64_t> numbers;
  numbers.reserve(strings.size());
  for (const std::string_view string : strings) {
    const auto [entry, is_new] = numbers_.try_emplace(string, std::ssize(all_));
    if (is_new) all_.push_back(string);
    numbers.push_back(entry->second);
  }
  return numbers;
}

std::string as_lines(std::span<const std::string_view> strings) {
  std::string text;
  for (const std::string_view string : strings) {
    std::ranges::replace_copy_if(
        string, std::back_inserter(text), [](char c) { return c == '\n' || c == '\r'; }, ' ');
    text += '\n';
  }
  return text;
}

}  // namespace linnet::onnx
