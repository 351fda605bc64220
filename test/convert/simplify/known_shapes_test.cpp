#include "convert/known_shapes.h"

#include <gmock/gmock.h>

#include "convert/symbolic/shapes.h"
#include "support/graph_check.h"

namespace linnet::test {
namespace {

class Shapes : public ::testing::Test {
 protected:
  ValueId input(const Shape& shape, DataType type = DataType::kFloat32) {
    const ValueId id = b.add_value({.type = {type}});
    known.set(id, shape);
    return id;
  }

  Graph graph;
  GraphBuilder b{graph};
  KnownShapes known{graph};
};

TEST_F(Shapes, FollowArithmeticOnShapes) {
  const ValueId x = input({2, 3, 4});
  const ValueId sizes = b.op("Gather", {b.op("Shape", {x}), b.integers({2, 0})});
  const ValueId doubled = b.op("Mul", {sizes, b.integers({3, 1})});
  EXPECT_EQ(known.of(b.op("Reshape", {x, doubled})), (Shape{12, 2}));
  EXPECT_TRUE(known.fault());
}

TEST_F(Shapes, AreOnlyRanksWhereSizesAreOpenOrComeFromData) {
  const Shape matrix{kAnySize, kAnySize};
  EXPECT_EQ(known.of(b.op("Abs", {input({kAnySize, 3})})), matrix);
  EXPECT_EQ(known.of(b.op("Reshape", {input({2, 3}), input({2}, DataType::kInt64)})), matrix);
  // The open size may be 1.
  EXPECT_EQ(known.of(b.op("Squeeze", {input({kAnySize, 3})})), std::nullopt);
  EXPECT_TRUE(known.fault());
}

TEST_F(Shapes, RelateOpenSizesThroughReshapes) {
  const ValueId x = input({kAnySize, kAnySize, 32});
  const ValueId batch = b.op("Shape", {x}, {{"end", 1}});
  const ValueId list =
      b.op("Concat", {b.op("Mul", {batch, b.integers({4})}), b.integers({-1, 8})}, {{"axis", 0}});
  const ValueId merged = b.op("Reshape", {x, list});
  known.of(merged);
  const symbolic::Sizes sizes = *known.open_sizes().sizes(x);
  EXPECT_EQ(known.open_sizes().sizes(merged), (symbolic::Sizes{*sizes[0].times(4), sizes[1], 8}));
}

// Either side of a sum may be broadcast, and a part that is empty may have any other sizes.
TEST_F(Shapes, DoNotTakeOpenSizesThatMeetForEqual) {
  const ValueId x = input({kAnySize, 3});
  const ValueId y = input({kAnySize, kAnySize});
  const ValueId sum = b.op("Add", {x, y});
  const ValueId joined = b.op("Concat", {x, y}, {{"axis", 0}});
  known.of(joined);
  const symbolic::Shapes& open = known.open_sizes();
  EXPECT_NE(open.sizes(sum)->front(), open.sizes(x)->front());
  EXPECT_NE(open.sizes(sum)->front(), open.sizes(y)->front());
  EXPECT_EQ(open.sizes(sum)->back().number(), 3);
  EXPECT_EQ(open.sizes(joined)->back().number(), std::nullopt);
}

TEST_F(Shapes, NameTheFirstNodeThatCannotRun) {
  b.set_node_name("first");
  b.op("Add", {input({2}), input({3})});
  b.set_node_name("second");
  known.of(b.op("Add", {input({4}), input({5})}));
  ASSERT_FALSE(known.fault());
  EXPECT_THAT(known.fault().error().message(), ::testing::HasSubstr("first"));
}

// An importer asks before its graph has been validated.
TEST_F(Shapes, AreUnknownForANodeThatIsNotValid) {
  const ValueId result = b.add_value({});
  graph.nodes.push_back({.op = "MatMul", .inputs = {input({2, 2})}, .outputs = {result}});
  EXPECT_EQ(known.of(result), std::nullopt);
}

}  // namespace
}  // namespace linnet::test
