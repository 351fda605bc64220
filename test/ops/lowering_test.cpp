// Which commands operators become, and what they say about operands that do not fit.
#include <gmock/gmock.h>

#include "ops/cases.h"
#include "ops/op.h"

namespace linnet::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using enum DataType;

// A graph lowered node by node, with none of the planner's passes.
class Lowering : public ::testing::Test {
 protected:
  ValueId weights(const Shape& shape) { return add(b, noise(shape, 1).fixed()); }
  ValueId input(const Shape& shape) { return add(b, counting(shape)); }

  // The kind of each command.
  std::vector<std::string_view> lower() {
    EXPECT_TRUE(b.status()) << b.status().error().message();
    std::vector<View> views(graph.values.size());
    for (size_t id = 0; id < views.size(); ++id) {
      const Value& value = graph.values[id];
      if (!value.shape) continue;
      views[id] =
          commands.add_buffer(value.constant ? Buffer::Kind::kWeights : Buffer::Kind::kInput,
                              element_type(value.type), *value.shape, value.constant.value_or(SharedBytes()));
    }
    for (const Node& node : graph.nodes) {
      OpContext op(graph, node, views, commands, {});
      EXPECT_TRUE(find_op(node.op)->lower(op, commands) && commands.status()) << node.op;
    }
    std::vector<std::string_view> kinds;
    for (const Command& command : commands.commands()) kinds.push_back(kind_name(command));
    return kinds;
  }

  const Command& command(size_t position) const { return commands.commands().at(position); }

  Graph graph;
  GraphBuilder b{graph};
  CommandList commands;
};

TEST_F(Lowering, SelectBroadcastsWithoutCopying) {
  b.op("Select", {add(b, counting({3, 1}).as({kBool})), input({1, 3}), input({})});
  EXPECT_THAT(lower(), ElementsAre("Elementwise"));
}

TEST_F(Lowering, ViewsMoveNothing) {
  ValueId x = b.op("Reshape", {input({4, 6}), b.integers({2, 2, 6})});
  x = b.op("Transpose", {x, b.integers({2, 0, 1})});
  x = b.op("Slice", {x, b.integers({-1}), b.integers({0}), b.integers({0}), b.integers({-2})});
  x = b.op("Gather", {x, b.integer(1)}, {{"axis", 1}});
  b.op("Broadcast", {b.op("Unsqueeze", {x, b.integers({0})}), b.integers({5, 1, 1})});
  EXPECT_THAT(lower(), ElementsAre());
}

TEST_F(Lowering, AChannelsFirstNetworkStaysChannelsLast) {
  const Attributes first{{"channels_first", 1}};
  ValueId x = b.op("Conv", {input({1, 3, 12, 12}), weights({8, 3, 3, 3})}, first);
  x = b.op("Mul", {weights({8, 1, 1}), b.op("Sigmoid", {x})});
  x = b.op("Conv", {x, weights({8, 1, 3, 3})}, first);
  x = b.op("MaxPool", {x}, {{"channels_first", 1}, {"size", Ints{2, 2}}});
  x = b.op("Resize", {x, b.integers({1, 8, 14, 14})});
  x = b.op("GroupNorm", {x}, {{"groups", 2}, {"epsilon", 1.0}});
  x = b.op("Softmax", {x}, {{"axis", 1}});
  x = b.op("Gather", {x, b.integers({3, 0, 1, 7})}, {{"axis", 1}});
  b.op("Conv", {x, weights({4, 4, 1, 1})}, first);
  ASSERT_THAT(lower(), ElementsAre("Conv", "Elementwise", "Elementwise", "DepthwiseConv", "Pool", "Resize",
                                   "Norm", "Softmax", "Gather", "Conv"));
  for (const size_t position : {3, 4, 5, 9}) EXPECT_TRUE(command(position).inputs[0].is_dense()) << position;
  EXPECT_EQ(commands.buffer(command(9).inputs[kWeights]).kind, Buffer::Kind::kWeights);
}

