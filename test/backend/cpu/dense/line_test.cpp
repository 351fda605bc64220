// Convolutions along one axis, by Winograd's method.
#include <gmock/gmock.h>

#include <cmath>

#include "backend/cpu/dense/network.h"
#include "backend/cpu/isa.h"

namespace linnet::test {
namespace {

using ::testing::Contains;

constexpr const char* kMethod = "winograd 1x4";
constexpr int64_t kChannels = 32;
constexpr int64_t kWidth = 200;

std::vector<float> seeded_floats(int64_t count, Range range) {
  return elements_of<float>(seeded_bytes(DataType::kFloat32, count, range, 3));
}

// A convolution without a bias.
struct Line {
  Line(const Window& window, const std::vector<float>& filters)
      : x(net.input({1, 1, kWidth, kChannels})),
        y(net.output(x.shape)),
        signal(seeded_floats(x.element_count(), {-1, 1})) {
    const View weights =
        add_weights(net.list, DataType::kFloat32, {kChannels, 1, window.size, kChannels}, bytes_of(filters));
    net.list.add(Conv{{}, window}, {x, weights, {}, {}, {}}, {y});
    EXPECT_THAT(net.kernels(), Contains(kMethod));
  }
  explicit Line(const Window& window)
      : Line(window, seeded_floats(kChannels * window.size * kChannels, {-0.1, 0.1})) {}

  Contents inputs() const { return {{x.buffer, bytes_of(signal)}}; }

  // Wherever the definition gives a whole number, every instruction set must give just that.
  void expect_whole_numbers_kept() const {
    const auto expected = elements_of<float>(execute(net.list, inputs())->outputs.at(y.buffer));
    for (const std::string_view isa : cpu::available_isas()) {
      const auto actual =
          elements_of<float>(execute(net.list, inputs(), {Backend::cpu(), isa})->outputs.at(y.buffer));
      int64_t checked = 0;
      for (size_t i = 0; i < expected.size(); ++i) {
        if (expected[i] != std::round(expected[i])) continue;
        ASSERT_EQ(actual[i], expected[i]) << isa << ", element " << i;
        ++checked;
      }
      EXPECT_GT(checked, 0);
    }
  }

  Network net{0};
  View x;
  View y;
  std::vector<float> signal;
};

TEST(Line, AnyTapsDilationPaddingAndEpilogue) {
  constexpr uint32_t kSeeds = 40;
  uint32_t taken = 0;
  for (uint32_t seed = 0; seed < kSeeds; ++seed) {
    Network net(seed);
    Window window{.size = 3 + seed % 11, .dilation = net.one_of({1, 1, 2, 3, 5})};
    window.before = net.between(-1, window.reach() - 1);
    window.after = net.between(0, window.reach() - 1);
    const View x = net.input({net.between(1, 2), 1, net.between(130, 330), net.between(24, 41)});
    View y = net.conv(x, net.between(17, 50), {.columns = window});
    if (net.one_in(2)) y = net.apply(Opcode::kAdd, {y, net.apply(Opcode::kNeg, {net.input(y.shape)})});
    if (const std::optional<Function> activation = net.any_activation()) y = net.apply(*activation, {y});
    if (net.one_in(3)) y = net.apply(Opcode::kAdd, {y, net.input(y.shape)});
    net.expose(y);
    taken += std::ranges::count(net.kernels(), kMethod);
    ASSERT_TRUE(net.matches_reference()) << "seed " << seed;
  }
  EXPECT_GT(taken, kSeeds * 3 / 4);
}

TEST(Line, AMarkStaysInItsWindow) {
  for (const Window& window : {dilated(4, 1), dilated(5, 2), dilated(11, 3)}) {
    for (const float mark : {NAN, -INFINITY, 1e9f, -9999.0f}) {
      Line test(window);
      test.signal[0] = test.signal[93 * kChannels + 5] = test.signal.back() = mark;
      EXPECT_TRUE(test.net.matches_reference(test.inputs())) << window.size << " taps, " << mark;
    }
  }
}

TEST(Line, AWindowOfZerosGivesZero) {
  for (const Window& window : {dilated(5, 1), dilated(7, 3)}) {
    Line test(window);
    std::fill_n(&test.signal[61 * kChannels], window.reach() * kChannels, 0.0f);
    test.expect_whole_numbers_kept();
  }
}

TEST(Line, CountsStayWhole) {
  const Window window = dilated(7, 2);
  Line test(window, std::vector<float>(kChannels * window.size * kChannels, 3));
  for (float& value : test.signal) value = std::round(value * 100);
  test.expect_whole_numbers_kept();
}

TEST(Line, ResultsThatAreRoundedGoByTheDefinition) {
  for (const Opcode reader : {Opcode::kFloor, Opcode::kSin}) {
    Network net(0);
    net.expose(
        net.apply(reader, {net.conv(net.input({1, 1, kWidth, kChannels}), kChannels, {.columns = same(7)})}));
    EXPECT_EQ(net.kernels().front(), reader == Opcode::kSin ? kMethod : "direct");
  }
}

}  // namespace
}  // namespace linnet::test
