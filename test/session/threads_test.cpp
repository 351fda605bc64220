#include <atomic>
#include <thread>

#include "session/models.h"

namespace linnet::test {
namespace {

TEST(Threads, AnEndlessLoopCanBeCancelled) {
  Session session = *Session::create(counting_model(false));
  std::atomic<bool> ended = false;
  std::thread canceller([&] {
    while (!ended) session.cancel();
  });
  EXPECT_EQ(run_session(session, {floats({1}, {0})}).error().code(), ErrorCode::kCancelled);
  ended = true;
  canceller.join();
}

TEST(Threads, EightSessionsShareAModelWhileTheyResizeAndAreCancelled) {
  constexpr int kSessions = 8;
  constexpr int kSizes = 4;
  std::vector<Array> inputs;
  std::vector<std::vector<Array>> expected;
  for (int size = 0; size < kSizes; ++size) {
    inputs.push_back(noise({1, 3 + size, 9 - size, 3}, size));
    expected.push_back(*run_model(network_model(), {inputs.back()}, {.backends = {Backend::reference()}}));
  }

  const Model model = network_model();
  std::vector<Session> sessions;
  sessions.reserve(kSessions);
  for (int i = 0; i < kSessions; ++i) sessions.push_back(*Session::create(model, {.threads = 1 + i % 2}));
  std::vector<std::thread> threads;
  threads.reserve(kSessions);
  for (int i = 0; i < kSessions; ++i) {
    threads.emplace_back([&, i] {
      for (int round = 0; round < 3 * kSizes;) {
        const int size = (i + round) % kSizes;
        const Result<std::vector<Array>> outputs = run_session(sessions[i], {inputs[size]});
        if (!outputs && outputs.error().code() == ErrorCode::kCancelled) continue;
        EXPECT_TRUE(arrays_match(outputs, expected[size]));
        sessions[(i + ++round) % kSessions].cancel();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace
}  // namespace linnet::test
