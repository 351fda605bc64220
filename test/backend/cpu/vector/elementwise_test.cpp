#include <gmock/gmock.h>

#include "geometry/shapes.h"
#include "support/random_case.h"

namespace linnet::test {
namespace {

using enum DataType;
using enum Opcode;
using ::testing::ElementsAre;

Shape any_shape(RandomCase& test) {
  return test.shape(test.between(0, 6), test.one_in(20) ? 150'000 : 3'000);
}

void add_instruction(RandomCase& test, Function function, DataType operands) {
  const Shape shape = any_shape(test);
  std::vector<View> inputs;
  inputs.reserve(3);
  for (int i = 0; i < operand_count(function.opcode); ++i) {
    inputs.push_back(test.input(function.opcode == kSelect && i == 0 ? kBool : operands, shape));
  }
  const DataType result = is_comparison(function.opcode) ? kBool : operands;
  test.list.add(Elementwise{{{function, result, {0, 1, 2}}}}, inputs, {test.output(result, shape)});
}

TEST(Copy, MovesAnyTypeBetweenAnyLayouts) {
  check_random_cases(600, [](RandomCase& test) {
    const DataType type = test.pick({kFloat32, kFloat32, kUInt8, kInt16, kInt64, kComplex64, kInt4});
    const Shape shape = any_shape(test);
    test.list.add(Copy{}, {test.input(type, shape)}, {test.output(type, shape)});
    test.tolerance = {0, 0, 0};
  });
}

TEST(Copy, InterleavesAndSeparatesChannels) {
  check_random_cases(60, [](RandomCase& test) {
    const DataType type = test.pick({kFloat32, kUInt8});
    const Shape shape =
        test.one_in(2) ? Shape{2, test.between(2, 5), 301} : Shape{2, 301, test.between(2, 5)};
    const View input = test.dense_input(type, shape).permuted({0, 2, 1});
    test.list.add(Copy{}, {input}, {test.dense_output(type, input.shape)});
  });
}

TEST(Elementwise, ComputesEachFunctionOfFloats) {
  check_random_cases(600, [](RandomCase& test) {
    auto opcode = static_cast<Opcode>(test.between(static_cast<int>(kAbs), static_cast<int>(kSelect)));
    if (opcode == kNot || (opcode >= kAnd && opcode <= kShiftRight)) opcode = kSelect;
    add_instruction(test, is_activation(opcode) ? Function(opcode, 0.75f, 1.5f) : opcode, kFloat32);
    // GELU of -infinity is its limit here, and 0 times infinity on the reference backend.
    test.special_values = opcode != kGelu;
  });
}

TEST(Elementwise, ComputesOnIntegersAndBools) {
  check_random_cases(1200, [](RandomCase& test) {
    const DataType type = test.pick({kInt8, kUInt8, kInt16, kUInt16, kInt32, kUInt32, kInt64, kBool});
    const bool logical = type == kBool || test.one_in(3);
    add_instruction(test,
                    logical
                        ? test.pick({kNot, kAnd, kOr, kXor, kEqual, kNotEqual, kLess, kLessEqual, kSelect})
                        : test.pick({kAbs, kNeg, kSign, kSquare, kAdd, kSub, kMul, kDiv, kMod, kFloorDiv,
                                     kFloorMod, kMin, kMax, kShiftLeft, kShiftRight}),
                    type);
    const double size = test.pick({2.0, 70.0, 1e19});
    test.range = {-size, size};
  });
}

TEST(Elementwise, ConvertsBetweenTypes) {
  check_random_cases(1200, [](RandomCase& test) {
    const auto any_type = [&] {
      return test.pick<ElementType>({kFloat32,
                                     kFloat32,
                                     kFloat32,
                                     kFloat16,
                                     kBFloat16,
                                     kFloat64,
                                     kInt8,
                                     kUInt8,
                                     kInt16,
                                     kUInt16,
                                     kInt32,
                                     kUInt32,
                                     kInt64,
                                     kBool,
                                     {kInt8, 0.03f, -5},
                                     {kUInt8, 0.7f, 200},
                                     {kInt16, 0.01f, 0}});
    };
    const Shape shape = any_shape(test);
    test.list.copy(test.input(any_type(), shape), test.output(any_type(), shape));
    const double size = test.pick({1e-5, 4.0, 300.0, 1e5, 1e10, 1e20});
    test.range = {-size, size};
    test.tolerance = {0, 0, 1};
    test.special_values = true;
  });
}

TEST(Fusion, KeepsTheResultsOfRandomGraphs) {
  check_random_cases(400, [](RandomCase& test) {
    const int64_t side = test.between(1, 40);
    const Shape shape{test.between(1, 3), side, side};
    std::vector<View> values{test.input(kFloat32, shape)};
    const auto operand = [&] {
      if (test.one_in(5)) return test.input(kFloat32, shape);
      const View value = test.one_in(2) ? values.back() : values[test.between(0, std::ssize(values) - 1)];
      if (test.one_in(12)) return value.sliced(2, 0, 1).broadcast_to(shape);
      if (test.one_in(12)) return value.sliced(1, side - 1, side, -1);
      return test.one_in(5) ? value.permuted({0, 2, 1}) : value;
    };
    for (int64_t left = test.between(2, 24); left > 0; --left) {
      if (test.one_in(6)) {
        values.push_back(test.list.dense(operand()));
      } else if (test.one_in(2)) {
        values.push_back(test.list.apply(test.pick({kAbs, kNeg, kTanh, kHardSwish}), {operand()}));
      } else {
        values.push_back(test.list.apply(test.pick({kAdd, kSub, kMin, kMax}), {operand(), operand()}));
      }
      if (left == 1 || test.one_in(8)) test.list.copy(values.back(), test.output(kFloat32, shape));
    }
    test.tolerance = {1e-4, 1e-4};
  });
}

TEST(Fusion, JoinsAChainAcrossAReshapeAndASharedValue) {
  RandomCase test(0);
  const View shifted =
      test.list.apply(kAdd, {test.dense_input(kFloat32, {6, 10}), test.dense_input(kFloat32, {10})});
  const View x = test.list.reshape(shifted, {2, 3, 10});
  test.list.copy(test.list.apply(kMul, {x, test.list.apply(kSigmoid, {x})}),
                 test.dense_output(kFloat32, x.shape));
  EXPECT_THAT(test.kernels(), ElementsAre("elementwise Add Sigmoid Mul"));
  EXPECT_TRUE(test.matches_reference());
}

TEST(Fusion, KeepsTheRoundingOfANarrowValue) {
  RandomCase test(0);
  const View half = test.list.apply(kNeg, {test.dense_input(kFloat32, {40})}, kFloat16);
  test.list.copy(test.list.apply(kAbs, {half}), test.dense_output(kFloat32, {40}));
  test.tolerance = {0, 0};
  EXPECT_TRUE(test.matches_reference());
}

TEST(Fusion, DoesNotMoveAReadPastAWrite) {
  RandomCase test(0);
  const View reused = test.list.temporary(kFloat32, {20});
  test.list.copy(test.dense_input(kFloat32, {20}), reused);
  const View before = test.list.apply(kNeg, {reused});
  test.list.copy(test.dense_input(kFloat32, {20}), reused);
  test.list.copy(test.list.apply(kAdd, {before, reused}), test.dense_output(kFloat32, {20}));
  EXPECT_TRUE(test.matches_reference());
}

TEST(Elementwise, SquaresWithoutPow) {
  RandomCase test(0);
  const View power = test.list.apply(kPow, {test.dense_input(kFloat32, {37}), test.list.scalar(kFloat32, 2)});
  test.list.copy(power, test.dense_output(kFloat32, {37}));
  EXPECT_THAT(test.kernels(), ElementsAre("elementwise Square"));
  EXPECT_TRUE(test.matches_reference());
}

}  // namespace
}  // namespace linnet::test
