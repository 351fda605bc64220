// The types of a tensor's elements, and how integers stand for real numbers.
//
// These are plain values that own what they hold, and are as thread-safe as a std::vector. The text from
// to_string lives as long as the program.
#pragma once

#include <linnet/export.h>

#include <cstdint>
#include <string_view>
#include <type_traits>
#include <vector>

namespace linnet {

// Later releases may add types.
enum class DataType : uint8_t {
  kFloat32 = 0,
  kFloat16 = 1,
  kBFloat16 = 2,
  kFloat64 = 3,
  kInt8 = 4,
  kUInt8 = 5,
  kInt16 = 6,
  kUInt16 = 7,
  kInt32 = 8,
  kUInt32 = 9,
  kInt64 = 10,
  kUInt64 = 11,
  kBool = 12,       // One byte; any value but 0 is true.
  kInt4 = 13,       // Two to a byte, the first in the low bits.
  kUInt4 = 14,      // Likewise.
  kComplex64 = 15,  // Two float32: the real part, then the imaginary.
};

// NumPy's spelling, such as "float32".
LINNET_API std::string_view to_string(DataType type);

// The bits of an IEEE 754 half-precision number.
struct Float16 {
  uint16_t bits;
};

// The C++ types that can be a tensor's elements.
template <typename T>
concept Element = std::is_same_v<T, float> || std::is_same_v<T, double> || std::is_same_v<T, Float16> ||
                  (std::is_integral_v<T> && sizeof(T) <= sizeof(int64_t));

template <Element T>
inline constexpr DataType kDataTypeOf = [] {
  using enum DataType;
  if (std::is_same_v<T, float>) return kFloat32;
  if (std::is_same_v<T, double>) return kFloat64;
  if (std::is_same_v<T, Float16>) return kFloat16;
  if (std::is_same_v<T, bool>) return kBool;
  if (sizeof(T) == sizeof(int8_t)) return std::is_signed_v<T> ? kInt8 : kUInt8;
  if (sizeof(T) == sizeof(int16_t)) return std::is_signed_v<T> ? kInt16 : kUInt16;
  if (sizeof(T) == sizeof(int32_t)) return std::is_signed_v<T> ? kInt32 : kUInt32;
  return std::is_signed_v<T> ? kInt64 : kUInt64;
}();

// A stored integer q stands for the real number (q - zero_point) * scale.
struct Quantization {
  // None for a tensor that is not quantized; one for the whole tensor; one per index along `axis`; or,
  // with a block size, one per block, in the tensor's own order with `axis` counting blocks.
  std::vector<float> scales{};
  // As many as there are scales.
  std::vector<int32_t> zero_points{};
  int axis = 0;
  // How many neighbours along `axis` share a scale, or 0.
  int64_t block_size = 0;

  bool operator==(const Quantization&) const = default;
};

}  // namespace linnet
