// Builds lists of float convolutions from seeded choices, and checks the CPU backend on them.
#pragma once

#include <random>

#include "support/command_check.h"

namespace linnet::test {

class Network {
 public:
  explicit Network(uint32_t seed) : random_(seed) {}

  // Seeded choices. The range includes both ends.
  int64_t between(int64_t low, int64_t high);
  bool one_in(int64_t count) { return between(1, count) == 1; }
  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  std::optional<Function> any_activation();

  View input(const Shape& shape) { return list.add_buffer(Buffer::Kind::kInput, DataType::kFloat32, shape); }
  View output(const Shape& shape) {
    return list.add_buffer(Buffer::Kind::kOutput, DataType::kFloat32, shape);
  }
  View temporary(const Shape& shape) { return list.temporary(DataType::kFloat32, shape); }
  // Small enough that a sum of `depth` products with them is about 1.
  View weights(const Shape& shape, int64_t depth, DataType type = DataType::kFloat32);
  // An input that is dense, has gaps in it, runs backwards or has its axes in another order in memory.
  View scattered_input(const Shape& shape);
  // An output like that. Any gaps are filled first.
  View scattered_output(const Shape& shape);

  // These add a command with seeded weights and a bias, and return its output, a temporary.
  View conv(const View& x, int64_t channels, const Conv& settings = {});
  View depthwise(const View& x, const DepthwiseConv& settings);
  View max_pool(const View& x, const Window& window);
  View apply(Function function, std::initializer_list<View> inputs) { return list.apply(function, inputs); }
  // Makes a value, which must be a whole temporary, an output.
  void expose(const View& value) { list.buffers()[value.buffer].kind = Buffer::Kind::kOutput; }

  // Whether every instruction set gives the reference backend's results, in the same bits with 1, 2 and 3
  // threads. Without `inputs`, they are seeded, and half precision is checked too where the processor has it.
  ::testing::AssertionResult matches_reference(const Contents& inputs = {}) const;
  // The steps' kernels at the baseline, with one thread.
  std::vector<std::string> kernels() const;

  CommandList list;

 private:
  ::testing::AssertionResult matches_in_half(const Contents& inputs, const Contents& expected) const;
  View scattered(Buffer::Kind kind, const Shape& shape);

  std::mt19937 random_;
};

// A window padded so that with stride 1 the size stays the same.
inline Window same(int64_t size, int64_t stride = 1) {
  return {.size = size, .stride = stride, .before = (size - 1) / 2, .after = size / 2};
}

// Padded so that the width stays the same.
inline Window dilated(int64_t taps, int64_t dilation) {
  return {
      .size = taps, .dilation = dilation, .before = (taps - 1) / 2 * dilation, .after = taps / 2 * dilation};
}

Shape convolved(const Shape& input, const Window& rows, const Window& columns, int64_t channels);

}  // namespace linnet::test
