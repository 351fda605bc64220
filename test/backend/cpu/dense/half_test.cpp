#include <gmock/gmock.h>

#include <cmath>

#include "backend/cpu/dense/network.h"
#include "base/cpu.h"

namespace linnet::test {
namespace {

using ::testing::ElementsAre;

Target in_half(int threads = 1) { return {Backend::cpu(), {}, threads, Precision::kFloat16}; }

class HalfPrecision : public ::testing::Test {
  void SetUp() override {
    if (!cpu_features().arm_float16) GTEST_SKIP() << "this processor has no half-precision arithmetic";
  }
};

TEST_F(HalfPrecision, IsCloseToReferenceAndTheSameAtAnyThreadCount) {
  for (uint32_t seed = 0; seed < 60; ++seed) {
    Network net(seed);
    const Window window = same(net.between(1, 3), net.between(1, 2));
    const int64_t groups = net.one_in(4) ? 2 : 1;
    const View x =
        net.input({net.between(1, 2), net.between(3, 9), net.between(3, 9), groups * net.between(2, 21)});
    const View y =
        net.conv(x, groups * net.between(1, 55), {window, window, groups, false, net.any_activation()});
    net.expose(net.one_in(2) ? y : net.apply(Opcode::kAdd, {y, net.input(y.shape)}));
    ASSERT_TRUE(test::matches_reference(net.list, in_half(), {2e-2, 2e-2})) << "seed " << seed;
    const Contents inputs = seeded_inputs(net.list);
    ASSERT_EQ(execute(net.list, inputs, in_half(1))->outputs, execute(net.list, inputs, in_half(3))->outputs);
  }
}

TEST_F(HalfPrecision, OverflowsUnlessTheLayerIsKeptInFloat32) {
  Network net(0);
  const View y = net.conv(net.input({1, 4, 4, 32}), 8);
  net.expose(y);
  const Range huge{1e5, 2e5};
  const Result<Execution> narrow = execute(net.list, seeded_inputs(net.list, huge), in_half());
  ASSERT_TRUE(narrow);
  EXPECT_THAT(narrow->kernels, ElementsAre("gemm fp16"));
  EXPECT_FALSE(std::isfinite(elements_of<float>(narrow->outputs.at(y.buffer))[0]));

  net.list.commands()[0].keep_float32 = true;
  EXPECT_TRUE(test::matches_reference(net.list, in_half(), {1e-5, 1}, huge));
}

}  // namespace
}  // namespace linnet::test
