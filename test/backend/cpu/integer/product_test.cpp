#include <cmath>
#include <limits>

#include "backend/cpu/integer/byte_case.h"
#include "backend/cpu/isa.h"
#include "base/cpu.h"

namespace linnet::test {
namespace {

using enum DataType;

constexpr double kInputScale = 0.02;
constexpr double kWeightScale = 0.01;

// The weights, bias, scales and zero points of a layer whose channels are `parameters`.
std::vector<View> weighted_inputs(RandomCase& test, const View& input, const Shape& shape,
                                  const Shape& parameters) {
  const ElementType type = byte_type(test, kWeightScale);
  const int64_t channels = parameters[parameters.rank() - 1];
  const View bias = test.one_in(4) ? View{} : seeded_weights(test.list, kFloat32, {channels});
  if (test.one_in(2)) return {input, seeded_weights(test.list, type, shape), bias, {}, {}};
  const auto low = static_cast<double>(lowest_value(type.data));
  // Small weights take the steps that need no guard against saturation, and large ones the others.
  const double margin = test.pick({0, 56, 80});
  const bool symmetric = type.data == kInt8 && !test.one_in(4);
  return {input, seeded_weights(test.list, type.data, shape, {low + margin, low + 255 - margin}), bias,
          seeded_weights(test.list, kFloat32, parameters, {kWeightScale / 2, kWeightScale}),
          symmetric ? View{} : seeded_weights(test.list, kInt32, parameters, {low, low + 255})};
}

// With a scale at which few sums of `depth` products saturate.
ElementType result_type(RandomCase& test, int64_t depth) {
  const auto terms = static_cast<double>(depth);
  test.tolerance.absolute = 1e-5 * terms;
  if (test.one_in(8)) return kFloat32;
  return byte_type(test, 0.05 * test.pick({std::sqrt(terms), terms / 4}));
}

std::optional<Function> random_activation(RandomCase& test) {
  return test.pick<std::optional<Function>>(
      {{}, {}, Function(Opcode::kClamp, 0, 6), Function(Opcode::kClamp, -3, 20), Opcode::kHardSwish});
}

View either_input(RandomCase& test, ElementType type, const Shape& shape) {
  return test.one_in(3) ? test.input(type, shape) : test.dense_input(type, shape);
}

TEST(IntegerProduct, MatMul) {
  check_random_cases(60, [](RandomCase& test) {
    const int64_t rows = test.awkward_size();
    const int64_t depth = test.awkward_size();
    const int64_t columns = test.awkward_size();
    const View input = either_input(test, byte_type(test, kInputScale), {rows, depth});
    const std::vector<View> inputs = weighted_inputs(test, input, {depth, columns}, {1, columns});
    test.list.add(MatMul{0, random_activation(test)}, inputs,
                  {test.output(result_type(test, depth), {rows, columns})});
    expect_kernel(test, "int8 gemm");
  });
}

// Streams of every length, whose panels have each kind of chunk.
TEST(IntegerProduct, OneRowOfManyFilters) {
  check_random_cases(40, [](RandomCase& test) {
    const int64_t depth = test.pick({1, 4, 37, 130});
    const int64_t columns = test.pick({33, 64, 65, 97, 129, 160, 290, 401});
    const View input = either_input(test, byte_type(test, kInputScale), {1, depth});
    test.list.add(MatMul{0, random_activation(test)},
                  weighted_inputs(test, input, {depth, columns}, {1, columns}),
                  {test.output(result_type(test, depth), {1, columns})});
    expect_kernel(test, "int8 gemm");
  });
}

// Several of AMX's tiles each way, with every kind of remainder.
TEST(IntegerProduct, LargeMatMul) {
  check_random_cases(40, [](RandomCase& test) {
    const int64_t rows = test.pick({8, 16, 17, 32, 33, 49, 71});
    const int64_t depth = test.pick({40, 61, 64, 65, 128, 147, 330});
    const int64_t columns = test.pick({3, 16, 32, 33, 100});
    const View input = either_input(test, byte_type(test, kInputScale), {rows, depth});
    test.list.add(MatMul{0, random_activation(test)},
                  weighted_inputs(test, input, {depth, columns}, {1, columns}),
                  {test.output(result_type(test, depth), {rows, columns})});
    expect_kernel(test, *cpu::choose_isa("") == "amx" && allow_amx() ? "int8 gemm amx" : "int8 gemm");
  });
}

// Bundles, tiles and batches of panels, each with every kind of remainder.
TEST(Sme2, ByteProducts) {
  if (*cpu::choose_isa("") != "sme2") GTEST_SKIP() << "this processor or this build has no SME2";
  check_random_cases(160, [](RandomCase& test) {
    const Window window{.size = test.pick({1, 1, 3})};
    const int64_t rows = test.pick({32, 33, 47, 64, 66, 131});
    const int64_t depth = test.pick({64, 65, 80, 130}) / window.size + window.size / 2;
    const int64_t filters = test.pick({32, 33, 45, 259});
    const View input =
        either_input(test, byte_type(test, kInputScale), {1, 1, rows + window.size - 1, depth});
    test.list.add(Conv{{}, window, 1, false, random_activation(test)},
                  weighted_inputs(test, input, {filters, 1, window.size, depth}, {filters}),
                  {test.output(result_type(test, window.size * depth), {1, 1, rows, filters})});
    expect_kernel(test, "int8 gemm sme2");
  });

  // Signed rows without padding are read where they lie.
  RandomCase test(0);
  test.list.add(MatMul{},
                {test.dense_input({kInt8, kInputScale, 3}, {70, 80}),
                 seeded_weights(test.list, {kInt8, kWeightScale}, {80, 40}),
                 {},
                 {},
                 {}},
                {test.dense_output({kInt8, 0.3f}, {70, 40})});
  expect_kernel(test, "int8 gemm sme2");
  EXPECT_TRUE(test.matches_reference());
}

TEST(IntegerProduct, BatchesWhoseWeightsChange) {
  check_random_cases(20, [](RandomCase& test) {
    const int64_t rows = test.between(1, 20);
    const int64_t depth = test.between(1, 40);
    const int64_t columns = test.between(1, 40);
    const View bias = test.one_in(2) ? View{} : test.input(kFloat32, {columns});
    test.list.add(MatMul{},
                  {test.input(byte_type(test, kInputScale), {2, 3, rows, depth}),
                   test.input(byte_type(test, kWeightScale), {2, 3, depth, columns}),
                   bias,
                   {},
                   {}},
                  {test.output(result_type(test, depth), {2, 3, rows, columns})});
    expect_kernel(test, "int8 gemm");
  });
}

TEST(IntegerProduct, Conv) {
  check_random_cases(100, [](RandomCase& test) {
    Conv conv{random_window(test), random_window(test), test.pick({1, 1, 1, 3}), test.one_in(6),
              random_activation(test)};
    if (test.one_in(4)) conv.rows = conv.columns = {};
    const auto [height, rows] = sizes_for(conv.rows, test.between(1, 7));
    const auto [width, columns] = sizes_for(conv.columns, test.between(1, 17));
    const int64_t batch = test.between(1, 2);
    const int64_t channels = test.pick({1, 3, 4, 7, 16, 33, 64});
    const int64_t filters = conv.groups * test.pick({1, 5, 16, 24, 33});
    const Shape shape{filters, conv.rows.size, conv.columns.size, channels};
    const View input =
        either_input(test, byte_type(test, kInputScale), {batch, height, width, channels * conv.groups});
    const std::vector<View> inputs = weighted_inputs(test, input, shape, {filters});
    const ElementType type = result_type(test, shape.element_count() / filters);
    test.list.add(conv, inputs, {test.output(type, {batch, rows, columns, filters})});
    const bool depthwise = conv.groups > 1 && filters == conv.groups && channels == 1 && !conv.transposed;
    expect_kernel(test, depthwise ? "int8 depthwise" : "int8 gemm");
  });
}

TEST(IntegerProduct, TransposedConvInPhases) {
  check_random_cases(40, [](RandomCase& test) {
    const auto window = [&] {
      const int64_t stride = test.between(1, 3);
      const int64_t before = test.between(0, 2);
      return Window{.size = stride + before + test.between(0, 2), .stride = stride, .before = before};
    };
    const Conv conv{window(), window(), test.pick({1, 1, 3}), true, random_activation(test)};
    const int64_t batch = test.between(1, 2);
    const int64_t height = test.between(1, 5);
    const int64_t width = test.between(1, 9);
    const int64_t channels = test.pick({1, 3, 16, 33});
    const int64_t filters = conv.groups * test.pick({1, 5, 24});
    const Shape shape{filters, conv.rows.size, conv.columns.size, channels};
    const View input =
        either_input(test, byte_type(test, kInputScale), {batch, height, width, channels * conv.groups});
    const std::vector<View> inputs = weighted_inputs(test, input, shape, {filters});
    const ElementType type = result_type(test, shape.element_count() / filters);
    const int64_t rows = (height - 1) * conv.rows.stride + test.between(1, conv.rows.size + 1);
    const int64_t columns = (width - 1) * conv.columns.stride + test.between(1, conv.columns.size + 1);
    test.list.add(conv, inputs, {test.output(type, {batch, rows, columns, filters})});
    expect_kernel(test, "int8 gemm");
  });
}

// The baseline has no such kernel, so asking for the same bits everywhere proves the method exact.
TEST(IntegerProduct, WinogradGivesTheSameBits) {
  check_random_cases(16, [](RandomCase& test) {
    const Conv conv{{3, 1, 1, test.between(0, 2), 1},
                    {3, 1, 1, 1, test.between(0, 2)},
                    1,
                    false,
                    random_activation(test)};
    const auto [height, rows] = sizes_for(conv.rows, test.between(13, 16));
    const auto [width, columns] = sizes_for(conv.columns, test.one_in(3) ? 55 : test.between(10, 16));
    const int64_t batch = test.between(1, 2);
    const int64_t channels = test.pick({16, 17, 32, 35});
    const int64_t filters = test.pick({3, 16, 37});
    // Weights that are all near one end of their range make the transformed ones largest.
    const Range range = test.pick({Range{-128, 127}, Range{-128, -126}});
    const View input = either_input(test, byte_type(test, kInputScale), {batch, height, width, channels});
    const View weights = seeded_weights(test.list, kInt8, {filters, 3, 3, channels}, range);
    const View bias = seeded_weights(test.list, kFloat32, {filters});
    test.list.add(conv, {input, weights.with_type({kInt8, kWeightScale}), bias, {}, {}},
                  {test.output(result_type(test, 9 * channels), {batch, rows, columns, filters})});
    const std::string_view isa = *cpu::choose_isa("");
    const bool pays = isa == "avx2" || isa == "avx512" ||
                      (columns == 55 && (isa == "avxvnni" || (isa == "avx512vnni" && channels >= 32)));
    expect_kernel(test, pays ? "int8 winograd" : "int8 gemm");
  });
}

TEST(IntegerProduct, Depthwise) {
  check_random_cases(100, [](RandomCase& test) {
    const DepthwiseConv conv{random_window(test), random_window(test), random_activation(test)};
    const bool large = test.one_in(10);
    const auto [height, rows] = sizes_for(conv.rows, large ? 20 : test.between(1, 5));
    const auto [width, columns] = sizes_for(conv.columns, large ? 41 : test.between(1, 17));
    const int64_t batch = large ? 1 : test.between(1, 2);
    const int64_t channels = test.pick({1, 7, 8, 16, 24, 33, 50});
    const View input = either_input(test, byte_type(test, kInputScale), {batch, height, width, channels});
    const std::vector<View> inputs =
        weighted_inputs(test, input, {channels, conv.rows.size, conv.columns.size, 1}, {channels});
    const ElementType type = result_type(test, conv.rows.size * conv.columns.size);
    test.list.add(conv, inputs, {test.output(type, {batch, rows, columns, channels})});
    expect_kernel(test, channels > 1 ? "int8 depthwise" : "int8 gemm");
  });
}

// One row of a single input value, times a single weight value.
template <typename Result>
std::vector<Result> uniform_product(std::string_view isa, int64_t depth, uint8_t input, int8_t weight,
                                    ElementType result, float bias = 0) {
  CommandList list;
  const View x = add_weights(list, {kUInt8, 1, 0}, {1, depth}, bytes_of(std::vector(depth, input)));
  const View w = add_weights(list, {kInt8, 1, 0}, {depth, 1}, bytes_of(std::vector(depth, weight)));
  const View y = list.add_buffer(Buffer::Kind::kOutput, result, {1, 1});
  list.add(MatMul{}, {x, w, add_weights(list, kFloat32, {1}, bytes_of(std::vector{bias})), {}, {}}, {y});
  return elements_of<Result>(execute(list, {}, {Backend::cpu(), isa})->outputs.at(y.buffer));
}

TEST(IntegerProduct, NoIntermediateSumSaturates) {
  constexpr int kDepth = 256;
  for (const std::string_view isa : cpu::available_isas()) {
    for (const int weight : {-128, -127, -65, -64, 64, 65, 127}) {
      for (const int input : {0, 1, 128, 255}) {
        EXPECT_EQ(uniform_product<float>(isa, kDepth, input, weight, kFloat32),
                  std::vector{static_cast<float>(kDepth * input * weight)})
            << input << " by " << weight << " with " << isa;
      }
    }
  }
}

// Two filters take every pair of extreme weights, in columns that share a lane with AVX2 and with AVX-512.
TEST(IntegerProduct, NoPairOfWeightsSaturatesWhateverSharesItsLane) {
  constexpr int8_t kExtremes[] = {-128, -127, -2, 2, 127};
  constexpr int kCount = std::size(kExtremes);
  constexpr int kCombinations = kCount * kCount * kCount * kCount;
  constexpr int kDepth = 4 * kCombinations;
  constexpr int kColumns = 32;
  constexpr int kRows = 4;
  std::vector<int8_t> weights(size_t{kDepth} * kColumns);
  std::vector<uint8_t> inputs(size_t{kDepth} * kRows);
  for (int step = 0; step < kCombinations; ++step) {
    const int k = 4 * step + step % 2 * 2;
    const int lane = step % 16;
    for (int i = 0, digits = step; i < 4; ++i, digits /= kCount) {
      const int8_t weight = kExtremes[digits % kCount];
      weights[(k + i % 2) * kColumns + (i < 2 ? lane : lane ^ 8)] = weight;
      if (i >= 2) weights[(k + i % 2) * kColumns + lane + 16] = weight;
    }
    for (int row = 0; row < kRows; ++row) {
      for (int i = 0; i < 2; ++i) inputs[row * kDepth + k + i] = (row >> i & 1) * UINT8_MAX;
    }
  }
  std::vector<float> expected(size_t{kRows} * kColumns);
  for (int i = 0; i < kRows * kColumns; ++i) {
    for (int k = 0; k < kDepth; ++k)
      expected[i] +=
          static_cast<float>(inputs[i / kColumns * kDepth + k] * weights[k * kColumns + i % kColumns]);
  }
  for (const std::string_view isa : cpu::available_isas()) {
    CommandList list;
    const View x = add_weights(list, {kUInt8, 1, 0}, {kRows, kDepth}, bytes_of(inputs));
    const View w = add_weights(list, {kInt8, 1, 0}, {kDepth, kColumns}, bytes_of(weights));
    const View y = list.add_buffer(Buffer::Kind::kOutput, kFloat32, {kRows, kColumns});
    list.add(MatMul{}, {x, w, {}, {}, {}}, {y});
    EXPECT_EQ(elements_of<float>(execute(list, {}, {Backend::cpu(), isa})->outputs.at(y.buffer)), expected)
        << isa;
  }
}

TEST(IntegerProduct, ExtremeScalesAndBiasesSaturateAndTiesGoToEven) {
  struct Case {
    int8_t weight;
    float scale, bias;
    int8_t expected;
  };
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  for (const std::string_view isa : cpu::available_isas()) {
    for (const Case& c : std::initializer_list<Case>{{127, 1e-38F, 0, 127},
                                                     {-127, 1e-38F, 0, -128},
                                                     {0, 1e-38F, 0, 1},
                                                     {127, 1e38F, 0, 1},
                                                     {-127, 1, 1e30F, 127},
                                                     {127, 1, -1e30F, -128},
                                                     {127, 1, kNan, 1},
                                                     {1, 8, 0, 1},
                                                     {3, 8, 0, 3},
                                                     {5, 8, 0, 3}}) {
      EXPECT_EQ(uniform_product<int8_t>(isa, 4, 1, c.weight, {kInt8, c.scale, 1}, c.bias),
                std::vector{c.expected})
          << int{c.weight} << " over " << c.scale << " plus " << c.bias << " with " << isa;
    }
  }
}

}  // namespace
}  // namespace linnet::test