TEST_F(Lowering, ConcatPadAndShuffleKeepTheLayout) {
  const Attributes first{{"channels_first", 1}};
  ValueId x = b.op("Conv", {input({1, 3, 5, 5}), weights({4, 3, 1, 1})}, first);
  x = b.op("Concat", {x, x}, {{"axis", 1}});
  x = b.op("Pad", {x, b.integers({0, 0, 1, 0, 0, 0, 0, 0})});
  x = b.op("Transpose", {b.op("Reshape", {x, b.integers({1, 2, 4, 6, 5})}), b.integers({0, 2, 1, 3, 4})});
  b.op("Conv", {b.op("Reshape", {x, b.integers({1, 8, 6, 5})}), weights({4, 8, 1, 1})}, first);
  ASSERT_THAT(lower(), ElementsAre("Conv", "Copy", "Copy", "Copy", "Copy", "Copy", "Conv"));
  EXPECT_TRUE(command(6).inputs[0].is_dense());
}

TEST_F(Lowering, BatchesMergeIntoRowsForOneMatrix) {
  b.op("MatMul", {b.op("Transpose", {input({2, 3, 4}), b.integers({1, 0, 2})}), weights({4, 5})});
  ASSERT_THAT(lower(), ElementsAre("MatMul"));
  EXPECT_EQ(command(0).output().shape, (Shape{6, 5}));
}

TEST_F(Lowering, AttentionHeadsSplitAndMergeWithoutCopying) {
  const ValueId heads_first = b.integers({0, 2, 1, 3});
  const ValueId heads = b.op("Transpose", {input({2, 5, 3, 4}), heads_first});
  const ValueId result = b.op("Transpose", {b.op("Attention", {heads, heads, heads}), heads_first});
  b.op("Reshape", {result, b.integers({2, 5, 12})});
  EXPECT_THAT(lower(), ElementsAre("Attention"));
}

TEST_F(Lowering, QuantizedValuesAndWeightsStayAsTheyAre) {
  const ValueId kernel = add(b, counting({2, 1, 1, 2}).as({kInt8, {{1, 2}, {0, 0}, 0}}).fixed());
  ValueId x = b.op("Conv", {add(b, counting({1, 4, 4, 2}).as(quantized(kInt8, 0.5F))), kernel});
  x = b.op("AveragePool", {x}, {{"size", Ints{2, 2}}});
  b.op("Resize", {x, b.integers({1, 6, 6, 2})}, {{"mode", "linear"}});
  ASSERT_THAT(lower(), ElementsAre("Conv", "Pool", "Resize"));
  EXPECT_EQ(command(0).inputs[kWeights].type, ElementType(kInt8));
  EXPECT_EQ(command(0).inputs[kScales].shape, Shape{2});
  for (const Command& each : commands.commands()) EXPECT_TRUE(each.output().type.quantized());
}

struct Refusal {
  OperatorCase test;
  ErrorCode code;
  const char* text;
};

