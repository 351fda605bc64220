// Translates 8-bit quantized types into the terms that kernels take.
#pragma once

#include <optional>

#include "backend/cpu/kernels/byte_range.h"
#include "backend/cpu/kernels/vector/quantized.h"
#include "geometry/opcode.h"
#include "geometry/view.h"

namespace linnet::cpu {

// XORing with this turns int8 into uint8, or back, and moves the zero point by as much.
inline constexpr uint8_t kSignFlip = 0x80;

inline bool is_byte(DataType type) { return type == DataType::kInt8 || type == DataType::kUInt8; }
bool is_quantized_byte(ElementType type);
// The type of that signedness which stands for the same numbers.
ElementType with_sign(ElementType type, bool is_signed);

// Whether a ByteRange can stand for the activation: there is none, or it is a clamp.
bool is_range(const std::optional<Function>& activation);
ByteRange range_of(ElementType type, const std::optional<Function>& clamp = {});
ByteOrigin origin_of(ElementType type);

// from.scale / to.scale, held finite so that zero times it is zero.
float scale_ratio(ElementType from, ElementType to);
float finite_float(double value);

}  // namespace linnet::cpu
