// Views are checked against the plain list of the positions that they visit.

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "geometry/aliasing.h"
#include "geometry/command_list.h"
#include "geometry/shapes.h"

namespace linnet {
namespace {

std::vector<int64_t> positions(const View& view) {
  std::vector<int64_t> list{view.offset};
  for (int axis = 0; axis < view.rank(); ++axis) {
    std::vector<int64_t> longer;
    for (const int64_t position : list) {
      for (int64_t i = 0; i < view.shape[axis]; ++i) longer.push_back(position + i * view.strides[axis]);
    }
    list = longer;
  }
  return list;
}

class Views : public testing::Test {
 protected:
  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

  View shuffled(View view) {
    for (int axis = 1; axis < view.rank(); ++axis)
      view = view.with_axis_moved(axis, static_cast<int>(below(axis + 1)));
    return view;
  }

  // Some axes are cut, stepped or reversed.
  View part_of(View view) {
    for (int axis = 0; axis < view.rank(); ++axis) {
      if (below(2) == 0) continue;
      const int64_t step = 1 + below(2);
      const int64_t start = below(view.shape[axis]);
      const int64_t count = 1 + below((view.shape[axis] - 1 - start) / step + 1);
      view = below(4) == 0 ? view.sliced(axis, start + (count - 1) * step, count, -step)
                           : view.sliced(axis, start, count, step);
    }
    return view;
  }

  Shape factors_of(int64_t count) {
    Shape shape;
    for (int axis = 0; axis < 3; ++axis) {
      const int64_t size = std::gcd(count, 1 + below(12));
      shape.push_back(size);
      count /= size;
    }
    return joined(shape, {count});
  }

  static constexpr int kTrials = 3000;
  const View whole_ = View::dense(0, {}, {4, 6, 2, 3});
  std::mt19937 random_{1};
};

TEST_F(Views, ReshapingKeepsTheElementsInOrder) {
  int reshaped = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const View view = part_of(below(2) == 0 ? whole_ : shuffled(whole_)).with_axis_inserted(1, 1 + below(2));
    if (const std::optional<View> result = view.reshaped(factors_of(view.element_count()))) {
      ASSERT_EQ(positions(*result), positions(view)) << describe(view) << " as " << describe(*result);
      ++reshaped;
    }
  }
  EXPECT_GT(reshaped, kTrials / 20);
}

TEST_F(Views, ChannelsFirstOverChannelsLastMergesItsPixels) {
  const View image = View::dense(0, {}, {1, 4, 5, 3}).permuted({0, 3, 1, 2});
  EXPECT_EQ(image.stride_order(), Axes({0, 2, 3, 1}));
  EXPECT_TRUE(image.reshaped({3, 20}));
  EXPECT_FALSE(image.reshaped({60}));
}

TEST_F(Views, MergingAxesKeepsElementsPaired) {
  const auto pairs = [](std::span<const View> views) {
    std::vector<std::pair<int64_t, int64_t>> list;
    std::ranges::transform(positions(views[0]), positions(views[1]), std::back_inserter(list),
                           [](int64_t a, int64_t b) { return std::pair(a, b); });
    std::ranges::sort(list);
    return list;
  };
  for (int trial = 0; trial < kTrials; ++trial) {
    const View part = part_of(shuffled(whole_));
    View views[] = {part, View::dense(1, {}, part.shape)};
    const auto before = pairs(views);
    merge_axes(views);
    ASSERT_EQ(pairs(views), before);
  }
}

TEST_F(Views, OverlapIsNeverMissed) {
  for (int trial = 0; trial < kTrials; ++trial) {
    const View a = part_of(shuffled(whole_));
    const View b = part_of(*whole_.reshaped(factors_of(whole_.element_count())));
    const std::vector<int64_t> visited = positions(a);
    const bool shared = std::ranges::find_first_of(visited, positions(b)) != visited.end();
    ASSERT_TRUE(!shared || may_overlap(a, b)) << describe(a) << " and " << describe(b);
  }
  for (int axis = 0; axis < whole_.rank(); ++axis) {
    EXPECT_FALSE(may_overlap(whole_.sliced(axis, 0, 1), whole_.sliced(axis, 1, 1)));
  }
}

TEST_F(Views, RelocatedViewsFollowTheirElements) {
  int relocated = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const View to = part_of(shuffled(whole_));
    const View from = View::dense(1, {}, to.shape);
    const View view =
        part_of(shuffled(below(2) == 0 ? from : *from.reshaped(factors_of(from.element_count()))));
    const std::optional<View> moved = Relocation(from, to).apply(view);
    if (!moved) continue;
    const std::vector<int64_t> new_places = positions(to);
    std::vector<int64_t> expected;
    for (const int64_t position : positions(view)) expected.push_back(new_places[position]);
    ASSERT_EQ(positions(*moved), expected);
    ++relocated;
  }
  EXPECT_GT(relocated, kTrials / 2);
}

TEST(CommandList, RefusesAViewOutsideItsBuffer) {
  CommandList list;
  const View source = list.temporary({}, {4});
  list.copy(source.sliced(0, 1, 4), list.temporary({}, {4}));
  EXPECT_FALSE(list.status());
  EXPECT_TRUE(list.commands().empty());
}

}  // namespace
}  // namespace linnet
