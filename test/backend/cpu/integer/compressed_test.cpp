// Floats times weights that stay as small as they are stored, with and without rounding the floats.
#include <gmock/gmock.h>

#include <cmath>

#include "backend/cpu/integer/byte_case.h"
#include "backend/cpu/isa.h"
#include "base/block_types.h"

namespace linnet::test {
namespace {

using enum DataType;

// Fewer weights than this would be widened when they are packed.
constexpr int64_t kManyWeights = 17'000;

// The weights, bias, scales and zero points of a MatMul, in any of the forms that they come in.
std::vector<View> operands(RandomCase& test, const View& input, DataType type, int64_t columns,
                           int64_t block) {
  const int64_t depth = input.size(-1);
  const Range range = is_float(type) ? Range{}
                                     : Range{static_cast<double>(lowest_value(type)),
                                             static_cast<double>(highest_value(type))};
  std::vector<View> inputs(kWeightedInputCount);
  inputs[kInput] = input;
  inputs[kWeights] = test.one_in(2)
                         ? seeded_weights(test.list, type, {depth, columns}, range)
                         : seeded_weights(test.list, type, {columns, depth}, range).permuted({1, 0});
  if (test.one_in(2)) inputs[kBias] = seeded_weights(test.list, kFloat32, {columns});
  if (!is_float(type) && block == 0 && test.one_in(2)) {
    inputs[kWeights].type = {type, static_cast<float>(1 / range.high), 3};
  } else if (!is_float(type)) {
    const Shape blocks{block == 0 ? 1 : (depth + block - 1) / block, columns};
    inputs[kScales] = seeded_weights(test.list, test.pick({kFloat32, kFloat16}), blocks,
                                     {0.5 / range.high, 1 / range.high});
    if (test.one_in(2))
      inputs[kZeroPoints] = seeded_weights(test.list, test.pick({kInt32, type, kFloat32}), blocks, range);
  }
  test.tolerance.absolute = 3e-4;
  return inputs;
}

void add_product(RandomCase& test, MatMul product, const std::vector<View>& inputs) {
  const Shape shape{inputs[kInput].size(0), inputs[kWeights].size(1)};
  if (test.one_in(2)) {
    product.activation =
        test.pick<std::optional<Function>>({{}, Function(Opcode::kClamp, 0, 6), Opcode::kHardSwish});
    return test.list.add(product, inputs, {test.output(kFloat32, shape)});
  }
  const View sums = test.list.temporary(kFloat32, shape);
  test.list.add(product, inputs, {sums});
  test.list.add(Elementwise{{{Opcode::kAdd, kFloat32, {0, 1}}}}, {sums, test.dense_input(kFloat32, shape)},
                {test.dense_output(kFloat32, shape)});
}

TEST(CompressedProduct, ReadsEveryKindOfWeight) {
  check_random_cases(120, [](RandomCase& test) {
    const DataType type = test.pick({kFloat16, kBFloat16, kInt8, kUInt8, kInt4, kUInt4});
    const int64_t rows = test.pick({1, 2, 3, 13});
    const int64_t depth = test.one_in(2) ? test.between(250, 900) : test.between(20, 130);
    const int64_t columns = kManyWeights / depth + test.between(1, 20) + test.pick({0, 0, 0, 384});
    const int64_t block = is_float(type) ? 0 : test.pick({0, 0, 16, 24, 32, 512});
    add_product(test, {block}, operands(test, test.input(kFloat32, {rows, depth}), type, columns, block));
    test.special_values = test.one_in(4);
    expect_kernel(test, rows <= 2 ? "gemv of" : "gemm of widened weights");
    test.same_bits_everywhere = false;
  });
}

TEST(CompressedProduct, WidensFewWeightsAndOddBlocksOnce) {
  check_random_cases(30, [](RandomCase& test) {
    const int64_t block = test.pick({0, 12, 32});
    const View input = test.input(kFloat32, {test.between(1, 5), test.awkward_size()});
    const int64_t columns = block == 12 ? kManyWeights / input.size(1) : test.between(1, 100);
    add_product(test, {block}, operands(test, input, test.pick({kInt8, kUInt4}), columns, block));
    EXPECT_THAT(test.kernels(), ::testing::Contains(input.size(0) == 1 ? "gemv" : "gemm"));
  });
}

TEST(CompressedProduct, ConvolutionsKeepTheirWeightsSmallToo) {
  check_random_cases(24, [](RandomCase& test) {
    const int64_t groups = test.pick({1, 1, 2});
    const Window window{.size = 3, .stride = 2, .before = test.between(0, 1)};
    const auto [side, outputs] = sizes_for(window, test.pick({1, 1, 5}));
    const Shape shape{70, 3, 3, 29};
    const View weights = test.one_in(2) ? seeded_weights(test.list, kFloat16, shape)
                                        : seeded_weights(test.list, {kUInt8, 0.01f, 120}, shape);
    test.tolerance.absolute = 3e-4;
    test.list.add(Conv{window, window, groups},
                  {test.input(kFloat32, {2, side, side, 29 * groups}), weights, {}, {}, {}},
                  {test.output(kFloat32, {2, outputs, outputs, 70})});
    EXPECT_THAT(test.kernels(), ::testing::Contains(::testing::HasSubstr(" of ")));
  });
}

TEST(CompressedProduct, AWeightAtItsZeroPointAddsExactlyZero) {
  for (const int64_t rows : {1, 3}) {
    for (const DataType type : {kUInt4, kUInt8}) {
      RandomCase test(0);
      const View weights = seeded_weights(test.list, type, {200, 100}, {5, 5}).with_type({type, 0.3f, 5});
      test.list.add(MatMul{}, {test.dense_input(kFloat32, {rows, 200}), weights, {}, {}, {}},
                    {test.dense_output(kFloat32, {rows, 100})});
      test.range = {1e3, 1e9};
      test.tolerance = {0, 0};
      EXPECT_TRUE(test.matches_reference());
    }
  }
}

TEST(RoundedProduct, MatchesReferenceWithTheSameBitsEverywhere) {
  check_random_cases(150, [](RandomCase& test) {
    const DataType type = test.pick({kInt8, kUInt8, kInt4, kUInt4});
    const int64_t input_block = test.pick({8, 16, 32, 32, 128, 256});
    const int64_t block = input_block * test.pick({0, 1, 1, 3});
    const int64_t depth = test.one_in(4) ? test.between(250, 600) : test.awkward_size();
    const View input = test.input(kFloat32, {test.pick({1, 2, 4, 9, 19}), depth});
    const std::vector<View> inputs = operands(test, input, type, test.awkward_size(), block);
    test.list.add(MatMul{.block_size = block, .input_block = input_block}, inputs,
                  {test.output(kFloat32, {input.size(0), inputs[kWeights].size(1)})});
    test.special_values = test.one_in(4);
    expect_kernel(test, "gemm of rounded inputs");
  });
}

TEST(BlockTypes, MultiplyFloatsAndRoundedInputs) {
  check_random_cases(100, [](RandomCase& test) {
    const DataType type = test.pick({kQ4_0, kQ4_1, kQ5_0, kQ5_1, kQ8_0, kQ4_K, kQ5_K, kQ6_K});
    const BlockType& records = block_type(type);
    const int64_t depth = records.record_length * test.between(1, 768 / records.record_length);
    const int64_t columns = (test.one_in(4) ? 0 : kManyWeights / depth) + test.between(1, 20);
    const int64_t input_block = test.one_in(3) ? 0 : records.block_length;
    const View input = test.input(kFloat32, {test.pick({1, 2, 3, 9}), depth});
    const View weights = seeded_weights(test.list, type, {columns, depth}).permuted({1, 0});
    test.list.add(MatMul{.input_block = input_block}, {input, weights, {}, {}, {}},
                  {test.output(kFloat32, {input.size(0), columns})});
    test.tolerance.absolute = 3e-4;
    test.same_bits_everywhere = input_block != 0;
    if (input_block != 0) expect_kernel(test, message("gemm of rounded inputs and {}-bit", records.bits));
  });
}

TEST(BlockTypes, RoundInputsOnlyInTheirOwnBlocks) {
  RandomCase test(0);
  const View rows = test.dense_input(kFloat32, {1, 256});
  for (const auto& [type, own] : {std::pair{kQ5_0, 32}, {kQ5_K, 32}, {kQ6_K, 16}}) {
    const View weights = seeded_weights(test.list, type, {1, 256}).permuted({1, 0});
    for (const int block : {8, 16, 32, 64})
      EXPECT_EQ(can_round_inputs(rows, weights, rows, 0, block), block == own);
  }
}

// The largest inputs meet the largest weights, so a sum that is kept in 16 bits for too long overflows.
TEST(BlockTypes, NeverSaturate) {
  for (const DataType type : {kQ4_0, kQ5_0, kQ6_K}) {
    for (const int64_t rows : {1, 8}) {
      RandomCase test(0);
      const BlockType& records = block_type(type);
      Bytes record(records.record_bytes, std::byte{0xff});
      store_real(kFloat16, &record[type == kQ6_K ? record.size() - sizeof(Float16) : 0], 0, 1);
      const View weights = add_weights(test.list, type, {1, records.record_length}, record).permuted({1, 0});
      test.list.add(MatMul{.input_block = records.block_length},
                    {test.dense_input(kFloat32, {rows, records.record_length}), weights, {}, {}, {}},
                    {test.dense_output(kFloat32, {rows, 1})});
      test.range = {127, 127};
      test.tolerance = {0, 0};
      EXPECT_TRUE(test.matches_reference());
    }
  }
}

// Each block's largest input is 127 times a power of two, so the expected values are exact.
TEST(RoundedProduct, RoundsEachBlockByItselfAndNeverSaturates) {
  constexpr int kBlock = 8;
  const std::vector<float> x{127, 127, 127, 127, 0.5, 1.5, 2.5, -0.4, -254, -254, -254, -254,
                             3,   0,   0,   0,   0,   0,   0,   0,    0,    0,    0,    0};
  constexpr float kRoundedSum = 4 * 127 + 0 + 2 + 2 - 0 - 4 * 254 + 4;
  for (const auto& [type, weight] : {std::pair{kInt8, -128}, {kInt8, 127}, {kInt4, -8}, {kInt4, 7}}) {
    CommandList list;
    const View w =
        seeded_weights(list, type, {3 * kBlock, 1}, {1.0 * weight, 1.0 * weight}).with_type({type, 1});
    const View y = list.add_buffer(Buffer::Kind::kOutput, kFloat32, {1, 1});
    list.add(MatMul{.input_block = kBlock},
             {add_weights(list, kFloat32, {1, 3 * kBlock}, bytes_of(x)), w, {}, {}, {}}, {y});
    std::vector<Target> targets{{}};
    for (const std::string_view isa : cpu::available_isas()) targets.push_back({Backend::cpu(), isa});
    for (const Target& target : targets) {
      EXPECT_EQ(elements_of<float>(execute(list, {}, target)->outputs.at(y.buffer)),
                std::vector{kRoundedSum * static_cast<float>(weight)})
          << target.isa;
    }
  }
}

}  // namespace
}  // namespace linnet::test
