// A residual sum may be written over its addend, but only where nothing else still needs that.
#include <algorithm>
#include <cmath>

#include "support/graph_check.h"

namespace linnet::test {
namespace {

constexpr int64_t kSide = 18;

// Averages, so that values stay near 1.
ValueId conv(GraphBuilder& b, ValueId x, int64_t inputs, int64_t outputs, int64_t size, uint32_t seed) {
  Array weights = noise({outputs, size, size, inputs}, seed);
  for (double& weight : weights.values) weight /= 16;
  return b.op("Conv", {x, add(b, weights.fixed())}, {{"padding", "same_upper"}});
}

enum class Shortcut { kDies, kIsReadLater, kIsTheInput };

Result<Model> residual_model(const Array& x, int64_t channels, int64_t size, Shortcut use) {
  return build_model([&](GraphBuilder& b) {
    const ValueId shortcut = conv(b, add(b, x), x.shape[3], channels, 1, 1);
    const ValueId branch =
        use == Shortcut::kIsTheInput ? shortcut : conv(b, shortcut, channels, channels, 1, 2);
    const ValueId sum = b.op("Add", {conv(b, branch, channels, channels, size, 3), shortcut});
    b.output(conv(b, sum, channels, 2, 1, 4));
    if (use == Shortcut::kIsReadLater) b.output(b.op("Mul", {sum, shortcut}));
  });
}

TEST(Residual, MatchesReference) {
  const Array x = noise({1, kSide, kSide, 3}, 0);
  for (const Shortcut use : {Shortcut::kDies, Shortcut::kIsReadLater, Shortcut::kIsTheInput}) {
    for (const int64_t channels : {5, 16, 21, 53}) {
      for (const int64_t size : {1, 3}) {
        const Result<Model> model = residual_model(x, channels, size, use);
        EXPECT_TRUE(
            arrays_match(run_model(model, {x}), *run_model(model, {x}, {.backends = {Backend::reference()}})))
            << channels << " channels, window " << size << ", use " << static_cast<int>(use);
      }
    }
  }
}

// A product that is also an output is never fused, so the two models differ in nothing else.
Result<Model> byte_model(const Array& x, std::string_view join, int64_t size, bool shows_product) {
  const auto conv = [](GraphBuilder& b, ValueId input, int64_t inputs, int64_t outputs, int64_t side) {
    Array weights = noise({outputs, side, side, inputs}, 1);
    for (double& weight : weights.values) weight *= 64;
    const float scale = 1 / (32 * std::sqrt(static_cast<float>(side * side * inputs)));
    return b.op("Conv", {input, add(b, weights.as(quantized(DataType::kInt8, scale)).fixed())},
                {{"padding", "same_upper"}}, quantized(DataType::kInt8, 1.5F, 3));
  };
  return build_model([&](GraphBuilder& b) {
    const int64_t channels = x.shape[3];
    const ValueId shortcut = conv(b, add(b, x), channels, channels, 1);
    const ValueId product = conv(b, conv(b, shortcut, channels, 48, 1), 48, channels, size);
    const ValueType joined = quantized(DataType::kUInt8, join == "Add" ? 2 : 64, 120);
    b.output(b.op(join, {shortcut, product}, {}, joined));
    if (shows_product) b.output(product);
  });
}

TEST(Residual, InEightBitsChangesNoBit) {
  for (const int64_t channels : {5, 16, 53, 200}) {
    Array x = noise({1, kSide, kSide, channels}, 0);
    for (double& value : x.values) value *= 64;
    x = x.as(quantized(DataType::kInt8, 1));
    for (const char* join : {"Add", "Mul"}) {
      for (const int64_t size : {1, 2}) {
        Session fused = *Session::create(*byte_model(x, join, size, false));
        const std::vector<double> actual = run_session(fused, {x})->at(0).values;
        EXPECT_EQ(fused.steps().size(), 3);
        EXPECT_EQ(actual, run_model(byte_model(x, join, size, true), {x})->at(0).values)
            << join << ", " << channels << " channels, window " << size;
        EXPECT_GT(std::ranges::max(actual) - std::ranges::min(actual), 40);
      }
    }
  }
}

TEST(Residual, TakesNoMemoryOfItsOwn) {
  constexpr int64_t kChannels = 16;
  const Array x = noise({1, kSide, kSide, 3}, 0);
  Session session = *Session::create(*residual_model(x, kChannels, 1, Shortcut::kDies), {.threads = 1});
  ASSERT_TRUE(run_session(session, {x}));
  // The shortcut and the branch.
  EXPECT_EQ(session.arena_bytes(), 2 * kSide * kSide * kChannels * sizeof(float));
}

}  // namespace
}  // namespace linnet::test
