// What the tests of 8-bit kernels share.
#pragma once

#include <algorithm>

#include "base/data_types.h"
#include "support/random_case.h"

namespace linnet::test {

// int8 or uint8 with any zero point, and a scale within a factor of two of `scale`.
inline ElementType byte_type(RandomCase& test, double scale) {
  const DataType type = test.pick({DataType::kInt8, DataType::kUInt8});
  const int64_t low = lowest_value(type);
  const int64_t zero_point = test.pick({low, low + 128, low + 255, test.between(low, low + 255)});
  return {type, static_cast<float>(scale * static_cast<double>(test.between(500, 2000)) / 1000),
          static_cast<int32_t>(zero_point)};
}

inline Window random_window(RandomCase& test) {
  const int64_t size = test.pick({1, 2, 3, 3, 3, 5, 7});
  return {size, test.pick({1, 1, 2, 3}), test.pick({1, 1, 1, 2, 3}), test.between(0, size),
          test.between(0, size)};
}

// An input size that makes about this many outputs, and exactly how many it makes.
inline std::pair<int64_t, int64_t> sizes_for(const Window& window, int64_t outputs) {
  const int64_t margin = (window.size - 1) * window.dilation + 1 - window.before - window.after;
  const int64_t size = std::max<int64_t>((outputs - 1) * window.stride + margin, 1);
  return {size, (size - margin) / window.stride + 1};
}

// Requires the same bits everywhere, from a kernel whose name starts as given.
inline void expect_kernel(RandomCase& test, std::string_view name) {
  test.same_bits_everywhere = true;
  const std::vector<std::string> kernels = test.kernels();
  EXPECT_TRUE(std::ranges::any_of(kernels, [&](const std::string& each) { return each.starts_with(name); }))
      << name << " is not among " << ::testing::PrintToString(kernels);
}

}  // namespace linnet::test
