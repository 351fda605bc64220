#include "convert/symbolic/size.h"

#include <algorithm>
#include <functional>

#include "base/arithmetic.h"

namespace linnet::symbolic {

Size Size::symbol(int32_t id) {
  Size size(1);
  size.symbols_[0] = id;
  return size;
}

std::optional<int64_t> Size::number() const {
  return symbols_[0] == 0 ? std::optional(factor_) : std::nullopt;
}

double Size::value_for(std::span<const double> values) const {
  auto value = static_cast<double>(factor_);
  for (const int32_t symbol : symbols_) value *= symbol != 0 ? values[symbol - 1] : 1;
  return value;
}

std::optional<Size> Size::times(const Size& other) const {
  const std::optional<int64_t> factor = checked_multiply(factor_, other.factor_);
  if (!factor) return std::nullopt;
  Size result(*factor);
  if (*factor == 0 || (number() && other.number())) return result;

  std::array<int32_t, 2 * std::tuple_size_v<decltype(symbols_)>> all{};
  std::ranges::merge(symbols_, other.symbols_, all.begin(), std::greater());
  if (*factor < 0 || all[symbols_.size()] != 0) return std::nullopt;
  std::copy_n(all.begin(), symbols_.size(), result.symbols_.begin());
  return result;
}

std::optional<Size> Size::over(const Size& divisor) const {
  if (divisor.factor_ <= 0 || factor_ % divisor.factor_ != 0) return std::nullopt;
  Size result = *this;
  result.factor_ /= divisor.factor_;
  for (const int32_t symbol : divisor.symbols_) {
    if (symbol == 0) break;
    const auto found = std::ranges::find(result.symbols_, symbol);
    if (found == result.symbols_.end()) return std::nullopt;
    *found = 0;
  }
  std::ranges::sort(result.symbols_, std::greater());
  return result;
}

std::optional<Size> product_of(std::span<const Size> sizes) {
  std::optional<Size> product = 1;
  for (const Size& size : sizes) product = product ? product->times(size) : std::nullopt;
  return product;
}

}  // namespace linnet::symbolic
