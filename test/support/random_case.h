// Builds commands on views with seeded shapes and layouts, and checks them at every ISA and thread count.
#pragma once

#include <random>

#include "support/command_check.h"

namespace linnet::test {

class RandomCase {
 public:
  explicit RandomCase(uint32_t seed) : random_(seed) {}

  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  bool one_in(int64_t chances) { return between(1, chances) == 1; }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, static_cast<int64_t>(choices.size()) - 1)];
  }

  // Often next to a multiple of a vector's lanes.
  int64_t awkward_size();
  Shape shape(int rank, int64_t most_elements);

  // Each may be permuted, padded, stepped or reversed, and an input may also be broadcast.
  View input(ElementType type, const Shape& shape);
  View output(ElementType type, const Shape& shape);
  View dense_input(ElementType type, const Shape& shape) {
    return list.add_buffer(Buffer::Kind::kInput, type, shape);
  }
  View dense_output(ElementType type, const Shape& shape) {
    return list.add_buffer(Buffer::Kind::kOutput, type, shape);
  }
  template <typename T>
  View constant(const Shape& shape, const std::vector<T>& elements) {
    return add_weights(list, kDataTypeOf<T>, shape, bytes_of(elements));
  }

  // Puts NaN and infinities among the seeded float inputs.
  bool special_values = false;
  // Requires the same bits on every instruction set.
  bool same_bits_everywhere = false;
  Range range{-4, 4};
  Tolerance tolerance{};
  CommandList list;

  // Also requires the same bits at each thread count.
  ::testing::AssertionResult matches_reference();
  std::vector<std::string> kernels() const;

 private:
  View with_random_layout(Buffer::Kind kind, ElementType type, const Shape& shape);
  Contents seeded_contents();

  std::mt19937 random_;
};

// How many of `count` seeds to try: all, or an eighth under an emulator, which is some twenty times as slow.
uint32_t seed_count(uint32_t count);

// Builds and checks one case for each seed below seed_count(count).
void check_random_cases(uint32_t count, void (*build)(RandomCase& test));

}  // namespace linnet::test
