// Variables that are changed in place, and the caches of attention.
#include <gmock/gmock.h>
#if !defined(_WIN32)
#include <sys/resource.h>
#endif

#include <cmath>

#include "base/process.h"
#include "base/system.h"
#include "geometry/shapes.h"
#include "session/models.h"

namespace linnet::test {
namespace {

using ::testing::HasSubstr;

template <typename T>
std::string error_of(const Result<T>& result) {
  return result ? "no error" : std::string(result.error().message());
}

Session session_of(Module module, const SessionOptions& options = {}) {
  return *Session::create(*LoadedModel::create(std::move(module), ""), options);
}

// A model with an index "at", a number "x", and one variable that starts as `size` zeros.
class Updater : public GraphBuilder {
 public:
  static Module module(int64_t size, void (*build)(Updater&)) {
    Module module{.graphs = std::vector<Graph>(1)};
    Updater b(module.graphs[0]);
    module.variables.push_back({b.value(add(b, floats({size}, std::vector<double>(size)).fixed()))});
    build(b);
    return module;
  }

  ValueId read() { return op("ReadVariable", {}, {{"variable", 0}}); }
  void write(ValueId id) { add_node("WriteVariable", {id}, {}, {{"variable", 0}}); }
  ValueId updated(ValueId id) { return op("ScatterNd", {id, at_, x_}); }
  ValueId first_cleared(ValueId id) {
    return op("ScatterNd", {id, integers({0}), scalar(DataType::kFloat32, 0)});
  }

 private:
  explicit Updater(Graph& graph) : GraphBuilder(graph) {}

  ValueId at_ = input("at", {DataType::kInt64}, Shape{1});
  ValueId x_ = input("x", {}, Shape{});
};

Result<std::vector<Array>> update(Session& session, double at, double x) {
  return run_session(session, {int64s({1}, {at}), floats({}, {x})});
}

TEST(Variable, IsScatteredIntoWithoutRoomForACopy) {
  constexpr int64_t kSize = 100'000;
  const Module module = Updater::module(kSize, [](Updater& b) {
    b.write(b.updated(b.read()));
    b.output(b.op("ReduceSum", {b.read()}));
  });
  Session session = session_of(module, {.memory_limit = kSize * sizeof(float) * 5 / 4});
  EXPECT_TRUE(arrays_match(update(session, 7, 1), {floats({}, {1})}));
  EXPECT_TRUE(arrays_match(update(session, 9, 2), {floats({}, {3})}));
  EXPECT_THAT(error_of(update(session, kSize, 2)), HasSubstr("out of range"));
  EXPECT_TRUE(arrays_match(update(session, 7, 5), {floats({}, {7})}));
  session.reset_state();
  EXPECT_TRUE(arrays_match(update(session, 1, 4), {floats({}, {4})}));
}

TEST(Variable, ValuesThatAreStillInUseSurviveItsUpdate) {
  struct Case {
    void (*build)(Updater&);
    // After 1, 2 and 3 have been stored in turn.
    std::vector<double> result;
  };
  const Case cases[] = {
      {[](Updater& b) {
         const ValueId before = b.read();
         b.write(b.updated(before));
         b.output(before);
       },
       {1, 2, 0}},
      {[](Updater& b) {
         const ValueId before = b.read();
         b.write(b.updated(b.read()));
         b.output(b.op("Neg", {before}));
       },
       {-1, -2, 0}},
      {[](Updater& b) {
         const ValueId after = b.updated(b.read());
         b.write(after);
         const ValueId cleared = b.first_cleared(after);
         b.output(b.op("Add", {cleared, b.read()}));
       },
       {1, 4, 6}},
      {[](Updater& b) {
         b.write(b.updated(b.read()));
         const ValueId cleared = b.first_cleared(b.read());
         b.output(b.op("Add", {cleared, b.read()}));
       },
       {1, 4, 6}},
      {[](Updater& b) {
         const ValueId before = b.read();
         b.write(b.op("Neg", {before}));
         b.write(b.updated(b.op("Neg", {b.read()})));
         b.output(before);
       },
       {1, 2, 0}},
  };
  for (const Case& test : cases) {
    Session session = session_of(Updater::module(3, test.build));
    ASSERT_TRUE(update(session, 0, 1));
    ASSERT_TRUE(session.prepare());
    ASSERT_TRUE(update(session, 1, 2));
    EXPECT_TRUE(arrays_match(update(session, 2, 3), {floats({3}, test.result)})) << &test - cases;
  }
}

// A sequence of queries, keys and values.
class Cache : public ::testing::Test {
 protected:
  static constexpr int64_t kLength = 40;

  static Array rows(const Array& all, int64_t first, int64_t count) {
    return tabulate(with_size(all.shape, 1, count),
                    [&](const Index& i) { return all[with_size(i, 1, first + i[1])]; });
  }

  Result<std::vector<Array>> feed(Session& session, int64_t position, int64_t count,
                                  double capacity = kLength) const {
    const int64_t first = std::clamp<int64_t>(position, 0, kLength - count);
    return run_session(session,
                       {rows(query_, first, count), rows(key_, first, count), rows(value_, first, count),
                        int64s({}, {static_cast<double>(position)}), int64s({}, {capacity})});
  }

