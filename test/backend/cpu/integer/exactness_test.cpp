// With scales that are powers of two, nothing is rounded before the end, so every step must give exactly the
// bytes of `reference`. Coarse numbers make ties common.
#include "backend/cpu/integer/byte_case.h"

namespace linnet::test {
namespace {

using enum DataType;

// Zero points that are even and odd, and at each end of the range.
constexpr std::pair<DataType, int32_t> kBytes[] = {{kInt8, -128}, {kInt8, 6},    {kInt8, -3}, {kInt8, 127},
                                                   {kUInt8, 0},   {kUInt8, 130}, {kUInt8, 7}};
const std::optional<Function> kActivations[] = {{}, Function(Opcode::kClamp, -160, 400)};

// Calls `build` for each of those outputs and activations, with inputs of both signs.
void check_each_output(void (*build)(RandomCase& test, ElementType input, ElementType output,
                                     const std::optional<Function>& activation)) {
  uint32_t seed = 0;
  for (const auto& [type, zero_point] : kBytes) {
    for (const std::optional<Function>& activation : kActivations) {
      for (const DataType input : {kInt8, kUInt8}) {
        RandomCase test(seed++);
        test.tolerance.steps = 0;
        const auto input_zero = static_cast<int32_t>(lowest_value(input) + test.pick({0, 77, 128, 255}));
        build(test, {input, 1, input_zero}, {type, 8, zero_point}, activation);
        ASSERT_TRUE(test.matches_reference()) << describe(test.list.commands()[0]);
      }
    }
  }
}

// The weights, bias, scales and zero points of a layer whose channels are `parameters`. The weights lie
// within `spread` of their zero point.
std::vector<View> exact_inputs(RandomCase& test, const View& input, const Shape& shape,
                               const Shape& parameters, double spread) {
  const int64_t channels = parameters.element_count();
  const int32_t zero_point = test.pick({0, 0, -9});
  std::vector<float> biases(channels);
  std::vector<float> scales(channels);
  for (float& bias : biases) bias = static_cast<float>(test.between(-300, 300));
  // The first few channels have results that are far too large for 16 bits.
  for (int64_t i = 0; i < channels; ++i) scales[i] = i < 3 && test.one_in(4) ? 1024 : test.pick({0.5F, 1.0F});
  const Range range{std::max(zero_point - spread, -128.0), std::min(zero_point + spread, 127.0)};
  return {input, seeded_weights(test.list, kInt8, shape, range), test.constant({channels}, biases),
          test.constant(parameters, scales), test.constant(parameters, std::vector(channels, zero_point))};
}

// Whole and half panels, with depths that end in each kind of chunk.
TEST(IntegerExactness, ShallowProducts) {
  check_each_output([](RandomCase& test, ElementType input, ElementType output, const auto& activation) {
    const int64_t rows = test.pick({4, 8, 11});
    const int64_t depth = test.pick({3, 4, 8, 12, 16, 24, 27, 40});
    const int64_t columns = test.pick({32, 40, 43});
    test.list.add(
        MatMul{0, activation},
        exact_inputs(test, test.dense_input(input, {rows, depth}), {depth, columns}, {1, columns}, 2),
        {test.dense_output(output, {rows, columns})});
  });
}

// Weights of a large spread fit a byte in some panels and not in others.
TEST(IntegerExactness, Depthwise3x3) {
  check_each_output([](RandomCase& test, ElementType input, ElementType output, const auto& activation) {
    for (const int64_t stride : {1, 2}) {
      const DepthwiseConv conv{
          {3, test.between(1, 2), test.pick({1, 1, 2}), test.between(0, 3), test.between(0, 3)},
          {3, stride, 1, test.between(0, 1), test.pick({0, 1, 1, 4})},
          activation};
      const auto [height, rows] = sizes_for(conv.rows, test.between(1, 4));
      const auto [width, columns] = sizes_for(conv.columns, test.one_in(8) ? 70 : test.between(1, 6));
      const int64_t channels = test.pick({16, 32, 41});
      test.list.add(conv,
                    exact_inputs(test, test.input(input, {1, height, width, channels}), {channels, 3, 3, 1},
                                 {channels}, test.pick({2, 2, 128})),
                    {test.output(output, {1, rows, columns, channels})});
    }
  });
}

// Two chunks are summed in 16 bits only if the largest inputs leave room. The weights of one sign in a lane
// of both add up to the limit, or pass it by 1 or more.
TEST(IntegerExactness, ChunksAtTheLimitOfCoupling) {
  constexpr int64_t kRows = 7;
  constexpr int64_t kDepth = 20;
  constexpr int64_t kColumns = 32;
  for (const int sign : {-1, 1}) {
    for (const int odd_weight : {32, 33, 90, -96}) {
      RandomCase test(0);
      test.tolerance = {.relative = 0, .absolute = 0};
      std::vector weights(kDepth * kColumns, static_cast<int8_t>(32 * sign));
      weights[5 * kColumns + 11] = static_cast<int8_t>(odd_weight * sign);
      const View x = test.constant({kRows, kDepth}, std::vector<uint8_t>(kRows * kDepth, UINT8_MAX));
      test.list.add(MatMul{},
                    {x.with_type({kUInt8, 1, 128}),
                     test.constant({kDepth, kColumns}, weights).with_type({kInt8, 1}),
                     {},
                     {},
                     {}},
                    {test.dense_output(kFloat32, {kRows, kColumns})});
      EXPECT_TRUE(test.matches_reference()) << odd_weight * sign;
    }
  }
}

// The inputs are the worst for the weights. Sums pass 2^22, or results pass 2^15, or each stops just short.
TEST(IntegerExactness, LargestSumsAndResults) {
  constexpr int64_t kRows = 4;
  constexpr int64_t kColumns = 16;
  for (const auto& [depth, scale] :
       {std::pair{128, 0x1p15F}, {132, 0x1p16F}, {520, 0x1p18F}, {4, 4.0F}, {4, 2.0F}}) {
    for (const int8_t weight : {-127, 127}) {
      for (const auto& [input, zero_point] : {std::pair<int8_t, int32_t>{127, -128}, {-128, 127}}) {
        RandomCase test(0);
        test.tolerance.steps = 0;
        const View x = test.constant({kRows, depth}, std::vector(kRows * depth, input));
        const View w = test.constant({depth, kColumns}, std::vector(depth * kColumns, weight));
        test.list.add(MatMul{}, {x.with_type({kInt8, 1, zero_point}), w.with_type({kInt8, 1, 0}), {}, {}, {}},
                      {test.dense_output({kInt8, scale, 0}, {kRows, kColumns})});
        EXPECT_TRUE(test.matches_reference()) << depth << " of " << int{input} << " by " << int{weight};
      }
    }
  }
}

// Without VNNI, tiles of such rows are trimmed, unless they have too many large inputs. The weights are the
// worst for saturating, and sums of floats show every unit.
TEST(IntegerExactness, LargeInputsAmongSmallOnes) {
  check_random_cases(40, [](RandomCase& test) {
    const int64_t rows = test.pick({4, 7, 33});
    const int64_t depth = test.pick({30, 64, 145});
    const int64_t columns = test.pick({40, 64, 72});
    const int64_t rarity = test.pick({3, 40, 200});
    std::vector<uint8_t> inputs(rows * depth);
    for (uint8_t& input : inputs)
      input = test.one_in(rarity) ? test.pick({129, 255}) : test.pick({0, 1, 2, 128});
    std::vector<int8_t> weights(depth * columns);
    for (int64_t i = 0; i < std::ssize(weights); ++i)
      weights[i] = static_cast<int8_t>(i / columns % 20 < 4 ? test.between(-9, 9) : test.pick({-128, 127}));
    test.tolerance = {0, 0};
    test.list.add(MatMul{},
                  {test.constant({rows, depth}, inputs).with_type({kUInt8, 1, test.pick({0, 11})}),
                   test.constant({depth, columns}, weights).with_type({kInt8, 1, test.pick({0, 0, 5})}),
                   {},
                   {},
                   {}},
                  {test.dense_output(kFloat32, {rows, columns})});
  });
}

// In its low byte alone, this zero point would cancel the weights.
TEST(IntegerExactness, ZeroPointsBeyondAByteCountInFull) {
  RandomCase test(0);
  test.tolerance.steps = 0;
  const Shape parameters{1, 16};
  test.list.add(MatMul{},
                {test.dense_input({kInt8, 1, 0}, {4, 8}),
                 seeded_weights(test.list, kInt8, {8, 16}, {1, 1}),
                 {},
                 test.constant(parameters, std::vector(16, 1.0F)),
                 test.constant(parameters, std::vector(16, 1025))},
                {test.dense_output({kInt8, 1, 0}, {4, 16})});
  EXPECT_TRUE(test.matches_reference());
}

}  // namespace
}  // namespace linnet::test
