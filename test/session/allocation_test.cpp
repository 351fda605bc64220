// Counts allocations by standing in for the C library's allocator, which `new` and Allocation both end in.

#include <atomic>
#include <cerrno>

#include "session/models.h"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || !defined(__GLIBC__) || \
    defined(__clang__) || defined(__aarch64__)

TEST(Allocation, ARunMakesNone) {
  GTEST_SKIP() << "needs a dynamically linked glibc whose allocator no sanitizer has replaced";
}

#else

namespace {
std::atomic<int> allocations = 0;
}

#pragma GCC visibility push(default)
extern "C" {
void* __libc_malloc(size_t bytes);
void* __libc_memalign(size_t alignment, size_t bytes);

void* malloc(size_t bytes) {
  ++allocations;
  return __libc_malloc(bytes);
}

int posix_memalign(void** memory, size_t alignment, size_t bytes) {
  ++allocations;
  *memory = __libc_memalign(alignment, bytes);
  return *memory != nullptr ? 0 : ENOMEM;
}
}
#pragma GCC visibility pop

namespace linnet::test {
namespace {

int allocations_in_run(Session& session, std::initializer_list<Input> inputs) {
  const int before = allocations;
  const bool succeeded = static_cast<bool>(session.run(inputs));
  return succeeded ? allocations - before : -1;
}

TEST(Allocation, ARunMakesNone) {
  const std::vector<float> pixels(size_t{16} * 16 * 3);
  const TensorView large{std::span(pixels), {1, 16, 16, 3}};
  const TensorView small{std::span(pixels).first(size_t{8} * 8 * 3), {1, 8, 8, 3}};
  for (const Backend& backend : {Backend::cpu(), Backend::reference()}) {
    Session session = *Session::create(network_model(), {.threads = 2, .backends = {backend}});
    const InputShape shapes[] = {{"x", large.shape()}};
    ASSERT_TRUE(session.prepare(shapes));
    EXPECT_EQ(allocations_in_run(session, {{"x", large}}), 0);
    EXPECT_GT(allocations_in_run(session, {{"x", small}}), 0) << "new shapes are planned";
    for (const TensorView& image : {large, small, large})
      EXPECT_EQ(allocations_in_run(session, {{"x", image}}), 0);
  }
}

TEST(Allocation, ALoopThatKeepsTheLastOutputsMakesNone) {
  const std::vector<float> x(1000);
  Session session = *Session::create(doubling_model());
  Result<Outputs> outputs = session.run({{"x", {std::span(x).first(1), {1}}}});
  outputs = session.run({{"x", {std::span(x), {1000}}}});
  const int before = allocations;
  for (int round = 0; round < 100; ++round) outputs = session.run({{"x", (*outputs)[0]}});
  EXPECT_EQ(allocations - before, 0);
}

TEST(Allocation, ALoopMakesNoneOnceItHasRun) {
  const float x = 0;
  const int64_t limit = 50;
  const std::initializer_list<Input> inputs{{"x", {std::span(&x, 1), {1}}},
                                            {"limit", {std::span(&limit, 1), {}}}};
  Session session = *Session::create(counting_model(true));
  ASSERT_TRUE(session.run(inputs));
  for (int round = 0; round < 3; ++round) EXPECT_EQ(allocations_in_run(session, inputs), 0);
}

TEST(Allocation, OnePlanServesEveryPositionOfACache) {
  const std::vector<float> numbers(size_t{4} * 16);
  const TensorView row{std::span(numbers).first(size_t{2} * 16), {2, 1, 16}};
  int64_t position = 0;
  const int64_t capacity = 300;
  const std::initializer_list<Input> inputs{{"query", {std::span(numbers), {4, 1, 16}}},
                                            {"key", row},
                                            {"value", row},
                                            {"position", {std::span<const int64_t>(&position, 1), {}}},
                                            {"capacity", {std::span(&capacity, 1), {}}}};
  Session session = *Session::create(*LoadedModel::create(cached_attention_module(true), ""), {.threads = 2});
  for (; position < 2; ++position) ASSERT_TRUE(session.run(inputs));
  for (; position < capacity; ++position) ASSERT_EQ(allocations_in_run(session, inputs), 0) << position;
}

TEST(Allocation, ADecoderKeepsMorePlansOnlyIfTheirLengthsComeAgain) {
  const std::vector<float> numbers(size_t{4} * 16 * 4);
  const int64_t position = 0;
  const int64_t capacity = 8;
  Session session = *Session::create(*LoadedModel::create(cached_attention_module(true), ""));
  const auto allocations_for = [&](int64_t count) {
    const TensorView rows{std::span(numbers).first(count * 2 * 16), {2, count, 16}};
    return allocations_in_run(session, {{"query", {std::span(numbers).first(count * 4 * 16), {4, count, 16}}},
                                        {"key", rows},
                                        {"value", rows},
                                        {"position", {std::span(&position, 1), {}}},
                                        {"capacity", {std::span(&capacity, 1), {}}}});
  };
  for (const int64_t count : {4, 3, 2, 3}) EXPECT_GT(allocations_for(count), 0) << count;
  for (const int64_t count : {2, 3, 2}) EXPECT_EQ(allocations_for(count), 0) << count;
  EXPECT_GT(allocations_for(4), 0);
}

}  // namespace
}  // namespace linnet::test

#endif
