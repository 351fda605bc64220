// Sizes that are only known by name, such as `12 batch`.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace linnet::symbolic {

// A whole number times a few symbols, each of which stands for a number that is not negative. Sizes that
// compare equal are equal in every run. Those that do not may still be.
class Size {
 public:
  Size(int64_t number) : factor_(number) {}
  // `id` is positive.
  static Size symbol(int32_t id);

  // Absent if there are symbols.
  std::optional<int64_t> number() const;
  bool is_negative() const { return factor_ < 0; }
  // Its value if symbol i stands for `values[i - 1]`.
  double value_for(std::span<const double> values) const;

  // These are absent if the result is not a Size.
  std::optional<Size> times(const Size& other) const;
  std::optional<Size> over(const Size& divisor) const;

  auto operator<=>(const Size&) const = default;

 private:
  int64_t factor_;
  // In descending order, and then zeros. A negative number has none.
  std::array<int32_t, 4> symbols_{};
};

using Sizes = std::vector<Size>;

std::optional<Size> product_of(std::span<const Size> sizes);

}  // namespace linnet::symbolic
