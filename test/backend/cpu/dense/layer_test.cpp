// Single commands of every kind, with awkward sizes and strides.
#include <gmock/gmock.h>

#include <cmath>

#include "backend/cpu/dense/network.h"
#include "support/random_case.h"

namespace linnet::test {
namespace {

using ::testing::ElementsAre;

// A window that fits `inputs`.
Window any_window(Network& net, int64_t inputs) {
  Window window{.size = net.one_of({1, 1, 2, 3, 3, 3, 4, 5, 7}),
                .stride = net.one_of({1, 1, 1, 2, 2, 3}),
                .dilation = net.one_of({1, 1, 1, 1, 2, 3})};
  const int64_t span = (window.size - 1) * window.dilation + 1;
  if (!net.one_in(3)) window.before = net.one_in(2) ? span / 2 : net.between(0, span);
  window.after = std::max(net.one_in(2) ? window.before : 0, span - inputs - window.before);
  return window;
}

// Stored with any axis innermost, in float32 or float16, or else given with each run.
View any_weights(Network& net, const Shape& shape, int64_t depth) {
  if (net.one_in(6) && depth < 200) return net.scattered_input(shape);
  const View weights = net.weights(shape, depth, net.one_in(4) ? DataType::kFloat16 : DataType::kFloat32);
  const auto innermost = static_cast<int>(net.between(0, shape.rank() - 1));
  Axes order{};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (axis != innermost) order.push_back(axis);
  }
  order.push_back(innermost);
  return View::dense_in_order(weights.buffer, weights.type, shape, order);
}

View any_bias(Network& net, int64_t channels) {
  if (net.one_in(4)) return {};
  return net.one_in(4) ? net.scattered_input({channels}) : net.weights({channels}, 1);
}

TEST(DenseMatMul, MatchesReference) {
  for (uint32_t seed = 0; seed < seed_count(200); ++seed) {
    Network net(seed);
    const int64_t m = net.one_in(4) ? 1 : net.between(2, 70);
    const int64_t k = net.between(0, 70);
    const int64_t n = net.between(1, 110);
    const auto batched = [batch = net.between(0, 3)](int64_t rows, int64_t columns) {
      return batch < 2    ? Shape{rows, columns}
             : batch == 2 ? Shape{3, rows, columns}
                          : Shape{2, 2, rows, columns};
    };
    const View b = net.one_in(2) ? any_weights(net, batched(k, n), k)
                                 : any_weights(net, {k, n}, k).broadcast_to(batched(k, n));
    net.list.add(MatMul{.activation = net.any_activation()},
                 {net.scattered_input(batched(m, k)), b, any_bias(net, n), {}, {}},
                 {net.scattered_output(batched(m, n))});
    ASSERT_TRUE(net.matches_reference()) << "seed " << seed;
  }
}

// Streams of every length, with narrow and ragged panels at their ends, and turns that are cut short.
TEST(DenseMatMul, FewRowsOfManyFilters) {
  for (uint32_t seed = 0; seed < seed_count(40); ++seed) {
    Network net(seed);
    const int64_t m = net.between(1, 8);
    const int64_t k = net.between(128, 200);
    const int64_t n = net.between(192, 700);
    const View product = net.temporary({m, n});
    net.list.add(MatMul{}, {net.scattered_input({m, k}), net.weights({k, n}, k), any_bias(net, n), {}, {}},
                 {product});
    View result = net.one_in(2) ? product : net.apply(Opcode::kAdd, {product, net.input({m, n})});
    if (const std::optional<Function> activation = net.any_activation())
      result = net.apply(*activation, {result});
    net.expose(result);
    ASSERT_TRUE(net.matches_reference()) << "seed " << seed;
  }
}

TEST(DenseConv, FewPixelsOfManyFilters) {
  for (uint32_t seed = 0; seed < seed_count(12); ++seed) {
    Network net(seed);
    const Conv conv{same(3, 2), same(3, 2), net.one_of({1, 1, 2})};
    const View x = net.input(
        {net.between(1, 2), net.between(1, 4), net.between(1, 8), conv.groups * net.between(15, 23)});
    net.expose(net.conv(x, conv.groups * net.between(384, 440), conv));
    ASSERT_TRUE(net.matches_reference()) << "seed " << seed;
  }
}

TEST(DenseMatMul, SlicesLongSums) {
  Network net(0);
  const View product = net.temporary({530, 19});
  net.list.add(MatMul{},
               {net.input({530, 2001}), net.weights({2001, 19}, 2001), net.weights({19}, 1), {}, {}},
               {product});
  net.expose(net.apply({Opcode::kClamp, 0, 1}, {net.apply(Opcode::kAdd, {product, net.input({530, 19})})}));
  EXPECT_TRUE(net.matches_reference());
}

TEST(DenseMatMul, WidensIntegerWeights) {
  for (const DataType type : {DataType::kInt8, DataType::kUInt8, DataType::kInt4, DataType::kUInt4}) {
    for (const int64_t block_size : {0, 16}) {
      Network net(0);
      const Shape blocks{block_size == 0 ? 1 : 3, 21};
      const View weights = seeded_weights(net.list, type, {21, 45}, {-8, 15}).permuted({1, 0});
      const View zero_points = seeded_weights(net.list, DataType::kInt32, blocks, {0, 5});
      net.list.add(MatMul{.block_size = block_size},
                   {net.input({40, 45}), weights, {}, net.weights(blocks, 2000), zero_points},
                   {net.output({40, 21})});
      EXPECT_TRUE(net.matches_reference());
    }
  }
}

TEST(DenseConv, MatchesReference) {
  for (uint32_t seed = 0; seed < seed_count(300); ++seed) {
    Network net(seed);
    const int64_t groups = net.one_of({1, 1, 1, 2, 3});
    const int64_t depth = net.one_in(3) ? net.between(1, 4) : net.between(1, 20);
    const int64_t channels = groups * net.between(1, 60 / groups);
    const Shape shape{net.between(1, 2), net.one_in(5) ? 1 : net.between(1, 12), net.between(1, 20),
                      groups * depth};
    const Conv conv{any_window(net, shape[1]), any_window(net, shape[2]), groups, false,
                    net.any_activation()};
    const View weights = any_weights(net, {channels, conv.rows.size, conv.columns.size, depth},
                                     conv.rows.size * conv.columns.size * depth);
    net.list.add(conv, {net.scattered_input(shape), weights, any_bias(net, channels), {}, {}},
                 {net.scattered_output(convolved(shape, conv.rows, conv.columns, channels))});
    ASSERT_TRUE(net.matches_reference()) << "seed " << seed;
  }
}

TEST(DenseConv, CutsLongRowsIntoBlocks) {
  Network net(0);
  net.expose(net.conv(net.input({1, 2, 3001, 5}), 9,
                      {.columns = {.size = 4, .stride = 2, .dilation = 3, .before = 7}}));
  EXPECT_TRUE(net.matches_reference());
}

// Only some of the blocks meet the padding, and the others are read where they lie.
TEST(DenseConv, CopiesOnlyTheBlocksAtTheEdges) {
  for (uint32_t seed = 0; seed < seed_count(30); ++seed) {
    Network net(seed);
    const bool line = net.one_in(3);
    const Shape shape{net.between(1, 2), line ? 1 : net.between(20, 40),
                      line ? net.between(2000, 4000) : net.between(100, 700), net.between(1, 9)};
    const Conv conv{line ? Window{} : any_window(net, shape[1]),
                    net.one_in(2) ? Window{.size = 2} : any_window(net, shape[2])};
    const View x = net.one_in(3) ? net.scattered_input(shape) : net.input(shape);
    net.expose(net.conv(x, net.one_of({1, 3, 9}), conv));
    ASSERT_TRUE(net.matches_reference()) << "seed " << seed;
  }
}

// Blocks of one to three rows leave some rows unread between these taps.
TEST(DenseConv, CopiesOnlyTheRowsOfADilatedWindow) {
  for (const int64_t width : {150, 250, 500}) {
    for (const int64_t stride : {1, 2}) {
      Network net(0);
      const Window rows{.size = 3, .stride = stride, .dilation = 6, .before = 5, .after = 6};
      net.expose(net.conv(net.input({1, 25, width, 5}), 3, {rows, same(3)}));
      EXPECT_TRUE(net.matches_reference()) << width << " " << stride;
    }
  }
}

TEST(DenseConv, WidensIntegerWeights) {
  Network net(0);
  const View x = net.input({1, 9, 9, 6});
  const Conv conv{same(3), same(3)};
  net.list.add(conv,
               {x, seeded_weights(net.list, {DataType::kUInt8, 0.002f, 120}, {11, 3, 3, 6}), {}, {}, {}},
               {net.output({1, 9, 9, 11})});
  net.list.add(DepthwiseConv{same(3), same(3)},
               {x,
                seeded_weights(net.list, DataType::kInt8, {6, 3, 3, 1}, {-127, 127}),
                {},
                net.weights({6}, 1 << 20),
                {}},
               {net.output(x.shape)});
  EXPECT_TRUE(net.matches_reference());
}

TEST(DenseConv, TransposedMatchesReference) {
  for (uint32_t seed = 0; seed < seed_count(150); ++seed) {
    Network net(seed);
    const int64_t groups = net.one_of({1, 1, 2, 9});
    const int64_t depth = groups > 2 ? 1 : net.between(1, 12);
    const int64_t channels = groups * (groups > 2 ? 1 : net.between(1, 12));
    const Shape shape{net.between(1, 2), net.between(1, 6), net.between(1, 9), groups * depth};
    Conv conv{any_window(net, 1), any_window(net, 1), groups, true, net.any_activation()};
    conv.rows.before = net.between(-2, 3);
    conv.columns.before = net.between(-2, 3);
    const Shape result{shape[0], shape[1] * conv.rows.stride + net.between(0, 4),
                       shape[2] * conv.columns.stride + net.between(0, 4), channels};
    const View weights = any_weights(net, {channels, conv.rows.size, conv.columns.size, depth}, 4 * depth);
    net.list.add(conv, {net.scattered_input(shape), weights, any_bias(net, channels), {}, {}},
                 {net.scattered_output(result)});
    ASSERT_TRUE(net.matches_reference()) << "seed " << seed;
  }
}

TEST(DenseConv, TransposedWithFewChannelsMergesColumnPhases) {
  for (uint32_t seed = 0; seed < seed_count(40); ++seed) {
    Network net(seed);
    const int64_t stride = net.between(2, 4);
    const Window columns{.size = stride * net.between(1, 3), .stride = stride, .before = net.between(-3, 5)};
    const int64_t channels = net.one_in(2) ? net.between(1, 15) : net.between(17, 23);
    net.list.add(Conv{{.size = 2, .stride = 2}, columns, 1, true, net.any_activation()},
                 {net.input({1, 3, 11, 6}),
                  net.weights({channels, 2, columns.size, 6}, 12),
                  net.weights({channels}, 1),
                  {},
                  {}},
                 {net.output({1, 6, 12 * columns.stride, channels})});
    // For each row phase: the wide pixels, and the columns at the edges that do not fill one.
    ASSERT_EQ(net.kernels().size(), 2 * (columns.before % stride == 0 ? 1 : 1 + stride));
    ASSERT_TRUE(net.matches_reference()) << "seed " << seed;
  }
}

TEST(DenseConv, ReadsPicturesWithAPlanePerColour) {
  for (const int64_t colours : {2, 3, 4}) {
    Network net(0);
    net.expose(
        net.conv(net.input({2, colours, 37, 41}).permuted({0, 2, 3, 1}), 13, {same(3, 2), same(3, 2)}));
    EXPECT_THAT(net.kernels(), ElementsAre("direct"));
    EXPECT_TRUE(net.matches_reference());
  }
}

TEST(DenseWinograd, MatchesReference) {
  for (uint32_t seed = 0; seed < seed_count(40); ++seed) {
    Network net(seed);
    const Shape shape{net.between(1, 2), net.between(3, 23), net.between(3, 23), net.between(16, 37)};
    const auto window = [&] {
      return Window{.size = 3, .before = net.between(0, 2), .after = net.between(0, 2)};
    };
    const Conv conv{window(), window(), 1, false, net.any_activation()};
    const int64_t channels = net.between(9, 50);
    net.list.add(conv,
                 {net.scattered_input(shape),
                  any_weights(net, {channels, 3, 3, shape[3]}, 9 * shape[3]),
                  any_bias(net, channels),
                  {},
                  {}},
                 {net.scattered_output(convolved(shape, conv.rows, conv.columns, channels))});
    ASSERT_TRUE(net.matches_reference()) << "seed " << seed;
  }
}

TEST(DenseWinograd, TileFollowsTheImageSize) {
  for (const auto& [size, kernel] : {std::pair{2, "direct"}, {6, "winograd 2x2"}, {20, "winograd 4x4"}}) {
    Network net(0);
    net.expose(net.conv(net.input({1, size, size, 64}), 64, {same(3), same(3)}));
    EXPECT_THAT(net.kernels(), ElementsAre(kernel));
    EXPECT_TRUE(net.matches_reference());
  }
}

TEST(DenseDepthwise, MatchesReference) {
  for (uint32_t seed = 0; seed < seed_count(300); ++seed) {
    Network net(seed);
    const Shape shape{net.between(1, 2), net.between(1, 14), net.between(1, 35), net.between(1, 70)};
    const Window common = same(net.one_of({3, 5, 7}), net.between(1, 2));
    const DepthwiseConv conv{any_window(net, shape[1]), net.one_in(2) ? common : any_window(net, shape[2]),
                             net.any_activation()};
    const View weights = any_weights(net, {shape[3], conv.rows.size, conv.columns.size, 1},
                                     conv.rows.size * conv.columns.size);
    net.list.add(conv, {net.scattered_input(shape), weights, any_bias(net, shape[3]), {}, {}},
                 {net.scattered_output(convolved(shape, conv.rows, conv.columns, shape[3]))});
    ASSERT_TRUE(net.matches_reference()) << "seed " << seed;
  }
}

// A square window whose padding may differ on each side.
std::pair<Window, Window> any_square(Network& net, int64_t size, int64_t stride) {
  const auto window = [&] {
    return Window{.size = size,
                  .stride = stride,
                  .before = net.between(0, size - 1),
                  .after = net.between(0, size / 2)};
  };
  return {window(), window()};
}

TEST(DenseDepthwise, SweepsAnyPaddingOfTheCommonWindows) {
  for (uint32_t seed = 0; seed < 240; ++seed) {
    Network net(seed);
    const auto [size, stride, maximum] = net.one_of<std::tuple<int, int, bool>>(
        {{3, 1, false}, {3, 2, false}, {5, 1, false}, {3, 2, true}, {2, 2, true}});
    const auto [rows, columns] = any_square(net, size, stride);
    const bool wide = net.one_in(6);
    const View x = net.scattered_input({1, net.between(size, wide ? 6 : 19),
                                        net.between(size, wide ? 300 : 17), net.between(2, wide ? 9 : 21)});
    if (maximum) {
      net.list.add(Pool{Pool::Kind::kMax, rows, columns}, {x},
                   {net.scattered_output(convolved(x.shape, rows, columns, x.size(-1)))});
    } else {
      net.expose(net.depthwise(x, {rows, columns, net.any_activation()}));
    }
    ASSERT_TRUE(net.matches_reference()) << "seed " << seed;
  }
}

TEST(DenseDepthwise, TakesWideWindowsAFewTapsAtATime) {
  for (uint32_t seed = 0; seed < seed_count(40); ++seed) {
    Network net(seed);
    const Window columns = same(net.between(6, 31), net.between(1, 3));
    const View x = net.scattered_input({1, net.between(1, 5), net.between(8, 60), net.between(2, 21)});
    net.expose(net.depthwise(x, {same(net.one_of({1, 2, 33})), columns, net.any_activation()}));
    ASSERT_TRUE(net.matches_reference()) << "seed " << seed;
  }
}

TEST(DenseDepthwise, RunsDownTheImageWhereTheWindowIsAColumn) {
  for (uint32_t seed = 0; seed < seed_count(80); ++seed) {
    Network net(seed);
    const Window rows{.size = net.between(2, 11),
                      .dilation = net.between(1, 2),
                      .before = net.between(0, 12),
                      .after = net.between(0, 12)};
    const Shape shape{net.between(1, 2), net.between(21, 30), net.between(2, 9), net.one_of({32, 40, 64})};
    const Window columns{.after = net.one_in(8) ? 1 : 0};
    const View y = net.depthwise(net.scattered_input(shape), {rows, columns, net.any_activation()});
    net.expose(net.one_in(2) ? y : net.conv(y, 8));
    ASSERT_TRUE(net.matches_reference()) << "seed " << seed;
  }
}

TEST(DenseDepthwise, CopiesPixelsThatWouldCrowdTheCache) {
  for (uint32_t seed = 0; seed < seed_count(30); ++seed) {
    Network net(seed);
    Window window = same(net.one_of({3, 5, 7}), net.one_of({1, 1, 2, 9}));
    if (window.size == 3) window.dilation = net.between(1, 3);
    const View x = net.input({net.between(1, 2), net.between(5, 26), net.between(6, 9), 1024});
    const View y = net.one_in(4) ? net.max_pool(x, same(3, 2)) : net.depthwise(x, {window, window});
    net.expose(net.one_in(2) ? y : net.conv(y, 4));
    ASSERT_TRUE(net.matches_reference()) << "seed " << seed;
  }
}

TEST(DenseDepthwise, TakesDilatedColumnsInPhases) {
  for (uint32_t seed = 0; seed < seed_count(160); ++seed) {
    Network net(seed);
    const Window window{.size = net.one_of({3, 5}),
                        .dilation = net.between(2, 4),
                        .before = net.between(0, 9),
                        .after = net.between(0, 9)};
    net.expose(net.depthwise(net.scattered_input({1, 17, net.between(17, 45), net.between(2, 13)}),
                             {window, window}));
    ASSERT_TRUE(net.matches_reference()) << "seed " << seed;
  }
}

TEST(DenseDepthwise, TakesWidePixelsOneByOneWhereTapsAreFarApart) {
  for (uint32_t seed = 0; seed < seed_count(20); ++seed) {
    Network net(seed);
    const Window window = dilated(net.one_of({3, 5}), net.between(6, 12));
    const View x = net.scattered_input({1, 13, net.between(9, 23), net.between(50, 140)});
    net.expose(net.depthwise(x, {window, window, net.any_activation()}));
    ASSERT_TRUE(net.matches_reference()) << "seed " << seed;
  }
}

// Wide pixels make stretches of 14 columns, which leaves the last with only one.
TEST(DenseDepthwise, SweepsAShortLastStretch) {
  for (const int64_t size : {3, 5}) {
    Network net(0);
    net.expose(net.depthwise(net.input({1, 2, 183, 160}).sliced(3, 0, 9), {same(size), same(size)}));
    EXPECT_TRUE(net.matches_reference());
  }
}

TEST(DenseActivation, KeepsNan) {
  for (const Function activation :
       {Function(Opcode::kClamp, 0, 6), Function(Opcode::kHardSwish), Function(Opcode::kSwish)}) {
    Network net(0);
    const View x = net.input({1, 9, 9, 19});
    net.expose(net.conv(x, 35, {.activation = activation}));
    net.expose(net.depthwise(x, {same(3), same(3), activation}));
    net.expose(net.max_pool(net.conv(x, 35), same(3, 2)));
    std::vector<float> values(x.element_count(), 0.5f);
    values[values.size() / 2] = values.back() = NAN;
    EXPECT_TRUE(net.matches_reference({{x.buffer, bytes_of(values)}}));
  }
}

}  // namespace
}  // namespace linnet::test