  // From the definition.
  Array expected(int64_t position, int64_t count, int64_t window = kLength) const {
    return tabulate({4, count, 16}, [&](const Index& i) {
      const int64_t place = position + i[1];
      double total = 0;
      double sum = 0;
      for (int64_t t = std::max<int64_t>(place - window + 1, 0); t <= place; ++t) {
        double score = 0;
        for (int64_t d = 0; d < 16; ++d) score += query_[{i[0], place, d}] * key_[{i[0] / 2, t, d}] / 4;
        total += std::exp(score);
        sum += std::exp(score) * value_[{i[0] / 2, t, i[2]}];
      }
      return sum / total;
    });
  }

  Array query_ = noise({4, kLength, 16}, 1);
  Array key_ = noise({2, kLength, 16}, 2);
  Array value_ = noise({2, kLength, 16}, 3);
};

TEST_F(Cache, GivesTheSameResultsInAnyChunksAndAfterRewinding) {
  constexpr std::pair<int64_t, int64_t> kChunks[] = {{0, 21}, {21, 1}, {22, 3}, {25, 15}, {9, 1}, {10, 2}};
  for (const Backend& backend : {Backend::cpu(), Backend::reference()}) {
    for (const auto& [half, window] : {std::pair(true, kLength), std::pair(false, int64_t{6})}) {
      Session session =
          session_of(cached_attention_module(half, window), {.backends = {backend}, .fallback = false});
      for (const auto& [position, count] : kChunks)
        EXPECT_TRUE(arrays_match(feed(session, position, count), {expected(position, count, window)}))
            << position;
    }
  }
}

TEST_F(Cache, RefusesRowsThatDoNotFitAndKeepsItsOwn) {
  Session session = session_of(cached_attention_module(true));
  ASSERT_TRUE(feed(session, 0, 39));
  EXPECT_THAT(error_of(feed(session, 38, 3)), HasSubstr("3 rows at position 38 do not fit a cache of 40"));
  EXPECT_THAT(error_of(feed(session, -1, 1)), HasSubstr("at position -1"));
  EXPECT_THAT(error_of(feed(session, 0, 1, 0)), HasSubstr("must be positive"));
  EXPECT_TRUE(arrays_match(feed(session, 39, 1), {expected(39, 1)}));
}

TEST_F(Cache, IsEmptiedByAResetOrAnotherCapacity) {
  Session session = session_of(cached_attention_module(true));
  const Result<std::vector<Array>> after_zeros = feed(session, 5, 1);
  ASSERT_TRUE(feed(session, 0, 5));
  EXPECT_FALSE(arrays_match(feed(session, 5, 1), *after_zeros));
  EXPECT_TRUE(arrays_match(feed(session, 5, 1, 50), *after_zeros));
  ASSERT_TRUE(feed(session, 0, 5, 50));
  session.reset_state();
  EXPECT_TRUE(arrays_match(feed(session, 5, 1, 50), *after_zeros));
}

TEST_F(Cache, HoldsHalvesUnlessThePrecisionIsStrict) {
  constexpr float kThird = 1.0f / 3;
  value_ = tabulate(value_.shape, [](const Index&) { return kThird; });
  Session usual = session_of(cached_attention_module(true));
  Session strict = session_of(cached_attention_module(true), {.precision = Precision::kStrictFloat32});
  EXPECT_EQ(feed(usual, 0, 1)->front().values[0], 1365.0 / 4096);
  EXPECT_EQ(feed(strict, 0, 1)->front().values[0], kThird);
}

TEST_F(Cache, CountsWholeAgainstTheLimitButTouchesOnlyWhatItFills) {
  constexpr int64_t kCapacity = 1 << 21;
  constexpr size_t kBytes = size_t{kCapacity} * 2 * 2 * 16 * sizeof(uint16_t);
  Session limited = session_of(cached_attention_module(true), {.memory_limit = kBytes - 1});
  EXPECT_THAT(error_of(feed(limited, 0, 1, kCapacity)), HasSubstr("memory limit"));
  EXPECT_TRUE(arrays_match(feed(limited, 0, 2), {expected(0, 2)}));

  const auto page_faults = [] {
#if defined(_WIN32)
    // Wine counts none, so the peak stands in for them.
    return os::peak_resident_bytes() / 4096;
#else
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt;
#endif
  };
  Session session = session_of(cached_attention_module(true));
  const auto before = page_faults();
  EXPECT_TRUE(arrays_match(feed(session, 0, 2, kCapacity), {expected(0, 2)}));
  // AddressSanitizer touches a page of its own for every eight, when memory is mapped and when it is given
  // back.
  EXPECT_LT(static_cast<size_t>(page_faults() - before), kBytes / os::page_size() / 2);
}

TEST_F(Cache, BelongsToOneNodeOfAGraph) {
  const auto error_with = [](void (*damage)(Module&)) {
    Module module = cached_attention_module(true);
    damage(module);
    return error_of(LoadedModel::create(std::move(module), ""));
  };
  constexpr const char* kMessage = "values must name a float16 variable of its own";
  EXPECT_THAT(error_with([](Module& m) { m.graphs[0].nodes[0].attributes.set({"values", 0}); }),
              HasSubstr(kMessage));
  EXPECT_THAT(error_with([](Module& m) { m.variables.pop_back(); }), HasSubstr(kMessage));
  EXPECT_THAT(error_with([](Module& m) { m.variables[1].initial.type = {}; }), HasSubstr(kMessage));
  EXPECT_THAT(
      error_with([](Module& m) {
        GraphBuilder(m.graphs[0]).op("ReadVariable", {}, {{"variable", 0}}, ValueType{DataType::kFloat16});
      }),
      HasSubstr("its variable is a cache"));
}

}  // namespace
}  // namespace linnet::test
