// Gathers, scatters, reductions and the operators that sort.
#include <cmath>

#include "ops/cases.h"

namespace linnet::test {
namespace {

using enum DataType;

void add_gathers(Cases& cases) {
  const Array x = counting({3, 3});
  const Array by_row = floats({2, 2}, {1, 2, 3, 4}).as({kInt8, {{0.5F, 2}, {1, 0}, 0}}).fixed();
  const Array by_block = floats({2, 4}, {1, 2, 3, 4, -1, -2, -3, -4})
                             .as(*type_from_lists(kInt4, {{1, 2, 3, 4}, {0, 0, 0, 1}, 1, 2}))
                             .fixed();
  cases.insert(
      cases.end(),
      {
          {"Gather", {x, int64s({2}, {-1, 0})}, {}, {floats({2, 3}, {6, 7, 8, 0, 1, 2})}},
          {"Gather/transient",
           {x.fixed(), int64s({2}, {-1, 0})},
           {{"transient", 1}},
           {floats({2, 3}, {6, 7, 8, 0, 1, 2})}},
          {"Gather/columns",
           {x, array_of(kInt32, {1, 2}, {2, 0})},
           {{"axis", 1}},
           {floats({3, 1, 2}, {2, 0, 5, 3, 8, 6})}},
          {"Gather/constant index", {x, int64s({}, {-2}).fixed()}, {{"axis", 1}}, {floats({3}, {1, 4, 7})}},
          {"Gather/even indices", {counting({6}), list({5, 3, 1})}, {}, {floats({3}, {5, 3, 1})}},
          {"Gather/uneven indices", {counting({6}), list({0, 1, 3})}, {}, {floats({3}, {0, 1, 3})}},
          {"Gather/none", {x, int64s({0}, {})}, {}, {counting({0, 3})}},
          {"Gather/batches",
           {counting({2, 2, 2}), int64s({2, 1}, {1, 0})},
           {{"axis", 2}, {"batch_axes", 1}},
           {floats({2, 2, 1}, {1, 3, 4, 6})}},
          {"Gather/scale per row", {by_row, int64s({2}, {1, 0})}, {}, {floats({2, 2}, {6, 8, 0, 0.5})}},
          {"Gather/scale per block", {by_block, int64s({}, {1})}, {}, {floats({4}, {-3, -6, -16, -20})}},
          {"GatherElements",
           {x, int64s({2, 2}, {2, 0, -2, 1})},
           {{"axis", 1}},
           {floats({2, 2}, {2, 0, 4, 4})}},
          {"GatherNd", {x, int64s({2, 2}, {2, 1, 0, -1})}, {}, {floats({2}, {7, 2})}},
          {"GatherNd/batches",
           {counting({2, 2, 2}), int64s({2, 1}, {1, 0})},
           {{"batch_axes", 1}},
           {floats({2, 2}, {2, 3, 4, 5})}},
          {"ScatterElements",
           {x, int64s({1, 2}, {2, 0}), floats({1, 2}, {20, 30})},
           {},
           {floats({3, 3}, {0, 30, 2, 3, 4, 5, 20, 7, 8})}},
          {"ScatterElements/add",
           {counting({1, 3}), int64s({1, 2}, {1, 1}), floats({1, 2}, {20, 30})},
           {{"axis", 1}, {"combine", "Add"}},
           {floats({1, 3}, {0, 51, 2})}},
          {"ScatterNd",
           {counting({3, 2}), int64s({1, 1}, {1}), floats({1, 2}, {8, 9})},
           {},
           {floats({3, 2}, {0, 1, 8, 9, 4, 5})}},
          {"ScatterNd/max",
           {counting({2, 2}), int64s({2, 2}, {0, 1, 1, 1}), floats({2}, {5, 2})},
           {{"combine", "Max"}},
           {floats({2, 2}, {0, 5, 2, 3})}},
      });
}

void add_reductions(Cases& cases) {
  const Array x = floats({2, 3}, {1, 5, 5, 4, -2, -2});
  const Array image = noise({2, 5, 7, 19}, 1);
  const Array means = tabulate({2, 1, 1, 19}, [&](const Index& i) {
    return sum_over({5, 7}, [&](const Index& j) { return image[{i[0], j[0], j[1], i[3]}]; }) / 35;
  });
  cases.insert(
      cases.end(),
      {
          {"ReduceSum", {x, list({-1})}, {}, {floats({2}, {11, 0})}},
          {"ReduceSum/all", {x}, {{"keep_axes", 1}}, {floats({1, 1}, {11})}},
          {"ReduceSum/no axes", {x, list({})}, {}, {x}},
          {"ReduceSum/empty means all",
           {x.as({kInt64}), list({})},
           {{"empty_means_all", 1}},
           {int64s({}, {11})}},
          {"ReduceSum/nothing", {counting({0, 2}), list({0})}, {}, {floats({2}, {0, 0})}},
          {"ReduceMean", {image, list({1, 2})}, {{"keep_axes", 1}}, {means}},
          {"ReduceProduct", {x, list({0, 0})}, {}, {floats({3}, {4, -10, -10})}},
          {"ReduceMax", {x, list({0})}, {}, {floats({3}, {4, 5, 5})}},
          {"ReduceMax/nan", {floats({3}, {1, kNan, 2})}, {}, {floats({}, {kNan})}},
          {"ReduceMin", {x, list({1})}, {}, {floats({2}, {1, -2})}},
          {"ReduceMin/bool",
           {array_of(kBool, {2, 2}, {1, 1, 1, 0}), list({1})},
           {},
           {array_of(kBool, {2}, {1, 0})}},
          {"ArgMax", {x, list({1})}, {}, {int64s({2}, {1, 0})}},
          {"ArgMin", {x, list({1})}, {{"last", 1}, {"keep_axes", 1}}, {array_of(kInt32, {2, 1}, {0, 2})}},
          {"CumSum", {x, list({1})}, {}, {floats({2, 3}, {1, 6, 11, 4, 2, 0})}},
          {"CumSum/int32",
           {x.as({kInt32}), list({1})},
           {{"exclusive", 1}, {"reverse", 1}},
           {array_of(kInt32, {2, 3}, {10, 5, 0, -4, -2, 0})}},
          {"CumProduct", {x, list({0})}, {}, {floats({2, 3}, {1, 5, 5, 4, -10, -10})}},
      });
}

void add_selections(Cases& cases) {
  const Array x = floats({2, 4}, {3, -1, 3, 7, 0, -5, 2, -5});
  const Array repeats = floats({6}, {2, 1, 1, 3, 4, 3});
  // The first two overlap by 9/11, and the third is apart.
  const Array corners = floats({1, 3, 4}, {0, 0, 1, 1, 1, 1.1, 0, 0.1, 0, 5, 1, 6});
  const Array centers = floats({1, 3, 4}, {0.5, 0.5, 1, 1, 0.5, 0.6, 1, 1, 0.5, 5.5, 1, 1});
  const Array scores = floats({1, 2, 3}, {0.8, 0.9, 0.3, 0.7, 0.2, 0.75});
  const Array half = floats({}, {0.5});
  const auto count = [](double value) { return int64s({1}, {value}); };
  cases.insert(cases.end(),
               {
                   {"TopK",
                    {x, list({3})},
                    {{"axis", -1}},
                    {floats({2, 3}, {7, 3, 3, 2, 0, -5}), int64s({2, 3}, {3, 0, 2, 2, 0, 1})}},
                   {"TopK/smallest",
                    {x.as({kInt32}), list({1})},
                    {{"axis", 0}, {"smallest", 1}},
                    {array_of(kInt32, {1, 4}, {0, -5, 2, -5}), array_of(kInt32, {1, 4}, {1, 1, 1, 1})}},
                   {"TopK/none", {x, list({0})}, {{"axis", 1}}, {counting({2, 0}), int64s({2, 0}, {})}},
                   {"NonZero",
                    {floats({2, 2}, {0, 3, -1, 0})},
                    {},
                    {int64s({4, 2}, {0, 1, 1, 0, 0, 0, 0, 0}), count(2)}},
                   {"NonZero/empty", {counting({0})}, {}, {int64s({0, 1}, {}), count(0)}},
                   {"Unique",
                    {repeats},
                    {{"axis", 0}},
                    {int64s({6}, {0, 1, 3, 4, 0, 0}), int64s({6}, {0, 1, 1, 2, 3, 2}),
                     int64s({6}, {1, 2, 2, 1, 0, 0}), count(4)}},
                   {"Unique/sorted columns",
                    {floats({2, 3}, {1, 1, 1, 5, -4, 5})},
                    {{"axis", 1}, {"sorted", 1}},
                    {int64s({3}, {1, 0, 0}), int64s({3}, {1, 0, 1}), int64s({3}, {1, 2, 0}), count(2)}},
                   {"NonMaxSuppression",
                    {corners, scores, list({2}), half, half},
                    {},
                    {int64s({4, 3}, {0, 0, 1, 0, 1, 2, 0, 1, 0, 0, 0, 0}), count(3)}},
                   {"NonMaxSuppression/soft",
                    {corners, scores, list({3}), floats({}, {1}), floats({}, {0.25}), floats({}, {0.125})},
                    {},
                    {int64s({6, 3}, {0, 0, 1, 0, 0, 2, 0, 1, 2, 0, 1, 0, 0, 0, 0, 0, 0, 0}), count(4),
                     floats({6}, {0.9, 0.3, 0.75, 0.7, 0, 0})}},
                   {"NonMaxSuppression/lowered",
                    {corners, scores, list({2}), floats({}, {1}), floats({}, {0.25}), half},
                    {},
                    {int64s({4, 3}, {0, 0, 1, 0, 0, 0, 0, 1, 2, 0, 1, 0}), count(4),
                     floats({4}, {0.9, 0.8 * std::exp(-81.0 / 121), 0.75, 0.7})}},
                   {"NonMaxSuppression/centered",
                    {centers, scores, list({2}), half},
                    {{"centered", 1}},
                    {int64s({4, 3}, {0, 0, 1, 0, 0, 2, 0, 1, 2, 0, 1, 0}), count(4)}},
               });
}

}  // namespace

void add_indexing_cases(Cases& cases) {
  add_gathers(cases);
  add_reductions(cases);
  add_selections(cases);
}

}  // namespace linnet::test
