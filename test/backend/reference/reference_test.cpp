// The reference backend is every other backend's oracle, so its own answers are worked out by hand.
#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "backend/reference/scalar.h"
#include "support/command_check.h"

namespace linnet::test {
namespace {

using enum DataType;
using reference::Scalar;
using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::IsNan;

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();

class Reference : public ::testing::Test {
 protected:
  template <typename T>
  View given(const Shape& shape, const std::vector<T>& elements, ElementType type = kDataTypeOf<T>) {
    return add_weights(list_, type, shape, bytes_of(elements));
  }
  View floats(const Shape& shape, const std::vector<float>& elements) { return given(shape, elements); }
  View output(ElementType type, const Shape& shape) {
    return list_.add_buffer(Buffer::Kind::kOutput, type, shape);
  }

  template <typename T>
  std::vector<T> contents(const View& view) {
    const Result<Execution> execution = execute(list_, {});
    if (execution) return elements_of<T>(execution->outputs.at(view.buffer));
    ADD_FAILURE() << execution.error().message();
    return {};
  }

  template <typename T = float>
  std::vector<T> result(Command::Kind kind, std::vector<View> inputs, const Shape& shape,
                        ElementType type = kDataTypeOf<T>) {
    const View view = output(type, shape);
    list_.add(std::move(kind), std::move(inputs), {view});
    return contents<T>(view);
  }

