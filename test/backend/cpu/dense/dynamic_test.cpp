// Layers of floats that round their whole input to bytes.
#include <gmock/gmock.h>

#include <cmath>

#include "backend/cpu/dense/network.h"

namespace linnet::test {
namespace {

using enum DataType;
using ::testing::ElementsAre;

constexpr const char* kMethod = "dynamic int8 gemm";

// The inputs of a layer with small sums. Its weights have one scale, or those of `parameters`.
std::vector<View> operands(Network& net, const View& x, const Shape& shape, const Shape& parameters) {
  constexpr float kScale = 3e-4f;
  const View bias =
      net.one_in(3) ? View{} : seeded_weights(net.list, kFloat32, {parameters[parameters.rank() - 1]});
  if (net.one_in(2)) {
    const ElementType type(kUInt8, kScale, static_cast<int32_t>(net.one_of({76, 128, 170})));
    return {x, seeded_weights(net.list, type, shape), bias, {}, {}};
  }
  const double largest = net.one_of({63, 127});
  return {x, seeded_weights(net.list, kInt8, shape, {-largest, largest}), bias,
          seeded_weights(net.list, kFloat32, parameters, {kScale / 2, kScale}),
          net.one_in(2) ? View{} : seeded_weights(net.list, kInt32, parameters, {-20, 20})};
}

// Adds what a step can fuse, and checks the layer on inputs whose zero point may be anywhere.
void finish_and_check(Network& net, View y) {
  if (net.one_in(2)) y = net.apply(Opcode::kAdd, {y, net.input(y.shape)});
  if (const std::optional<Function> activation = net.any_activation()) y = net.apply(*activation, {y});
  if (net.one_in(3)) y = net.apply(Opcode::kAdd, {y, net.input({y.size(-1)})});
  net.expose(y);
  EXPECT_EQ(net.kernels().back(), kMethod);
  EXPECT_TRUE(net.matches_reference(
      seeded_inputs(net.list, net.one_of<Range>({{-1, 1}, {-0.1, 2}, {0.5, 1}, {-1, 0}}))));
}

TEST(DynamicQuantization, MatMul) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Network net(seed);
    const int64_t rows = net.one_of({1, 2, 7, 33, 300});
    const int64_t depth = net.one_of({1, 13, 64, 190});
    const int64_t columns = net.between(1, 70);
    const View x = net.one_in(3) ? net.scattered_input({rows, depth}) : net.input({rows, depth});
    const View y = net.temporary({rows, columns});
    net.list.add(MatMul{.input_block = kWholeInput}, operands(net, x, {depth, columns}, {1, columns}), {y});
    finish_and_check(net, y);
  }
}

TEST(DynamicQuantization, Conv) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Network net(seed);
    const Window rows = net.one_in(2) ? Window{} : same(3, net.between(1, 2));
    Window columns = same(net.between(1, 7), net.between(1, 2));
    columns.dilation = net.between(1, 3);
    const int64_t groups = net.one_of({1, 1, 3});
    const int64_t inputs = net.between(1, 20);
    const int64_t channels = groups * net.between(1, 20);
    const View x =
        net.scattered_input({net.between(1, 2), net.between(1, 5), net.between(20, 40), groups * inputs});
    const View y = net.temporary(convolved(x.shape, rows, columns, channels));
    net.list.add(Conv{.rows = rows, .columns = columns, .groups = groups, .input_block = kWholeInput},
                 operands(net, x, {channels, rows.size, columns.size, inputs}, {channels}), {y});
    finish_and_check(net, y);
  }
}

TEST(DynamicQuantization, AnInputWithoutAFiniteRangeGivesNan) {
  for (const float odd : {NAN, -NAN, INFINITY, -INFINITY, 0.0f}) {
    Network net(0);
    const View x = net.input({5, 21});
    const View y = net.output({5, 9});
    net.list.add(MatMul{.input_block = kWholeInput}, operands(net, x, {21, 9}, {1, 9}), {y});
    std::vector<float> numbers(x.element_count());
    numbers.back() = odd;
    const Contents inputs{{x.buffer, bytes_of(numbers)}};
    EXPECT_THAT(net.kernels(), ElementsAre(kMethod));
    EXPECT_TRUE(net.matches_reference(inputs)) << odd;
    EXPECT_EQ(std::isnan(elements_of<float>(execute(net.list, inputs)->outputs.at(y.buffer)).front()),
              odd != 0);
  }
}

}  // namespace
}  // namespace linnet::test
