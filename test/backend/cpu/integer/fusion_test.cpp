// What the steps of 8-bit layers carry out besides their sums: activations, conversions and other layers.
#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "backend/cpu/compiler.h"
#include "backend/cpu/integer/byte_case.h"

namespace linnet::test {
namespace {

using enum DataType;
using ::testing::ElementsAre;
using ::testing::StartsWith;

constexpr Window kSame{3, 1, 1, 1, 1};

const Function kActivations[] = {Opcode::kSwish,
                                 {Opcode::kSwish, 1.702F},
                                 Opcode::kGelu,
                                 Opcode::kGeluTanh,
                                 Opcode::kHardSwish,
                                 Opcode::kLeakyRelu,
                                 {Opcode::kLeakyRelu, 0.1F},
                                 {Opcode::kLeakyRelu, -2},
                                 {Opcode::kSwish, -1},
                                 {Opcode::kClamp, 0, 6},
                                 Opcode::kElu,
                                 Opcode::kSigmoid,
                                 Opcode::kTanh,
                                 Opcode::kSoftplus,
                                 Opcode::kHardSigmoid};

void add_instruction(RandomCase& test, Opcode opcode, std::vector<View> inputs, const View& output) {
  const auto second = static_cast<uint8_t>(inputs.size() - 1);
  test.list.add(Elementwise{{{opcode, kFloat32, {0, second}}}}, std::move(inputs), {output});
}

// Its sums are a few units in size.
void add_layer(RandomCase& test, const View& input, const Window& window, bool depthwise,
               const std::optional<Function>& activation, const View& output) {
  const Shape shape{output.size(3), window.size, window.size, depthwise ? 1 : input.size(3)};
  const int64_t depth = shape.element_count() / shape[0];
  const auto scale = static_cast<float>(3e-4 / input.type.scale / std::sqrt(depth));
  test.list.add(depthwise ? Command::Kind(DepthwiseConv{window, window, activation})
                          : Conv{window, window, 1, false, activation},
                {input,
                 seeded_weights(test.list, {kInt8, scale}, shape),
                 seeded_weights(test.list, kFloat32, {shape[0]}),
                 {},
                 {}},
                {output});
}

// Every input byte meets a fine grid of biases, near zero and then over the whole range of the output.
void add_sweep(RandomCase& test, const Function& activation, ElementType output) {
  constexpr int64_t kRows = 256;
  constexpr int64_t kColumns = 32;
  std::vector<uint8_t> inputs(kRows);
  std::iota(inputs.begin(), inputs.end(), 0);
  std::vector<float> scales(kColumns, 0.08F);
  std::fill_n(scales.begin(), kColumns / 4, 3.1F * output.scale);
  scales.back() = 5;
  test.list.add(MatMul{0, activation},
                {test.constant({kRows, 1}, inputs).with_type({kUInt8, 1, 128}),
                 seeded_weights(test.list, kInt8, {1, kColumns}, {1, 1}),
                 seeded_weights(test.list, kFloat32, {kColumns}, {-0.04, 0.04}),
                 test.constant({1, kColumns}, scales),
                 {}},
                {test.dense_output(output, {kRows, kColumns})});
}

// The scales start where a curve is too coarse, pass the least that each allows, and end beyond the largest.
TEST(IntegerFusion, ActivationsAreWithinAStepAtEveryScale) {
  for (const Function& activation : kActivations) {
    for (const float scale :
         {2e-4F, 6.6e-4F, 0.00131F, 0.00211F, 0.0036F, 0.0121F, 0.033F, 0.26F, 5.0F, 99.0F}) {
      RandomCase test(0);
      test.same_bits_everywhere = true;
      add_sweep(test, activation, {kInt8, scale, scale < 0.01F ? 10 : -110});
      ASSERT_TRUE(test.matches_reference()) << describe(test.list.commands()[0]);
    }
  }
}

// So a curve adds little to the noise of rounding.
TEST(IntegerFusion, MostResultsOfACurveAreExact) {
  for (const Function& activation : std::span(kActivations).first(7)) {
    RandomCase test(0);
    add_sweep(test, activation, {kInt8, 0.03F, -110});
    const Bytes exact = execute(test.list, {})->outputs.begin()->second;
    const Bytes found = execute(test.list, {}, {Backend::cpu()})->outputs.begin()->second;
    size_t different = 0;
    for (size_t i = 0; i < exact.size(); ++i) different += exact[i] != found[i] ? 1 : 0;
    EXPECT_LT(different, exact.size() / 25) << describe(test.list.commands()[0]);
  }
}

// Pointwise, depthwise and 3x3 layers, with and without a gain for each channel.
TEST(IntegerFusion, ALayerConvertsItsFloatsToBytes) {
  check_random_cases(60, [](RandomCase& test) {
    const int64_t channels = test.pick({16, 24, 35});
    const Shape shape{1, 14, test.pick({3, 15}), channels};
    const bool depthwise = test.one_in(3);
    const View floats = test.list.temporary(kFloat32, shape);
    add_layer(test, test.dense_input({kInt8, 0.02F, 5}, shape),
              depthwise || test.one_in(3) ? kSame : Window{}, depthwise,
              kActivations[test.between(0, std::size(kActivations) - 1)], floats);
    const View output = test.dense_output({test.pick({kInt8, kUInt8}), test.pick({0.02F, 0.4F}), 30}, shape);
    if (test.one_in(4)) {
      add_instruction(test, Opcode::kCast, {floats}, output);
    } else {
      const View gains = seeded_weights(test.list, kFloat32, {channels}, {1, test.pick({3.0, 70.0})});
      add_instruction(test, Opcode::kMul, {floats, gains.broadcast_to(shape)}, output);
    }
    test.same_bits_everywhere = true;
    EXPECT_THAT(test.kernels(), ElementsAre(StartsWith("int8")));
  });
}

TEST(IntegerFusion, AProductConvertsItsInputAndAddsFloats) {
  check_random_cases(30, [](RandomCase& test) {
    const Shape from{test.between(1, 2), test.between(1, 9), test.between(1, 30), test.pick({3, 16, 50})};
    const Shape to{from[0], from[1], from[2], test.pick({5, 32, 40})};
    const View bytes = test.list.temporary({kInt8, 0.02F, test.pick({-128, 3})}, from);
    add_instruction(test, Opcode::kCast, {test.dense_input(kFloat32, from)}, bytes);
    const View floats = test.list.temporary(kFloat32, to);
    add_layer(test, bytes, {}, false, test.pick<std::optional<Function>>({{}, Opcode::kGelu}), floats);
    add_instruction(test, Opcode::kAdd, {test.dense_input(kFloat32, to), floats},
                    test.dense_output(kFloat32, to));
    test.special_values = true;
    test.same_bits_everywhere = true;
    EXPECT_THAT(test.kernels(), ElementsAre(StartsWith("int8 gemm")));
  });
}

// A second cache that is tiny makes a chain of these small layers, and one that is huge keeps them apart.
TEST(IntegerFusion, ChainsGiveTheBitsOfTheirLayers) {
  for (uint32_t seed = 0; seed < seed_count(80); ++seed) {
    RandomCase test(seed);
    const int64_t images = test.between(1, 2);
    const Window window = test.one_in(2) ? Window{3, test.between(1, 2), 1, 1, 1} : random_window(test);
    const auto [side, filtered] = sizes_for(window, test.between(6, 30));
    const int64_t wide = test.pick({16, 24, 50});
    const bool expands = !test.one_in(4);
    const bool projects = !expands || !test.one_in(4);
    const auto activation = [&] {
      return test.pick<std::optional<Function>>({{}, Opcode::kSwish, Opcode::kTanh});
    };
    const auto tensor = [&](int64_t size, int64_t channels, Buffer::Kind kind) {
      const ElementType type = byte_type(test, 0.03);
      const Shape shape{images, size, size, channels};
      return kind == Buffer::Kind::kTemporary ? test.list.temporary(type, shape)
                                              : test.list.add_buffer(kind, type, shape);
    };
    using enum Buffer::Kind;
    if (side < 2) continue;
    const View expanded = tensor(side, wide, expands ? kTemporary : kInput);
    if (expands)
      add_layer(test, tensor(side, 6, kInput), test.pick({Window{}, kSame}), false, activation(), expanded);
    const View strip = tensor(filtered, wide, projects ? kTemporary : kOutput);
    add_layer(test, expanded, window, true, activation(), strip);
    if (projects) {
      const View narrow = tensor(filtered, test.pick({8, 40}), kTemporary);
      add_layer(test, strip, {}, false, {}, narrow);
      add_instruction(test, Opcode::kAdd, {narrow, tensor(filtered, narrow.size(3), kInput)},
                      tensor(filtered, narrow.size(3), kOutput));
    }

    cpu::Machine machine = cpu::Machine::current();
    machine.level2_bytes = 1 << 24;
    const Contents inputs = seeded_inputs(test.list);
    const Result<Execution> apart = execute(test.list, inputs, {cpu::backend_for(machine)});
    ASSERT_EQ(apart->kernels.size(), 1 + expands + projects) << seed;
    machine.level1_bytes = test.pick({1 << 10, 32 << 10});
    machine.level2_bytes = side * side * wide > 4096 && filtered * filtered * wide > 4096 ? 8192 : 64;
    machine.least_task_cycles = 100;
    for (const int threads : {1, 3}) {
      const Result<Execution> chained = execute(test.list, inputs, {cpu::backend_for(machine), {}, threads});
      ASSERT_THAT(chained->kernels, ElementsAre(::testing::HasSubstr(" + "))) << seed;
      ASSERT_EQ(chained->outputs, apart->outputs) << seed;
    }
  }
}

}  // namespace
}  // namespace linnet::test
