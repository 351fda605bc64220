// What is particular to the kernels of half precision. Network::matches_reference runs them on every other
// test.
#include <gmock/gmock.h>

#include <cmath>
#include <numbers>
#include <numeric>

#include "backend/cpu/dense/network.h"
#include "base/cpu.h"
#include "base/data_types.h"
#include "support/random_case.h"

namespace linnet::test {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;

const Target kInHalf{Backend::cpu(), "dotprod", 1, Precision::kFloat16};
const Function kRelu(Opcode::kClamp, 0, INFINITY);

class HalfPrecision : public ::testing::Test {
  void SetUp() override {
    if (!cpu_features().arm_float16) GTEST_SKIP() << "this processor has no half-precision arithmetic";
  }

 protected:
  std::vector<std::string> kernels() const {
    return execute(net.list, seeded_inputs(net.list), kInHalf)->kernels;
  }
  std::vector<float> run(const View& x, const std::vector<float>& values, const View& y,
                         const Target& target) const {
    return elements_of<float>(
        execute(net.list, {{x.buffer, bytes_of(values)}}, target)->outputs.at(y.buffer));
  }
  View add(Command::Kind kind, std::vector<View> inputs, const Shape& shape) {
    const View result = net.temporary(shape);
    net.list.add(std::move(kind), std::move(inputs), {result});
    return result;
  }

