#include "backend/cpu/tensor/byte_types.h"

#include <cfloat>

#include "geometry/quantize.h"

namespace linnet::cpu {

bool is_quantized_byte(ElementType type) {
  return type.quantized() && is_byte(type.data) && type.zero_point >= lowest_value(type.data) &&
         type.zero_point <= highest_value(type.data);
}

ElementType with_sign(ElementType type, bool is_signed) {
  const DataType data = is_signed ? DataType::kInt8 : DataType::kUInt8;
  return {data, type.scale,
          static_cast<int32_t>(type.zero_point - lowest_value(type.data) + lowest_value(data))};
}

bool is_range(const std::optional<Function>& activation) {
  return !activation || (activation->opcode == Opcode::kClamp && activation->alpha <= activation->beta);
}

ByteRange range_of(ElementType type, const std::optional<Function>& clamp) {
  constexpr uint32_t kEachWord = 0x00010001;
  constexpr uint32_t kEachByte = 0x01010101;
  const int64_t lowest = clamp ? quantize(clamp->alpha, type) : lowest_value(type.data);
  const int64_t highest = clamp ? quantize(clamp->beta, type) : highest_value(type.data);
  return {.shift = static_cast<int32_t>(static_cast<uint16_t>(type.zero_point - lowest) * kEachWord),
          .span = static_cast<int32_t>(static_cast<uint8_t>(highest - lowest) * kEachByte),
          .lowest = static_cast<int32_t>(static_cast<uint8_t>(lowest) * kEachByte)};
}

ByteOrigin origin_of(ElementType type) {
  const uint8_t flip = type.data == DataType::kInt8 ? kSignFlip : 0;
  return {flip, type.zero_point + flip};
}

float scale_ratio(ElementType from, ElementType to) { return finite_float(double{from.scale} / to.scale); }

float finite_float(double value) { return static_cast<float>(std::clamp<double>(value, -FLT_MAX, FLT_MAX)); }

}  // namespace linnet::cpu
