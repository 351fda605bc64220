

#include "backend/cpu/integer/byte_case.h"

namespace linnet::test {
namespace {

using enum DataType;

constexpr double kScale = 0.03;

TEST(IntegerElementwise, TablesAreExact) {
  check_random_cases(40, [](RandomCase& test) {
    const Shape shape = test.shape(static_cast<int>(test.between(0, 4)), 20000);
    const Opcode opcode =
        test.pick({Opcode::kCast, Opcode::kSigmoid, Opcode::kTanh, Opcode::kLog, Opcode::kGelu});
    test.list.add(Elementwise{{{opcode, kFloat32, {0}}}}, {test.input(byte_type(test, kScale), shape)},
                  {test.output(byte_type(test, kScale), shape)});
    test.tolerance.steps = 0;
    expect_kernel(test, "int8 ");
  });
}

TEST(IntegerElementwise, AChangeOfSignednessIsAShift) {
  RandomCase test(0);
  test.list.copy(test.dense_input({kUInt8, 0.5F, 130}, {1000}), test.dense_output({kInt8, 0.5F, 2}, {1000}));
  test.tolerance.steps = 0;
  expect_kernel(test, "int8 shift");
  EXPECT_TRUE(test.matches_reference());
}

TEST(IntegerElementwise, TransposesOfEverySize) {
  check_random_cases(12, [](RandomCase& test) {
    const int64_t rows = test.pick({15, 16, 17, 70});
    const int64_t columns = test.pick({16, 31, 100});
    test.list.copy(test.dense_input(kInt8, {columns, rows}).permuted({1, 0}),
                   test.dense_output(kInt8, {rows, columns}));
    expect_kernel(test, "transpose");
  });
}

TEST(IntegerElementwise, FunctionsOfOneInputBecomeOneTable) {
  RandomCase test(0);
  const View x = test.dense_input(byte_type(test, kScale), {7, 100});
  const View gate = test.list.apply(Opcode::kSigmoid, {x}, ElementType(kInt8, 1.0F / 256, -128));
  const View swish = test.list.apply(Opcode::kMul, {x, gate}, byte_type(test, kScale));
  test.list.add(Elementwise{{{Opcode::kSub, kFloat32, {0, 1}}}},
                {test.list.scalar(kFloat32, 0.7).broadcast_to(x.shape), swish},
                {test.dense_output(byte_type(test, kScale), x.shape)});
  test.tolerance.steps = 0;
  EXPECT_EQ(test.kernels(), std::vector<std::string>{"int8 table"});
  EXPECT_TRUE(test.matches_reference());
}

TEST(IntegerElementwise, FloatsBetweenBytesMakeATable) {
  check_random_cases(12, [](RandomCase& test) {
    const View x =
        test.input(byte_type(test, kScale), test.shape(static_cast<int>(test.between(1, 4)), 10000));
    const View root = test.list.scalar(kFloat32, 1.41).broadcast_to(x.shape);
    const View scaled = test.list.apply(Opcode::kDiv, {test.list.cast(x, kFloat32), root});
    test.list.add(Elementwise{{{Opcode::kErf, kFloat32, {0}}}}, {scaled},
                  {test.output(byte_type(test, 0.01), x.shape)});
    test.tolerance.steps = 0;
    expect_kernel(test, "int8 table");
  });
}

TEST(IntegerElementwise, SumsAndProducts) {
  check_random_cases(80, [](RandomCase& test) {
    const Shape shape = test.shape(static_cast<int>(test.between(0, 4)), 10000);
    Elementwise program{{{test.pick({Opcode::kAdd, Opcode::kSub, Opcode::kMul}), kFloat32, {0, 1}}}};
    if (test.one_in(2)) program.program.push_back({{Opcode::kClamp, 0, 3}, kFloat32, {2}});
    test.list.add(program,
                  {test.input(byte_type(test, kScale), shape), test.input(byte_type(test, kScale), shape)},
                  {test.output(byte_type(test, 2 * kScale), shape)});
    expect_kernel(test, "int8 ");
  });
}

TEST(IntegerImage, Pool) {
  check_random_cases(60, [](RandomCase& test) {
    using enum Pool::Kind;
    const Pool pool{test.pick({kMax, kAverage, kAverageWithPadding}), random_window(test),
                    random_window(test)};
    const auto [height, rows] = sizes_for(pool.rows, test.between(1, 5));
    const auto [width, columns] = sizes_for(pool.columns, test.between(1, 9));
    const int64_t channels = test.pick({1, 3, 16, 33, 70});
    const ElementType type = byte_type(test, kScale);
    test.list.add(
        pool, {test.input(type, {2, height, width, channels})},
        {test.output(pool.kind == kMax ? type : byte_type(test, kScale), {2, rows, columns, channels})});
    test.tolerance.steps = pool.kind == kMax ? 0 : 1;
    expect_kernel(test, pool.kind == kMax ? "int8 max pool" : "int8 average");
  });
}

TEST(IntegerImage, Mean) {
  check_random_cases(60, [](RandomCase& test) {
    const Shape shape = test.shape(static_cast<int>(test.between(1, 5)), 10000);
    Shape reduced = shape;
    for (int axis = 0; axis < shape.rank(); ++axis) reduced[axis] = test.pick({shape[axis], int64_t{1}});
    test.list.add(Reduce{Reduce::Kind::kMean}, {test.input(byte_type(test, kScale), shape)},
                  {test.output(test.one_in(3) ? kFloat32 : byte_type(test, kScale), reduced)});
    expect_kernel(test, "int8 average");
  });
}

TEST(IntegerImage, Resize) {
  check_random_cases(30, [](RandomCase& test) {
    const Shape from{2, test.between(1, 6), test.between(1, 9), test.pick({1, 3, 21, 64, 70})};
    const Shape to{2, test.between(1, 9), test.between(1, 12), from[3]};
    std::vector<View> inputs(Resize::kInputCount);
    inputs[Resize::kData] = test.input(byte_type(test, kScale), from);
    for (const int axis : {0, 1}) {
      const Shape table{to[axis + 1], test.pick({1, 2, 4})};
      const auto last = static_cast<double>(from[axis + 1] - 1);
      inputs[Resize::kRowIndices + axis] = seeded_weights(test.list, kInt32, table, {0, last});
      inputs[Resize::kRowWeights + axis] = seeded_weights(test.list, kFloat32, table, {-0.2, 0.8});
    }
    test.list.add(Resize{}, inputs, {test.output(byte_type(test, kScale), to)});
    expect_kernel(test, "int8 interpolate");
  });
}

TEST(IntegerSoftmax, MatchesReference) {
  check_random_cases(30, [](RandomCase& test) {
    const Shape shape = test.shape(static_cast<int>(test.between(1, 3)), 5000);
    const ElementType output = test.one_in(2) ? ElementType(kInt8, 1.0F / 256, -128) : byte_type(test, 0.001);
    test.list.add(Softmax{test.pick({1.0F, 0.1F, 40.0F})}, {test.input(byte_type(test, kScale), shape)},
                  {test.output(output, shape)});
    expect_kernel(test, "int8 softmax");
  });
}

}  // namespace
}  // namespace linnet::test
