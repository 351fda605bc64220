#include "backend/reference/operand.h"

#include <climits>
#include <cmath>
#include <cstring>

#include "base/data_types.h"

namespace linnet::reference {
namespace {

template <size_t kBytes>
void move_strided(std::byte* to, int64_t to_stride, const std::byte* from, int64_t from_stride,
                  int64_t count) {
  constexpr auto kWidth = static_cast<int64_t>(kBytes);
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(to + i * to_stride * kWidth, from + i * from_stride * kWidth, kBytes);
  }
}

int64_t innermost_stride(const View& view) { return view.rank() == 0 ? 1 : view.stride(-1); }

}  // namespace

bool advance(Index& index, const Shape& shape) {
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

double Operand::real_at(int64_t position) const {
  const ElementType& type = view_.type;
  const double stored = load_real(type.data, data_, position);
  return type.quantized() ? static_cast<float>((stored - type.zero_point) * type.scale) : stored;
}

int64_t Operand::integer_at(int64_t position) const {
  if (view_.type.data != DataType::kComplex64) return load_integer(view_.type.data, data_, position);
  int64_t bits = 0;
  std::memcpy(&bits, data_ + position * sizeof(bits), sizeof(bits));
  return bits;
}

Scalar Operand::load(const Index& index) const {
  const DataType type = compute_type();
  if (is_float(type)) return {.type = type, .real = real(index)};
  return {.type = type, .integer = integer_at(position(index))};
}

void Operand::store(const Index& index, const Scalar& value) const {
  const ElementType& type = view_.type;
  const Scalar number = value.to(compute_type());
  const int64_t place = position(index);
  if (type.quantized()) {
    const double steps = std::nearbyint(static_cast<float>(number.real) / type.scale);
    store_real(type.data, data_, place, (std::isnan(steps) ? 0 : steps) + type.zero_point);
  } else if (is_float(type.data)) {
    store_real(type.data, data_, place, number.real);
  } else if (type.data == DataType::kComplex64) {
    std::memcpy(data_ + place * sizeof(number.integer), &number.integer, sizeof(number.integer));
  } else {
    store_integer(type.data, data_, place, number.integer);
  }
}

void Operand::move(const Index& index, const Operand& source, const Index& source_index,
                   int64_t count) const {
  const DataType type = view_.type.data;
  const int64_t to_stride = innermost_stride(view_);
  const int64_t from_stride = innermost_stride(source.view_);
  const int64_t first = position(index);
  const int64_t source_first = source.position(source_index);
  const int width = bit_width(type) / CHAR_BIT;
  if (width == 0) {
    for (int64_t i = 0; i < count; ++i) {
      store_integer(type, data_, first + i * to_stride, source.integer_at(source_first + i * from_stride));
    }
    return;
  }
  std::byte* to = data_ + first * width;
  const std::byte* from = source.data_ + source_first * width;
  if (to_stride == 1 && from_stride == 1) {
    std::memcpy(to, from, count * width);
    return;
  }
  switch (width) {
    case 1: return move_strided<1>(to, to_stride, from, from_stride, count);
    case 2: return move_strided<2>(to, to_stride, from, from_stride, count);
    case 4: return move_strided<4>(to, to_stride, from, from_stride, count);
    default: return move_strided<8>(to, to_stride, from, from_stride, count);
  }
}

}  // namespace linnet::reference
