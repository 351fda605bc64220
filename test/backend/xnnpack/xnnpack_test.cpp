// How runs of commands become subgraphs. Single operators are in the table under test/ops.
#include <gmock/gmock.h>
#include <linnet/xnnpack.h>

#include "support/command_check.h"

namespace linnet::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using enum DataType;

constexpr Window kThree{.size = 3, .before = 1, .after = 1};

class Xnnpack : public ::testing::Test {
 protected:
  View input(const Shape& shape, ElementType type = {}) {
    return list.add_buffer(Buffer::Kind::kInput, type, shape);
  }
  View output(const Shape& shape, ElementType type = {}) {
    return list.add_buffer(Buffer::Kind::kOutput, type, shape);
  }

  void convolve(const View& x, const View& y, std::optional<Function> activation = {}) {
    const View weights = seeded_weights(list, kFloat32, {y.size(3), 3, 3, x.size(3)}, {-0.3, 0.3});
    list.add(Conv{kThree, kThree, 1, false, activation}, {x, weights, {}, {}, {}}, {y});
  }

  // Checks the results, and returns the steps.
  std::vector<std::string> run() {
    for (const int threads : {1, 2}) EXPECT_TRUE(matches_reference(list, {*xnnpack_backend(), "", threads}));
    const Result<Execution> execution = execute(list, seeded_inputs(list), {*xnnpack_backend()});
    return execution ? execution->kernels : std::vector<std::string>();
  }

  std::string refusal() {
    const Result<Execution> execution = execute(list, seeded_inputs(list), {*xnnpack_backend()});
    return execution ? "" : execution.error().message();
  }

  CommandList list;
};

TEST_F(Xnnpack, AChainIsOneSubgraphEvenIfAnInnerValueIsAnOutput) {
  const View first = list.temporary(kFloat32, {1, 5, 6, 7});
  const View second = output({1, 5, 6, 4});
  convolve(input({1, 3, 5, 6}).permuted({0, 2, 3, 1}), first, Opcode::kHardSwish);
  convolve(first, second, Function(Opcode::kClamp, 0, 1));
  convolve(second, output({1, 5, 6, 2}));
  EXPECT_THAT(run(), ElementsAre("subgraph of 3"));
}

TEST_F(Xnnpack, SlicesOfAConcatenationCutTheSubgraph) {
  const View x = input({1, 4, 4, 3});
  const View joined = list.temporary(kFloat32, {1, 4, 4, 9});
  convolve(x, joined.sliced(3, 0, 4));
  convolve(x, joined.sliced(3, 4, 5));
  convolve(joined, output({1, 4, 4, 2}));
  EXPECT_THAT(run(), ElementsAre("subgraph of 1", "subgraph of 1", "subgraph of 1"));
}

TEST_F(Xnnpack, TheSigmoidOfAHugeSumSettles) {
  const View x = input({16, 1});
  const View weights = seeded_weights(list, kFloat32, {1, 20}, {1e30, 9e30});
  const View sums = list.temporary(kFloat32, {16, 20});
  list.add(MatMul{.activation = Opcode::kSigmoid}, {x, weights, {}, {}, {}}, {output({16, 20})});
  list.add(MatMul{}, {x, weights, {}, {}, {}}, {sums});
  list.add(Elementwise{{{Opcode::kSigmoid, kFloat32, {}}}}, {sums}, {output({16, 20})});
  EXPECT_THAT(run(), ElementsAre("subgraph of 2", "subgraph of 1"));
}

TEST_F(Xnnpack, TakesUnsignedQuantization) {
  const View weights = seeded_weights(list, {kUInt8, 0.01F, 120}, {5, 3, 3, 4});
  list.add(Conv{kThree, kThree},
           {input({1, 6, 6, 4}, {kUInt8, 0.02F, 100}), weights, seeded_weights(list, kFloat32, {5}), {}, {}},
           {output({1, 6, 6, 5}, {kUInt8, 0.1F, 130})});
  EXPECT_THAT(run(), ElementsAre("subgraph of 1"));
}

TEST_F(Xnnpack, DeclinesWhatWouldLoseNan) {
  list.add(Elementwise{{{Function(Opcode::kClamp, 0, 6), kFloat32, {}}}}, {input({4})}, {output({4})});
  EXPECT_THAT(refusal(), HasSubstr("Clamp turns NaN into a number"));
}

TEST_F(Xnnpack, DeclinesScalesBeyondItsKernels) {
  const View weights = seeded_weights(list, {kUInt8, 1}, {4, 2});
  list.add(MatMul{}, {input({1, 4}, {kUInt8, 1}), weights, {}, {}, {}}, {output({1, 2}, {kUInt8, 1e-3F})});
  EXPECT_THAT(refusal(), HasSubstr("beyond its integer kernels"));
}

}  // namespace
}  // namespace linnet::test
