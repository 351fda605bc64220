// How a graph is cut into stages, as far as a caller can tell.
#include <gmock/gmock.h>

#include "session/models.h"

namespace linnet::test {
namespace {

constexpr int kLayers = 3;

// Each layer appends its tokens to a cache, which is an input, attends to that and mixes the result.
Model decoder_model(int64_t cache_length) {
  return *build_model([&](GraphBuilder& b) {
    ValueId x = b.input("x", {}, Shape{2, kAnySize, 16});
    for (int layer = 0; layer < kLayers; ++layer) {
      const ValueId past = b.input(message("past {}", layer), {}, Shape{2, cache_length, 16});
      const ValueId latest = b.op("MatMul", {x, add(b, noise({16, 16}, layer).fixed())});
      const ValueId present = b.op("Concat", {past, latest}, {{"axis", 1}});
      b.output(present);
      x = b.op("Tanh", {b.op("Add", {x, b.op("Attention", {x, present, present}, {{"scale", 0.1}})})});
    }
    b.output(x);
  });
}

TEST(Stages, ADecoderPlansOnlyItsAttentionAgainForALongerCache) {
  constexpr int kTokens = 5;
  Session session = *Session::create(decoder_model(kAnySize), {.profile = true});
  std::vector<Array> caches(kLayers, noise({2, 1, 16}, 9));
  for (int token = 0; token < kTokens; ++token) {
    std::vector<Array> inputs{noise({2, 1, 16}, token)};
    inputs.insert(inputs.end(), caches.begin(), caches.end());
    // A cache of a fixed length makes no cuts.
    const std::vector<Array> expected =
        *run_model(decoder_model(1 + token), inputs, {.backends = {Backend::reference()}});
    ASSERT_TRUE(arrays_match(run_session(session, inputs), expected));
    caches.assign(expected.begin(), expected.end() - 1);
  }
  std::vector<uint64_t> product_calls;
  for (const StepInfo& step : session.steps()) {
    if (step.kernel == "gemm") product_calls.push_back(step.calls);
  }
  EXPECT_EQ(product_calls, std::vector<uint64_t>(kLayers, kTokens));
}

TEST(Stages, ADecoderRepeatsWorkOnConstantsAndBroadcastsWhereItReadsThem) {
  constexpr int64_t kHeads = 64;
  constexpr int64_t kTokens = 128;
  const auto model_with = [](int64_t cache_length) {
    return build_model([&](GraphBuilder& b) {
      ValueId x = b.input("x", {}, Shape{kHeads, kTokens, 2});
      const ValueId mask =
          b.op("Broadcast", {b.input("mask", {}, Shape{kTokens, kTokens}), b.integers({kHeads, 1, 1})});
      const ValueId weights = b.op("Neg", {b.op("Abs", {add(b, noise({2, 2}, 1).fixed())})});
      for (const char* name : {"first", "second"}) {
        const ValueId present =
            b.op("Concat", {b.input(name, {}, Shape{kHeads, cache_length, 2}), x}, {{"axis", 1}});
        x = b.op("MatMul", {b.op("Attention", {x, present, present, mask}), weights});
      }
      b.output(x);
    });
  };
  const Array empty = noise({kHeads, 0, 2}, 0);
  const std::vector inputs{noise({kHeads, kTokens, 2}, 2), noise({kTokens, kTokens}, 3), empty, empty};
  Session session = *Session::create(*model_with(kAnySize),
                                     {.memory_limit = kHeads * kTokens * kTokens * sizeof(float) / 2});
  EXPECT_TRUE(arrays_match(run_session(session, inputs),
                           *run_model(model_with(0), inputs, {.backends = {Backend::reference()}})));
  for (const StepInfo& step : session.steps()) EXPECT_NE(step.kernel, "pack weights");
}

// The size of each Tile depends on data, so each begins a stage. An Identity crosses a stage unchanged.
TEST(Stages, TensorsThatCrossCutsTakeTurnsWithTheirMemory) {
  constexpr int64_t kFloats = 50'000;
  constexpr int kCuts = 20;
  const Result<Model> model = build_model([](GraphBuilder& b) {
    ValueId x = b.input("x", {}, Shape{kFloats});
    ValueId early = b.op("Neg", {x});
    for (int cut = 0; cut < kCuts; ++cut) {
      const ValueId largest = b.op("ReduceMax", {x, b.integers({0})}, {{"keep_axes", 1}});
      const ValueId once = b.cast(b.op("Equal", {largest, largest}), {DataType::kInt64});
      x = b.op("Add", {b.op("Tile", {x, once}), b.scalar(DataType::kFloat32, 1)});
      early = b.op("Identity", {early});
    }
    b.output(b.op("Add", {x, early}));
  });
  EXPECT_TRUE(
      arrays_match(run_model(model, {counting({kFloats})}, {.memory_limit = 10 * kFloats * sizeof(float)}),
                   {tabulate({kFloats}, [](const Index&) { return kCuts; })}));
}

}  // namespace
}  // namespace linnet::test
