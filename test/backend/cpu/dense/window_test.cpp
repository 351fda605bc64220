// Winograd's method for windows other than 3x3, and the kernel for few filters.
#include <gmock/gmock.h>

#include <cmath>

#include "backend/cpu/dense/network.h"
#include "backend/cpu/isa.h"
#include "support/random_case.h"

namespace linnet::test {
namespace {

using ::testing::Each;
using ::testing::StartsWith;

bool uses(const Network& net, std::string_view kernel) {
  return std::ranges::any_of(net.kernels(),
                             [&](const std::string& name) { return name.starts_with(kernel); });
}

// It has a stride or a dilation but not both, and always meets the input.
Window any_regular_window(Network& net) {
  Window window{.size = net.one_of({1, 2, 3, 3, 4, 5})};
  (net.one_in(2) ? window.stride : window.dilation) = net.one_of({1, 1, 2, 3});
  window.before = net.between(0, window.reach() - 1);
  window.after = net.between(0, window.reach() - 1);
  return window;
}

TEST(AnyWindowByWinograd, MatchesReference) {
  uint32_t reached = 0;
  for (uint32_t seed = 0; seed < seed_count(32); ++seed) {
    Network net(seed);
    const Conv conv{any_regular_window(net), any_regular_window(net), 1, false, net.any_activation()};
    const View x = net.scattered_input({net.between(1, 2), conv.rows.reach(net.between(3, 8)),
                                        conv.columns.reach(net.between(5, 12)), net.between(40, 45)});
    View y = net.conv(x, net.between(45, 64), conv);
    if (net.one_in(2)) y = net.apply(Opcode::kAdd, {y, net.input(y.shape)});
    net.expose(y);
    reached += uses(net, "winograd") ? 1 : 0;
    ASSERT_TRUE(net.matches_reference()) << "seed " << seed;
  }
  EXPECT_GE(reached, seed_count(32) / 4);
}

TEST(AnyWindowByWinograd, ServesThePhasesOfATransposedLayer) {
  Network net(0);
  const Window window{.size = 4, .stride = 2, .before = 1};
  net.list.add(Conv{window, window, 1, true, Function(Opcode::kSwish)},
               {net.input({1, 12, 12, 56}), net.weights({61, 4, 4, 56}, 224), net.weights({61}, 1), {}, {}},
               {net.output({1, 24, 23, 61})});
  EXPECT_THAT(net.kernels(), Each(StartsWith("winograd")));
  EXPECT_TRUE(net.matches_reference());
}

// A layer without a bias, whose input a test may change.
struct Probe {
  Probe(const Window& window, int64_t inputs, int64_t outputs)
      : x(net.input({1, window.stride * 16, window.stride * 8 * window.dilation, inputs})),
        y(net.output(convolved(x.shape, window, window, outputs))),
        image(elements_of<float>(seeded_bytes(DataType::kFloat32, x.element_count(), {-1, 1}, 3))) {
    const int64_t depth = window.size * window.size * inputs;
    net.list.add(Conv{window, window},
                 {x, net.weights({outputs, window.size, window.size, inputs}, depth), {}, {}, {}}, {y});
  }

  float* pixel(int64_t row, int64_t column) { return &image[row * x.stride(1) + column * x.stride(2)]; }
  Contents inputs() const { return {{x.buffer, bytes_of(image)}}; }

  Network net{0};
  View x;
  View y;
  std::vector<float> image;
};

const std::array kWindows{same(5), same(4, 2), Window{.size = 3, .dilation = 2, .before = 2, .after = 2},
                          Window{.size = 2, .before = 1}};

TEST(AnyWindowByWinograd, AMarkStaysInItsWindow) {
  for (const Window& window : kWindows) {
    for (const float mark : {NAN, 1e9f}) {
      Probe test(window, 48, 64);
      test.pixel(5, 4)[3] = test.image.back() = mark;
      EXPECT_TRUE(uses(test.net, "winograd")) << window.size;
      EXPECT_TRUE(test.net.matches_reference(test.inputs())) << window.size << " and " << mark;
    }
  }
}

// The first row of outputs reads only padding and zeros, and its patches are each all zeros or have none.
TEST(AnyWindowByWinograd, APatchOfZerosIsNotSpoiltByAnother) {
  Probe test({.size = 4, .stride = 2, .before = 3}, 48, 64);
  for (int64_t row = 0; row < test.x.size(1); row += 2)
    std::fill_n(test.pixel(row, 0), test.x.stride(1), 0.0f);
  EXPECT_TRUE(uses(test.net, "winograd"));
  for (const std::string_view isa : cpu::available_isas()) {
    const auto y = elements_of<float>(
        execute(test.net.list, test.inputs(), {Backend::cpu(), isa})->outputs.at(test.y.buffer));
    EXPECT_THAT(std::vector(y.begin(), y.begin() + test.y.stride(1)), Each(0.0f)) << isa;
  }
}

TEST(FewFilters, MatchReference) {
  uint32_t reached = 0;
  for (uint32_t seed = 0; seed < seed_count(80); ++seed) {
    Network net(seed);
    const int64_t groups = net.one_of({1, 1, 1, 3});
    const Conv conv{any_regular_window(net), any_regular_window(net), groups, false, net.any_activation()};
    const View x = net.scattered_input({net.between(1, 2), conv.rows.reach(net.between(1, 5)),
                                        conv.columns.reach(net.between(1, 30)), groups * net.between(2, 37)});
    View y = net.conv(x, groups * net.one_of({1, 1, 2, 3, 4, 5, 7, 9, 11}), conv);
    if (net.one_in(2)) y = net.apply(Opcode::kAdd, {y, net.scattered_input(y.shape)});
    net.expose(y);
    reached += uses(net, "dot products") ? 1 : 0;
    ASSERT_TRUE(net.matches_reference()) << "seed " << seed;
  }
  EXPECT_GE(reached, seed_count(80) / 5);
}

// Rows of 35 inputs end in a short vector, beside the next pixel's.
TEST(FewFilters, NanStaysInItsWindow) {
  Probe test(same(5), 7, 1);
  std::fill_n(test.pixel(6, 6), 7, NAN);
  EXPECT_TRUE(uses(test.net, "dot products"));
  EXPECT_TRUE(test.net.matches_reference(test.inputs()));
}

}  // namespace
}  // namespace linnet::test