  Network net{0};
};

TEST_F(HalfPrecision, ServesEveryMethodWithoutConversionsBetween) {
  const View stem = net.conv(net.input({1, 3, 49, 49}).permuted({0, 2, 3, 1}), 16, {same(3, 2), same(3, 2)});
  const View block = net.conv(net.depthwise(net.conv(stem, 48), {same(3), same(3), kRelu}), 16);
  const View wide = net.conv(net.apply(Opcode::kAdd, {block, stem}), 32, {same(3), same(3)});
  const View pooled = add(Pool{Pool::Kind::kAverage, same(3), same(3)}, {wide}, wide.shape);
  net.expose(net.conv(net.apply(Opcode::kMax, {pooled, net.weights({32}, 1)}), 9));
  EXPECT_THAT(kernels(),
              ElementsAre("direct fp16", "conv + depthwise + conv fp16", "winograd 4x4 fp16",
                          "average pool fp16", "elementwise fp16 Max", "gemm fp16", "elementwise Cast"));
  EXPECT_TRUE(net.matches_reference());
}

TEST_F(HalfPrecision, OtherCommandsBetweenLayersMatchReference) {
  for (uint32_t seed = 0; seed < seed_count(400); ++seed) {
    net = Network(seed);
    const int64_t channels = net.between(1, 37);
    const View x =
        net.conv(net.input({net.between(1, 2), net.between(2, 5), net.between(2, 41), 5}), channels);
    const auto other = [&] { return net.conv(x, channels); };
    const auto table = [&](int64_t outputs, int64_t taps, int64_t inputs) {
      return seeded_weights(net.list, DataType::kInt32, {outputs, taps},
                            {0, static_cast<double>(inputs - 1)});
    };
    View y;
    switch (seed % 9) {
      case 0: y = add(Softmax{}, {x}, x.shape); break;
      case 1: y = add(Softmax{}, {x.with_axis_moved(2, 3)}, x.with_axis_moved(2, 3).shape); break;
      case 2:
        y = add(Norm{.epsilon = 1}, {x, net.weights({channels}, 1).broadcast_to(x.shape), {}}, x.shape);
        break;
      case 3: y = net.list.reduce(Reduce::Kind::kMean, x, {static_cast<int>(net.between(1, 3))}); break;
      case 4: y = add(Pool{Pool::Kind::kAverageWithPadding, same(3), same(2)}, {x}, x.shape); break;
      case 5: {
        const View mask = net.one_in(2) ? View{} : net.input({x.size(0), x.size(1), x.size(2), x.size(2)});
        y = add(Attention{0.3f}, {x, other(), other(), mask, {}, {}}, x.shape);
        break;
      }
      case 6:
        y = add(Resize{},
                {x, table(7, 2, x.size(1)), table(9, 2, x.size(2)), net.weights({7, 2}, 8),
                 net.weights({9, 2}, 8)},
                {x.size(0), 7, 9, channels});
        break;
      case 7:
        y = add(Resize{}, {x, table(7, 1, x.size(1)), table(9, 1, x.size(2)), {}, {}},
                {x.size(0), 7, 9, channels});
        break;
      default: y = net.apply(Opcode::kMul, {net.apply(Opcode::kSub, {x, net.weights({1}, 1)}), other()});
    }
    net.expose(net.one_in(4) ? y : net.conv(y, 6));
    ASSERT_TRUE(net.matches_reference()) << "seed " << seed;
  }
}

TEST_F(HalfPrecision, OverflowsUnlessTheLayerIsKeptInFloat32) {
  const View y = net.conv(net.input({1, 4, 4, 32}), 8);
  net.expose(y);
  const Range huge{1e5, 2e5};
  const Result<Execution> narrow = execute(net.list, seeded_inputs(net.list, huge), kInHalf);
  ASSERT_TRUE(narrow);
  EXPECT_FALSE(std::isfinite(elements_of<float>(narrow->outputs.at(y.buffer))[0]));

  net.list.commands()[0].keep_float32 = true;
  EXPECT_TRUE(test::matches_reference(net.list, kInHalf, {1e-5, 1}, huge));
}

// In float16, 2,048 + 1 is 2,048.
TEST_F(HalfPrecision, LongSumsOfOnesDoNotStall) {
  for (const int64_t rows : {1, 7}) {
    for (const int64_t depth : {4096, 20480}) {
      net = Network(0);
      const View x = net.input({rows, depth});
      const View y = net.output({rows, 8});
      const std::vector<float> ones(depth * 8, 1);
      net.list.add(MatMul{},
                   {x, add_weights(net.list, DataType::kFloat32, {depth, 8}, bytes_of(ones)), {}, {}, {}},
                   {y});
      EXPECT_THAT(run(x, std::vector<float>(rows * depth, 1), y, kInHalf), ::testing::Each(depth));
    }
  }
}

TEST_F(HalfPrecision, RoundingErrorsOfWeightsCancel) {
  // Rounded to the nearest half, each pair of weights would be 1 and -1.
  constexpr int64_t kPairs = 32;
  constexpr float kStep = 0x1p-10f;
  std::vector<float> weights;
  for (int64_t pair = 0; pair < kPairs; ++pair) {
    weights.insert(weights.end(), 8, 1 + 0.45f * kStep);
    weights.insert(weights.end(), 8, -1);
  }
  const View x = net.input({7, 2 * kPairs});
  const View y = net.output({7, 8});
  net.list.add(MatMul{},
               {x, add_weights(net.list, DataType::kFloat32, {2 * kPairs, 8}, bytes_of(weights)), {}, {}, {}},
               {y});
  EXPECT_THAT(run(x, std::vector<float>(7 * 2 * kPairs, 1), y, kInHalf),
              ::testing::Each(::testing::FloatNear(kPairs * 0.45f * kStep, kStep)));
}

TEST_F(HalfPrecision, MeansOfLargeImagesDoNotStall) {
  const View x = net.input({1, 3, 4000, 8});
  const View filtered = net.depthwise(net.conv(x, 8), {same(3), same(3)});
  net.expose(net.list.reduce(Reduce::Kind::kMean, filtered, {1, 2}));
  const View pooled = add(Pool{Pool::Kind::kAverage, {}, {.size = 4000}}, {net.conv(x, 8)}, {1, 3, 1, 8});
  net.expose(net.conv(pooled, 8));
  EXPECT_TRUE(test::matches_reference(net.list, kInHalf, {5e-3, 5e-3}, {0.9, 1}));
}

// The transforms magnify these inputs past 65,504, although no result comes near that.
TEST_F(HalfPrecision, WinogradFallsBackWhereItsTransformsOverflow) {
  const View x = net.input({1, 16, 16, 16});
  const View wide = net.temporary(x.shape);
  net.list.add(DepthwiseConv{},
               {x, net.list.scalar(DataType::kFloat32, 1).broadcast_to({16, 1, 1, 1}), {}, {}, {}}, {wide});
  const View sums = net.temporary(x.shape);
  net.list.add(Conv{same(3), same(3)}, {wide, net.weights({16, 3, 3, 16}, 1 << 14), {}, {}, {}}, {sums});
  net.expose(net.conv(net.apply(Opcode::kAdd, {sums, net.depthwise(sums, {})}), 3));
  EXPECT_THAT(kernels(), Contains("winograd 4x4 fp16"));
  EXPECT_TRUE(test::matches_reference(net.list, kInHalf, {0, 100}, {-3e4, 3e4}));
}

TEST_F(HalfPrecision, AMarkStaysInItsWindow) {
  const View x = net.input({1, 16, 16, 16});
  const View y = net.conv(net.depthwise(x, {}), 16, {same(3), same(3)});
  net.expose(y);
  EXPECT_THAT(kernels(), Contains("winograd 4x4 fp16"));
  for (const float mark : {NAN, -9999.0f}) {
    std::vector<float> values = elements_of<float>(seeded_inputs(net.list).at(x.buffer));
    std::fill_n(&values[size_t{5 * 16 + 6} * 16], 16, mark);
    const std::vector<float> expected = run(x, values, y, {});
    const std::vector<float> actual = run(x, values, y, kInHalf);
    for (int64_t i = 0; i < std::ssize(actual); ++i) {
      if (std::abs(i / 256 - 5) <= 1 && std::abs(i / 16 % 16 - 6) <= 1) continue;
      ASSERT_NEAR(actual[i], expected[i], 0.03) << mark << ", element " << i;
    }
  }
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// Every finite float16 number and NaN, against the C library. The bounds are those of docs/numbers.md.
TEST_F(HalfPrecision, ActivationsKeepTheirBounds) {
  using enum Opcode;
  constexpr double kRelative = 0x1p-8;
  constexpr double kAbsolute = 4e-4;
  const std::pair<Function, double (*)(double)> functions[] = {
      {kElu, [](double x) { return x < 0 ? std::expm1(x) : x; }},
      {kSigmoid, sigmoid},
      {kTanh, [](double x) { return std::tanh(x); }},
      {kSoftplus, [](double x) { return std::fmax(x, 0) + std::log1p(std::exp(-std::abs(x))); }},
      {kSwish, [](double x) { return x * sigmoid(x); }},
      {kHardSwish, [](double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); }},
      {kGelu, [](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }},
      {kGeluTanh,
       [](double x) { return x * sigmoid(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x)); }}};
  std::vector<float> values(1 << 16);
  for (size_t bits = 0; bits < values.size(); ++bits) {
    const float value = from_float16(static_cast<uint16_t>(bits));
    values[bits] = std::isfinite(value) ? value : NAN;
  }
  for (const auto& [function, exact] : functions) {
    net = Network(0);
    const View x = net.input({1, 1, std::ssize(values) / 8, 8});
    const View y = net.output(x.shape);
    const View ones = net.list.scalar(DataType::kFloat32, 1).broadcast_to({8, 1, 1, 1});
    net.list.add(DepthwiseConv{.activation = function}, {x, ones, {}, {}, {}}, {y});
    const std::vector<float> actual = run(x, values, y, kInHalf);
    for (size_t i = 0; i < values.size(); ++i) {
      const double wanted = exact(values[i]);
      ASSERT_TRUE(std::isnan(values[i])
                      ? std::isnan(actual[i])
                      : std::abs(actual[i] - wanted) <= kRelative * std::abs(wanted) + kAbsolute)
          << to_string(function.opcode) << " of " << values[i] << " is " << actual[i];
    }
  }
}

}  // namespace
}  // namespace linnet::test
