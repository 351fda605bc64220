// Commands that the dense family fuses, and random graphs of them.
#include <gmock/gmock.h>

#include "backend/cpu/dense/network.h"
#include "geometry/shapes.h"
#include "support/random_case.h"

namespace linnet::test {
namespace {

using ::testing::ElementsAre;

const Function kRelu6(Opcode::kClamp, 0, 6);
const Axes kChannelsFirst{0, 3, 1, 2};
const Axes kChannelsLast{0, 2, 3, 1};

View squeeze_and_excite(Network& net, const View& x) {
  const View means = net.list.reduce(Reduce::Kind::kMean, x, {1, 2});
  const View gate =
      net.conv(net.conv(means, 5, {.activation = kRelu6}), x.size(-1), {.activation = Opcode::kSigmoid});
  return net.apply(Opcode::kMul, {gate, x});
}

TEST(DenseFusion, InvertedResidualIsOneStep) {
  Network net(0);
  const View x = net.input({1, 57, 53, 12});
  const View wide = net.depthwise(net.conv(x, 70, {.activation = kRelu6}), {same(3), same(3), kRelu6});
  net.expose(net.apply(Opcode::kAdd, {x, net.conv(wide, 12)}));
  EXPECT_THAT(net.kernels(), ElementsAre("conv + depthwise + conv"));
  EXPECT_TRUE(net.matches_reference());
}

TEST(DenseFusion, ProductsOfTokensChainWithADepthwiseLayerOfTheirImage) {
  for (const Shape& tokens : {Shape{2, 29 * 21, 12}, Shape{2 * 29 * 21, 12}, Shape{2, 29, 21, 12}}) {
    Network net(0);
    const auto product = [&](const View& rows, int64_t channels) {
      const int last = tokens.rank() - 1;
      const View result = net.temporary(with_size(tokens, last, channels));
      const View weights = net.weights({rows.size(-1), channels}, rows.size(-1));
      net.list.add(
          MatMul{},
          {rows, weights.broadcast_to(joined(subshape(tokens, 0, last - 1), weights.shape)), {}, {}, {}},
          {result});
      return result;
    };
    const View x = net.input(tokens);
    const View wide = product(x, 50);
    const View filtered = net.depthwise(*wide.reshaped({2, 29, 21, 50}), {same(3), same(3), Opcode::kGelu});
    net.expose(net.apply(Opcode::kAdd, {x, product(*filtered.reshaped(wide.shape), 12)}));
    EXPECT_THAT(net.kernels(), ElementsAre("conv + depthwise + conv")) << tokens.rank();
    EXPECT_TRUE(net.matches_reference()) << tokens.rank();
  }
}

TEST(DenseFusion, StemPoolsWithoutStoringItsConvolution) {
  for (const int64_t size : {2, 3}) {
    Network net(0);
    const View stem = net.conv(net.input({1, 93, 75, 3}), 37, {same(5, 2), same(5, 2), 1, false, kRelu6});
    net.expose(net.conv(net.max_pool(stem, same(size, 2)), 6));
    EXPECT_THAT(net.kernels(), ElementsAre("conv + max pool + conv"));
    EXPECT_TRUE(net.matches_reference());
  }
}

TEST(DenseFusion, EpilogueSeesThroughChannelsFirstViews) {
  Network net(0);
  const View x = net.input({2, 5, 6, 11}).permuted(kChannelsFirst);
  const View sum =
      net.apply(Opcode::kAdd, {net.conv(x.permuted(kChannelsLast), 11).permuted(kChannelsFirst), x});
  net.expose(net.apply(Opcode::kAdd, {net.apply(Opcode::kPRelu, {sum, net.weights({11, 1, 1}, 4)}), x}));
  EXPECT_THAT(net.kernels(), ElementsAre("gemm"));
  EXPECT_TRUE(net.matches_reference());
}

TEST(DenseFusion, SqueezeAndExciteNeedsNoPassOfItsOwn) {
  Network net(0);
  const View wide =
      net.depthwise(net.conv(net.input({1, 15, 13, 8}), 44), {same(5), same(5), Opcode::kSwish});
  net.expose(net.conv(squeeze_and_excite(net, wide), 9));
  EXPECT_THAT(net.kernels(), ElementsAre("conv + depthwise", "gemv", "gemv", "gemm"));
  EXPECT_TRUE(net.matches_reference());
}

TEST(DenseFusion, AttentionTakesInTheFactorsOfItsQueriesAndKeys) {
  Network net(0);
  const View x = net.input({2, 3, 19, 8});
  const auto scaled = [&](const View& view, float factor) {
    return net.apply(Opcode::kMul, {view, net.list.scalar(DataType::kFloat32, factor)});
  };
  const View keys = scaled(net.input({2, 3, 8, 19}), -3).with_axis_moved(2, 3);
  net.list.add(Attention{}, {scaled(x, 0.3f), keys, x, {}, {}, {}}, {net.output(x.shape)});
  EXPECT_THAT(net.kernels(), ElementsAre("attention by strip"));
  EXPECT_TRUE(net.matches_reference());
}

TEST(DenseFusion, StoresInnerValuesThatAreOutputs) {
  Network net(0);
  const View wide = net.conv(net.input({1, 20, 20, 4}), 24);
  net.expose(wide);
  net.expose(net.depthwise(wide, {same(3), same(3)}));
  EXPECT_THAT(net.kernels(), ElementsAre("gemm", "depthwise"));
  EXPECT_TRUE(net.matches_reference());
}

TEST(DenseFusion, ReadsAnInputBeforeItIsOverwritten) {
  Network net(0);
  const View x = net.output({1, 40, 40, 8});
  net.list.copy(net.input(x.shape), x);
  const View wide = net.depthwise(net.conv(x, 48), {same(3), same(3)});
  net.list.add(Conv{}, {wide, net.weights({8, 1, 1, 48}, 48), {}, {}, {}}, {x});
  EXPECT_TRUE(net.matches_reference());
}

// Grows a graph by one layer at a time, mostly on the newest value.
class RandomGraph {
 public:
  explicit RandomGraph(uint32_t seed) : net(seed) {
    const int64_t longest = net.one_in(4) ? 64 : 20;
    values_.push_back(net.scattered_input(
        {net.one_of({1, 1, 2}), net.between(1, longest), net.between(1, longest), net.between(1, 18)}));
    for (int64_t layers = net.between(3, 9); layers > 0; --layers) {
      values_.push_back(next(net.one_in(6) ? any_value() : values_.back()));
      if (net.one_in(8)) net.expose(values_.back());
    }
    net.expose(values_.back());
  }