  CommandList list_;
};

TEST(ReferenceScalar, IntegersAreExactAndWrap) {
  struct Case {
    Opcode opcode;
    DataType type;
    int64_t a, b, expected;
  };
  constexpr int64_t kPast53Bits = (int64_t{1} << 53) + 1;
  for (const Case& c :
       std::initializer_list<Case>{{Opcode::kAdd, kInt64, kPast53Bits, 2, kPast53Bits + 2},
                                   {Opcode::kAdd, kInt8, 127, 1, -128},
                                   {Opcode::kDiv, kInt32, -7, 2, -3},
                                   {Opcode::kMod, kInt32, -7, 2, -1},
                                   {Opcode::kFloorDiv, kInt32, -7, 2, -4},
                                   {Opcode::kFloorMod, kInt32, 7, -2, -1},
                                   {Opcode::kDiv, kInt32, 7, 0, 0},
                                   {Opcode::kDiv, kInt64, kLowest, -1, kLowest},
                                   {Opcode::kDiv, kUInt64, kLowest, 2, int64_t{1} << 62},
                                   {Opcode::kMax, kUInt64, -1, 5, -1},
                                   {Opcode::kPow, kInt64, 3, 39, 4052555153018976267},
                                   {Opcode::kPow, kInt32, -1, -3, -1},
                                   {Opcode::kPow, kInt32, 2, -1, 0},
                                   {Opcode::kShiftLeft, kUInt8, 3, 7, 128},
                                   {Opcode::kShiftRight, kInt32, -8, 99, -1},
                                   {Opcode::kNot, kBool, 1, 1, 0},
                                   {Opcode::kLess, kInt64, kPast53Bits - 1, kPast53Bits, 1}}) {
    const Scalar actual = reference::evaluate(c.opcode, {c.type, 0, c.a}, {c.type, 0, c.b});
    EXPECT_EQ(actual.integer, c.expected) << to_string(c.opcode) << " of " << c.a << " and " << c.b;
  }
}

TEST(ReferenceScalar, NanPassesThroughEveryActivationAndBothSidesOfMinAndMax) {
  for (auto code = static_cast<int>(Opcode::kLinear); code <= static_cast<int>(Opcode::kGeluTanh); ++code) {
    EXPECT_THAT(reference::evaluate_real(static_cast<Opcode>(code), kNan), IsNan()) << code;
  }
  for (const Opcode opcode : {Opcode::kMin, Opcode::kMax}) {
    EXPECT_THAT(reference::evaluate_real(opcode, kNan, 1), IsNan());
    EXPECT_THAT(reference::evaluate_real(opcode, 1, kNan), IsNan());
  }
}

TEST_F(Reference, CopyFollowsStridesOnPackedNibbles) {
  const View nibbles = given<uint8_t>({2, 2}, {0x21, 0x43}, kUInt4);
  EXPECT_THAT(result<uint8_t>(Copy{}, {nibbles.permuted({1, 0})}, {2, 2}, kUInt4), ElementsAre(0x31, 0x42));
}

TEST_F(Reference, QuantizingRoundsToEvenSaturatesAndMapsNanToZero) {
  const View quantized = output({kInt8, 0.5F, 3}, {5});
  list_.copy(floats({5}, {0.25F, 0.75F, 1e30F, -kInfinity, kNan}), quantized);
  EXPECT_THAT(contents<int8_t>(quantized), ElementsAre(3, 5, 127, -128, 3));
}

TEST_F(Reference, EachInstructionRoundsToFloat32) {
  const Elementwise add_then_subtract{{{Opcode::kAdd, kFloat32, {0, 1}}, {Opcode::kSub, kFloat32, {2, 0}}}};
  EXPECT_THAT(result(add_then_subtract, {floats({1}, {1e8F}), floats({1}, {1})}, {1}), ElementsAre(0));
}

TEST_F(Reference, Reductions) {
  const View x = floats({2, 3}, {1, 5, 5, 2, kNan, 9});
  EXPECT_THAT(result<int64_t>(Reduce{Reduce::Kind::kArgMax}, {x}, {2, 1}), ElementsAre(1, 1));
  EXPECT_THAT(result(Reduce{Reduce::Kind::kMean}, {x}, {1, 3}), ElementsAre(1.5, IsNan(), 7));
  EXPECT_THAT(result(Reduce{Reduce::Kind::kMax}, {x.sliced(1, 0, 0)}, {2, 1}),
              ElementsAre(-kInfinity, -kInfinity));
}

TEST_F(Reference, MatMulReadsBlockwiseWeights) {
  // The weights stand for (1 - 1) 2, (2 - 1) 2, (3 - 4) 10 and (4 - 4) 10.
  const View weights = given<uint8_t>({4, 1}, {0x21, 0x43}, kUInt4);
  EXPECT_THAT(result(MatMul{.block_size = 2},
                     {floats({1, 4}, {1, 2, 3, 4}), weights, floats({1}, {0.5}), floats({2, 1}, {2, 10}),
                      given<int32_t>({2, 1}, {1, 4})},
                     {1, 1}),
              ElementsAre(2 * 2 - 3 * 10 + 0.5));
}

TEST_F(Reference, MatMulOfIntegersIsExact) {
  constexpr int64_t kLarge = (int64_t{1} << 31) + 1;
  const View x = given<int64_t>({2, 1, 1}, {kLarge, -3});
  EXPECT_THAT(result<int64_t>(MatMul{}, {x, x, {}, {}, {}}, {2, 1, 1}), ElementsAre(kLarge * kLarge, 9));
}

TEST_F(Reference, ConvPadsWithTheRealZeroAndTransposes) {
  const View x = given<uint8_t>({1, 1, 3, 1}, {11, 12, 13}, {kUInt8, 1, 10});
  const std::vector<View> inputs{x, floats({1, 1, 2, 1}, {1, 10}), {}, {}, {}};
  EXPECT_THAT(
      result(Conv{.columns = {.size = 2, .dilation = 2, .before = 1, .after = 1}}, inputs, {1, 1, 3, 1}),
      ElementsAre(20, 31, 2));
  EXPECT_THAT(result(Conv{.columns = {.size = 2, .stride = 2}, .transposed = true}, inputs, {1, 1, 6, 1}),
              ElementsAre(1, 10, 2, 20, 3, 30));
}

TEST_F(Reference, AveragesCountPaddingButNotWhatLiesPastIt) {
  const View x = floats({1, 1, 3, 1}, {3, 6, 12});
  const Window window{.size = 3, .stride = 2, .before = 1};
  EXPECT_THAT(result(Pool{Pool::Kind::kAverage, {}, window}, {x}, {1, 1, 2, 1}), ElementsAre(4.5, 9));
  EXPECT_THAT(result(Pool{Pool::Kind::kAverageWithPadding, {}, window}, {x}, {1, 1, 2, 1}),
              ElementsAre(3, 9));
}

TEST_F(Reference, SoftmaxAndNorm) {
  EXPECT_THAT(result(Softmax{}, {floats({2, 2}, {1e30F, 1e30F, -kInfinity, 0})}, {2, 2}),
              ElementsAre(0.5, 0.5, 0, 1));
  EXPECT_THAT(result(Norm{}, {floats({1, 2}, {1, 5}), {}, floats({1, 2}, {10, 20})}, {1, 2}),
              ElementsAre(9, 21));
}

TEST_F(Reference, AttentionAveragesTheValuesThatAreNotMasked) {
  EXPECT_THAT(result(Attention{},
                     {floats({1, 1}, {1}),
                      floats({3, 1}, {0, std::log(3.0F), 7}),
                      floats({3, 1}, {4, 8, 99}),
                      floats({1, 3}, {0, 0, -kInfinity}),
                      {},
                      {}},
                     {1, 1}),
              ElementsAre(FloatNear(7, 1e-6F)));
}

TEST_F(Reference, ReversedSequenceStartsAtItsOwnLength) {
  Recurrent layer{.cell = Recurrent::Cell::kSimple, .reverse = true};
  layer.activations[0] = Opcode::kLinear;
  const View sequence = output(kFloat32, {3, 1, 1});
  list_.add(layer,
            {floats({3, 1, 1}, {1, 2, 3}), floats({1, 1}, {10}), {}, {}, {}, {}, given<int32_t>({1}, {2})},
            {sequence, output(kFloat32, {1, 1}), {}});
  EXPECT_THAT(contents<float>(sequence), ElementsAre(21, 2, 0));
}

TEST_F(Reference, GatherCountsFromTheEndAndChecksItsIndices) {
  const View data = floats({1, 1, 3, 1}, {1, 2, 3});
  EXPECT_THAT(result(Gather{{3}}, {data, given<int32_t>({1, 1, 2, 1, 1}, {-1, 0})}, {1, 1, 2, 1}),
              ElementsAre(3, 1));
  list_.add(Gather{{3}}, {data, given<int32_t>({1, 1, 1, 1, 1}, {3})}, {output(kFloat32, {1, 1, 1, 1})});
  const Result<Execution> execution = execute(list_, {});
  ASSERT_FALSE(execution);
  EXPECT_EQ(execution.error().code(), ErrorCode::kIndex);
}

}  // namespace
}  // namespace linnet::test