TEST(Refusals, NameTheOperandsAndTheCause) {
  using enum ErrorCode;
  const Array x = counting({2, 3});
  const Array image = counting({1, 4, 2, 2});
  const Array huge = list({0x1p40, 0x1p40});
  const std::vector<Refusal> refusals{
      {{"Conv", {image, counting({8, 3, 1, 1})}, {{"channels_first", 1}}, {x}},
       kShape,
       R"(node "node" (Conv): weights [8,3,1,1] need 3 input channels, but "in0" is [1,4,2,2])"},
      {{"Conv", {image, counting({1, 5, 1, 2})}, {}, {x}}, kShape, "too small for a window that spans 5"},
      {{"Conv", {image, counting({1, 1, 1, 2})}, {{"strides", Ints{0, 1}}}, {x}},
       kAttribute,
       "strides is [0,1]"},
      {{"Conv",
        {image, counting({1, 1, 1, 2})},
        {{"padding", "same_upper"}, {"pads", Ints{1, 1, 1, 1}}},
        {x}},
       kAttribute,
       "both pads and a padding mode"},
      {{"Conv", {x, x}, {}, {x}}, kShape, R"("in0" is [2,3], but must have 3 to 5 axes)"},
      {{"Add", {x, counting({4})}, {}, {x}}, kShape, R"("in0" is [2,3] and "in1" is [4])"},
      {{"MatMul", {x, x}, {}, {x}}, kShape, R"("in0" is [2,3] and "in1" is [2,3])"},
      {{"MatMul", {x, counting({3})}, {{"activation", "Add"}}, {x}},
       kAttribute,
       R"("Add" is not an activation)"},
      {{"Concat", {x, counting({3, 2})}, {{"axis", 0}}, {x}}, kShape, "may differ only on axis 0"},
      {{"Reshape", {x, list({-1, 4})}, {}, {x}}, kShape, "cannot be reshaped to [-1,4]"},
      {{"Reshape", {x, list({-1, -1})}, {}, {x}}, kShape, "cannot be reshaped to [-1,-1]"},
      {{"Transpose", {x, list({0, 0})}, {}, {x}}, kAttribute, "axis 0 is given twice"},
      {{"Slice", {x, list({0}), list({1}), kLeftOut, list({0})}, {}, {x}}, kAttribute, "hold a 0"},
      {{"Split", {x, list({2, 2})}, {{"axis", 1}}, {x, x}}, kShape, "cannot be split"},
      {{"Broadcast", {counting({}), huge}, {}, {x}}, kShape, "at most 2^48 elements"},
      {{"Pad", {x, list({0, 0, 0x1p62, 0x1p62})}, {}, {x}}, kShape, "too large"},
      {{"Pad", {x, list({0, 0, 1, 1})}, {{"mode", "mirror"}}, {x}},
       kAttribute,
       R"(mode is "mirror", but must be one of)"},
      {{"Resize", {x, kLeftOut, floats({2}, {1, kNan}).fixed()}, {}, {x}}, kShape, "cannot be resized"},
      {{"Range", {list({0}), list({1}), list({0})}, {}, {int64s({}, {})}}, kAttribute, "is 0"},
      {{"Gather", {x, int64s({1}, {2})}, {}, {x}}, kIndex, "2"},
      {{"Gather", {x, list({-3})}, {}, {x}}, kIndex, "-3"},
      {{"Custom", {x}, {{"name", "Mystery"}}, {x}}, kUnsupported, R"("Mystery")"},
  };
  for (const auto& [test, code, text] : refusals) {
    const auto [model, inputs] = build_case(test);
    const Result<std::vector<Array>> outputs = run_model(model, inputs);
    ASSERT_FALSE(outputs) << text;
    EXPECT_EQ(outputs.error().code(), code) << outputs.error().message();
    EXPECT_THAT(outputs.error().message(), HasSubstr(text));
  }
}

TEST(CustomOperator, GetsItsOptionsAndDenseInputs) {
  const CustomOperator first_elements{.name = "First",
                                      .shapes =
                                          [](auto options, auto /*inputs*/, auto outputs) {
                                            outputs[0] = {std::ssize(options)};
                                            return Status();
                                          },
                                      .run =
                                          [](auto options, auto inputs, auto outputs) {
                                            std::copy_n(inputs[0].template as<float>().begin(),
                                                        options.size(),
                                                        outputs[0].template as<float>().begin());
                                            return Status();
                                          }};
  const OperatorCase test{
      "Custom", {counting({2, 3})}, {{"name", "First"}, {"options", "four"}}, {counting({4})}};
  const auto [model, inputs] = build_case(test, Feed::kTransposed);
  EXPECT_TRUE(arrays_match(run_model(model, inputs, {.custom_operators = {first_elements}}), test.outputs));
}

}  // namespace
}  // namespace linnet::test