  Network net;

 private:
  View any_value() { return values_[net.between(0, std::ssize(values_) - 1)]; }

  View value_like(const View& x) {
    for (const View& value : values_) {
      if (value.shape == x.shape && net.one_in(2)) return value;
    }
    return net.scattered_input(x.shape);
  }

  // Uneven padding that leaves at least one output.
  Window window(int64_t size) {
    const int64_t before = net.one_in(2) ? size / 2 : net.between(0, size - 1);
    return {
        .size = size, .stride = net.one_of({1, 1, 1, 2, 3}), .before = before, .after = size - 1 - before};
  }

  View with_shared_weights(const View& x) {
    const View weights = net.weights({x.size(-1), 1, 1, x.size(-1)}, x.size(-1));
    const View first = net.temporary(x.shape);
    const View second = net.temporary(x.shape);
    net.list.add(Conv{.activation = net.any_activation()}, {x, weights, {}, {}, {}}, {first});
    net.list.add(Conv{}, {first, weights.with_axis_moved(0, 3).permuted({2, 0, 1, 3}), {}, {}, {}}, {second});
    return second;
  }

  // Two layers that write straight into their concatenation, the second reading the first.
  View concatenation(const View& x) {
    const int64_t half = net.between(1, 13);
    const View both = net.temporary({x.size(0), x.size(1), x.size(2), 2 * half});
    const View first = both.sliced(3, 0, half);
    net.list.add(Conv{}, {x, net.weights({half, 1, 1, x.size(-1)}, x.size(-1)), {}, {}, {}}, {first});
    const Elementwise add{{{Opcode::kAdd, DataType::kFloat32, {0, 1}}}};
    net.list.add(add, {net.conv(first, half, {same(3), same(3), 1, false, net.any_activation()}), first},
                 {both.sliced(3, half, half)});
    return both;
  }

  View next(const View& x) {
    const int64_t size = net.one_of({3, 3, 3, 5, 2});
    switch (net.between(0, 14)) {
      case 0:
        return net.conv(x, net.between(1, 24), {window(size), window(size), 1, false, net.any_activation()});
      case 1: return net.apply(Opcode::kAdd, {x, value_like(x)});
      case 2:
        return net.apply(Opcode::kAdd, {value_like(x).permuted(kChannelsFirst), x.permuted(kChannelsFirst)})
            .permuted(kChannelsLast);
      case 3: return net.apply(Opcode::kPRelu, {x, net.weights({net.one_in(4) ? 1 : x.size(-1)}, 4)});
      case 4: return net.apply(net.any_activation().value_or(Opcode::kNeg), {x});
      case 5:
        return net.conv(squeeze_and_excite(net, net.depthwise(x, {same(size), same(size)})),
                        net.between(1, 24));
      case 6: return net.one_in(2) ? with_shared_weights(x) : concatenation(x);
      case 7: return net.max_pool(x, net.one_in(2) ? same(size, 2) : window(size));

      case 8:
      case 9:
      case 10: return net.depthwise(x, {window(size), window(size), net.any_activation()});
      default: return net.conv(x, net.between(1, 56), {.activation = net.any_activation()});
    }
  }

  std::vector<View> values_;
};

TEST(DenseFusion, RandomGraphsMatchUnfusedReference) {
  for (uint32_t seed = 0; seed < seed_count(250); ++seed) {
    ASSERT_TRUE(RandomGraph(seed).net.matches_reference()) << "seed " << seed;
  }
}

TEST(DenseChain, ImagesOfOnePixelGiveTheSameBitsOnAnyThreads) {
  Network net(0);
  const View filtered = net.depthwise(net.conv(net.input({16, 3, 3, 1}), 64), {{.size = 3}, {.size = 3}});
  net.expose(net.conv(filtered, 2));
  EXPECT_TRUE(net.matches_reference());
}

}  // namespace
}  // namespace linnet::test
