// Each case spells a pattern, or something close that must be left alone, and names the operators that
// remain. The simplified graph must also compute what the original does.

#include "convert/simplify/simplify.h"

#include <cmath>

#include "session/loaded_model.h"
#include "support/graph_check.h"

namespace linnet::test {
namespace {

using Ids = std::vector<ValueId>;

// Shorthand for writing formulas.
struct Writer {
  ValueId operator()(std::string_view op, Ids inputs, Attributes attributes = {}) const {
    return b.op(op, std::move(inputs), std::move(attributes));
  }
  ValueId number(double value) const { return b.scalar(DataType::kFloat32, value); }
  // Like trained ones, they are not round numbers.
  ValueId weights(const Shape& shape) const {
    Array numbers = noise(shape, 3 + b.graph().values.size());
    for (double& number : numbers.values) number = static_cast<float>(number * 0.9);
    return add(b, numbers.fixed());
  }
  ValueId with(std::string_view op, ValueId a, double value) const { return b.op(op, {a, number(value)}); }
  ValueId mean(ValueId a, int64_t axis = -1) const {
    return b.op("ReduceMean", {a, b.integers({axis})}, {{"keep_axes", 1}});
  }
  ValueId conv(ValueId a) const { return b.op("Conv", {a, weights({4, 4, 1, 1})}, {{"channels_first", 1}}); }
  ValueId joined(Ids parts, int64_t axis = 1) const {
    return b.op("Concat", std::move(parts), {{"axis", axis}});
  }
  ValueId count() const { return b.op("MatMul", {x, add(b, floats({4, 1}, {1, 1, 0, 1}).fixed())}); }
  ValueId pad(const std::vector<int64_t>& cells, double fill = 0) const {
    return b.op("Pad", {x, b.integers(cells), number(fill)});
  }
  ValueId rounded(ValueId a, int32_t zero_point = 3) const {
    return b.cast(b.cast(a, quantized(DataType::kInt8, 0.125F, zero_point)), {});
  }
  // x, with sizes that depend on data.
  ValueId open() const {
    const ValueId row = b.op("ReduceMax", {x, b.integers({0, 1, 2})});
    return b.op("Tile", {x, b.cast(b.op("Equal", {row, row}), {DataType::kInt64})});
  }
  ValueId reshape_starting_with_size(ValueId a, int64_t axis) const {
    const ValueId size = b.op("Gather", {b.op("Shape", {a}), b.integer(axis)});
    const ValueId first = b.op("Unsqueeze", {size, b.integers({0})});
    return b.op("Reshape", {a, b.op("Concat", {first, b.integers({2, -1})}, {{"axis", 0}})});
  }
  ValueId scores() const { return b.op("MatMul", {x, b.op("Abs", {x})}, {{"transpose_b", 1}}); }
  ValueId reshape(ValueId a, const std::vector<int64_t>& sizes) const {
    return b.op("Reshape", {a, b.integers(sizes)});
  }
  // Its statistics are lists, over `axes`, and are then given the shape `restored`.
  ValueId flat_layer_norm(const std::vector<int64_t>& axes, const std::vector<int64_t>& restored) const {
    const auto flat_mean = [&](ValueId a) {
      return reshape(b.op("ReduceMean", {a, b.integers(axes)}), {16});
    };
    const ValueId centre = flat_mean(x);
    const ValueId variance = flat_mean(b.op("Square", {b.op("Sub", {x, reshape(centre, restored)})}));
    const ValueId factor = b.op("Rsqrt", {with("Add", variance, 1e-3)});
    const ValueId offset = b.op("Sub", {number(0), b.op("Mul", {factor, centre})});
    return b.op("Add", {b.op("Mul", {x, reshape(factor, restored)}), reshape(offset, restored)});
  }
  ValueId flat_rms_norm(const std::vector<int64_t>& restored) const {
    const ValueId spread = b.op("ReduceMean", {b.op("Square", {x}), b.integers({-1})});
    return b.op("Div", {x, reshape(b.op("Sqrt", {with("Add", spread, 1e-3)}), restored)});
  }
  // Its products have one batch axis, and its softmax the shape `masked`.
  ValueId flat_attention(const std::vector<int64_t>& masked) const {
    const ValueId rows = reshape(x, {4, 4, 4});
    const ValueId product = b.op("MatMul", {rows, b.op("Abs", {rows})});
    const ValueId sum = b.op("Add", {reshape(product, masked), weights({masked[0], 1, 1, masked[3]})});
    return b.op("MatMul", {reshape(b.op("Softmax", {sum}, {{"axis", -1}}), {4, 4, 4}), rows});
  }
  ValueId mixed(ValueId a, int64_t inputs, int64_t outputs) const {
    return b.op("Conv", {a, weights({outputs, inputs, 1, 1}), weights({outputs})},
                {{"channels_first", 1}, {"groups", 1}});
  }
  ValueId resized(ValueId a, const std::vector<int64_t>& sizes, const char* mode = "linear") const {
    return b.op("Resize", {a, b.integers(sizes)}, {{"mode", mode}});
  }
  // The rows of x's channels as 16 tokens, which are widened to 64 and made an image of 2 by 8 again.
  ValueId projected(const Attributes& attributes = {}) const {
    const ValueId tokens =
        b.op("MatMul", {reshape(x, {1, 16, 4}), weights({4, 64}), weights({64})}, attributes);
    return reshape(b.op("Transpose", {tokens, b.integers({0, 2, 1})}), {1, 64, 2, 8});
  }
  ValueId group_norm(const std::vector<int64_t>& grouped, const std::vector<int64_t>& restored) const {
    return reshape(b.op("GroupNorm", {reshape(x, grouped)}, {{"epsilon", 1e-3}}), restored);
  }
  // Of x as integers from -6 to 6.
  ValueId one_hot(const std::vector<int64_t>& classes) const {
    const ValueId indices = b.cast(with("Mul", reshape(x, {4, 16, 1}), 6), {DataType::kInt64});
    return b.cast(b.op("Equal", {indices, b.integers(classes)}), {});
  }

  GraphBuilder& b;
  // The input, which is [1,4,4,4] so that a fold along the wrong axis would still run.
  ValueId x;
};

struct Case {
  const char* name;
  const char* remaining;
  ValueId (*write)(const Writer& w);
};

constexpr const char* kFlatNorm =
    "ReduceMean Reshape Reshape Sub Square ReduceMean Reshape Add Rsqrt Mul Sub Reshape Mul Reshape Add";

constexpr Case kCases[] = {
    {"BatchNormAndRelu", "Conv",
     [](const Writer& w) {
       return w("Clamp", {w("ChannelAffine", {w.conv(w.x), w.weights({4}), w.weights({4})}, {{"axis", 1}})},
                {{"alpha", 0.0}});
     }},
    {"BatchNormAndSwishOfJoinedLayers", "Conv Conv Concat",
     [](const Writer& w) {
       const ValueId both = w.joined({w.conv(w.x), w.mixed(w.x, 4, 3)});
       const ValueId normed = w("ChannelAffine", {both, w.weights({7}), w.weights({7})}, {{"axis", 1}});
       return w("Mul", {w("Sigmoid", {normed}), normed});
     }},
    {"BatchNormOfLayersJoinedByRows", "Conv Conv Concat ChannelAffine",
     [](const Writer& w) {
       const ValueId both = w.joined({w.conv(w.x), w.conv(w.x)}, 2);
       return w("ChannelAffine", {both, w.weights({8}), w.weights({8})}, {{"axis", 2}});
     }},
    {"ActivationOfALayerJoinedToItsInput", "Conv Concat Tanh",
     [](const Writer& w) { return w("Tanh", {w.joined({w.conv(w.x), w.x})}); }},
    {"GainAndOffsetPerChannel", "Conv",
     [](const Writer& w) {
       return w("Sub", {w("Mul", {w.weights({4, 1, 1}), w.conv(w.x)}), w.weights({1, 4, 1, 1})});
     }},
    {"OffsetPerColumnIsNoBias", "Conv Add",
     [](const Writer& w) { return w("Add", {w.conv(w.x), w.weights({4})}); }},
    {"ConstantMinusLayerIsNoBias", "Conv Sub",
     [](const Writer& w) { return w("Sub", {w.weights({4, 1, 1}), w.conv(w.x)}); }},
    {"OffsetAfterActivationIsNoBias", "Conv Add",
     [](const Writer& w) { return w.with("Add", w("Sigmoid", {w.conv(w.x)}), 2); }},
    {"LayerThatIsUsedTwice", "Conv Sigmoid Add",
     [](const Writer& w) {
       const ValueId y = w.conv(w.x);
       return w("Add", {w("Sigmoid", {y}), y});
     }},
    {"MatMulBias", "MatMul",
     [](const Writer& w) { return w("Add", {w.weights({5}), w("MatMul", {w.x, w.weights({4, 5})})}); }},
    {"DivisionOfTrainedWeights", "Conv", [](const Writer& w) { return w.with("Div", w.conv(w.x), 41); }},
    {"DivisionBeforeFloor", "Conv Div Neg Floor",
     [](const Writer& w) { return w("Floor", {w("Neg", {w.with("Div", w.conv(w.x), 41)})}); }},
    {"FloorOfALaterLayer", "Conv Conv Floor",
     [](const Writer& w) { return w("Floor", {w.conv(w.with("Div", w.conv(w.x), 41))}); }},
    {"DivisionOfACount", "MatMul Div", [](const Writer& w) { return w.with("Div", w.count(), 41); }},
    {"HalfOfACount", "MatMul", [](const Writer& w) { return w.with("Div", w.count(), 2); }},
    {"LargeMean", "Conv Sub Div",
     [](const Writer& w) { return w.with("Div", w.with("Sub", w.conv(w.x), 1e6), 3); }},
    {"ZeroPad", "Conv", [](const Writer& w) { return w.conv(w.pad({0, 0, 1, 0, 0, 0, 2, 1})); }},
    {"PadWithOnes", "Pad Conv", [](const Writer& w) { return w.conv(w.pad({0, 0, 1, 0, 0, 0, 2, 1}, 1)); }},
    {"PadOfTheBatch", "Pad Conv", [](const Writer& w) { return w.conv(w.pad({1, 0, 0, 0, 0, 0, 0, 0})); }},
    {"Constants", "Add",
     [](const Writer& w) { return w("Add", {w.x, w("Exp", {w("Transpose", {w.weights({4, 4})})})}); }},
    {"ReshapeByAFixedSize", "Reshape", [](const Writer& w) { return w.reshape_starting_with_size(w.x, 1); }},
    {"ReshapeThatKeepsASize", "ReduceMax Equal Cast Tile Reshape",
     [](const Writer& w) { return w.reshape_starting_with_size(w.open(), 0); }},
    {"ReshapeThatMovesASize", "ReduceMax Equal Cast Tile Shape Gather Unsqueeze Concat Reshape",
     [](const Writer& w) { return w.reshape_starting_with_size(w.open(), 1); }},
    {"SizesThatAreTheSameAreReadOnce", "ReduceMax Equal Cast Tile Shape Cast Abs Mul Neg Add",
     [](const Writer& w) {
       const auto rows_of = [&](ValueId a) {
         return w.b.cast(w("Shape", {a}, {{"start", 2}, {"end", 3}}), {});
       };
       const ValueId x = w.open();
       const ValueId rows = rows_of(x);
       const ValueId scaled = w("Mul", {w("Abs", {x}), rows});
       const ValueId negated = w("Neg", {scaled});
       return w("Add", {negated, rows_of(negated)});
     }},
    {"SizesOfOtherAxesStayApart", "ReduceMax Equal Cast Tile Shape Shape Concat Cast",
     [](const Writer& w) {
       const ValueId x = w.open();
       const ValueId first = w("Shape", {x}, {{"end", 1}});
       return w.b.cast(w.joined({first, w("Shape", {x}, {{"start", 3}})}, 0), {});
     }},
    {"WholeSliceBesideAnEmptyOne", "Abs Neg",
     [](const Writer& w) {
       const ValueId x = w("Abs", {w.x});
       const auto rows = [&](int64_t first, int64_t end) {
         return w("Slice", {x, w.b.integers({first}), w.b.integers({end}), w.b.integers({2})});
       };
       return w("Neg", {w.joined({rows(0, 4), rows(4, 9)}, 2)});
     }},
    {"ReversingSlice", "Slice",
     [](const Writer& w) {
       return w("Slice", {w.x, w.b.integers({3}), w.b.integers({-9}), w.b.integers({2}), w.b.integers({-1})});
     }},
    {"Swish", "Swish",
     [](const Writer& w) { return w("Mul", {w("Sigmoid", {w.with("Mul", w.x, 1.702)}), w.x}); }},
    {"GateOfAnotherValue", "Abs Sigmoid Mul",
     [](const Writer& w) { return w("Mul", {w("Sigmoid", {w("Abs", {w.x})}), w.x}); }},
    {"HardSwish", "HardSwish",
     [](const Writer& w) {
       return w.with(
           "Div", w("Mul", {w.x, w("Clamp", {w.with("Add", w.x, 3)}, {{"alpha", 0.0}, {"beta", 6.0}})}), 6);
     }},
    {"HardSigmoidWithAnotherSlope", "HardSigmoid Mul",
     [](const Writer& w) { return w("Mul", {w.x, w("HardSigmoid", {w.x})}); }},
    {"Gelu", "Gelu",
     [](const Writer& w) {
       return w.with("Mul", w("Mul", {w.x, w.with("Add", w("Erf", {w.with("Div", w.x, std::sqrt(2))}), 1)}),
                     0.5);
     }},
    {"GeluTanh", "GeluTanh",
     [](const Writer& w) {
       const ValueId inner =
           w.with("Mul", w("Add", {w.x, w.with("Mul", w.with("Pow", w.x, 3), 0.044715)}), 0.7978845608);
       return w("Mul", {w.with("Mul", w.x, 0.5), w.with("Add", w("Tanh", {inner}), 1)});
     }},
    {"LayerNorm", "LayerNorm",
     [](const Writer& w) {
       const ValueId d = w("Sub", {w.x, w.mean(w.x)});
       const ValueId unit = w("Div", {d, w("Sqrt", {w.with("Add", w.mean(w.with("Pow", d, 2)), 1e-3)})});
       return w("Add", {w("Mul", {unit, w.weights({4})}), w.weights({4})});
     }},
    {"LayerNormAsTensorFlowSpellsIt", "LayerNorm",
     [](const Writer& w) {
       const ValueId mean = w.mean(w.x, 3);
       const ValueId variance = w.mean(w("Square", {w("Sub", {w.x, mean})}), 3);
       const ValueId factor = w("Mul", {w("Rsqrt", {w.with("Add", variance, 1e-3)}), w.weights({4})});
       return w("Add", {w("Mul", {w.x, factor}), w("Sub", {w.weights({4}), w("Mul", {mean, factor})})});
     }},
    {"LayerNormWithFlatStatistics", "LayerNorm",
     [](const Writer& w) { return w.flat_layer_norm({0, 3}, {1, 4, 4, 1}); }},
    {"FlatStatisticsOfColumns", kFlatNorm,
     [](const Writer& w) { return w.flat_layer_norm({0, 2}, {1, 4, 4, 1}); }},
    {"FlatStatisticsPutBackAcross", kFlatNorm,
     [](const Writer& w) { return w.flat_layer_norm({0, 3}, {1, 4, 1, 4}); }},
    {"RmsNorm", "RmsNorm",
     [](const Writer& w) {
       return w("Mul", {w.x, w("Rsqrt", {w.with("Add", w.mean(w("Mul", {w.x, w.x})), 1e-3)})});
     }},
    {"RmsNormWithItsScaleOnTheFactor", "RmsNorm",
     [](const Writer& w) {
       const ValueId root = w("Rsqrt", {w.with("Add", w.mean(w("Square", {w.x})), 1e-3)});
       return w("Mul", {w("Mul", {w.weights({4}), root}), w.x});
     }},
    {"RmsNormWithFlatStatistics", "RmsNorm", [](const Writer& w) { return w.flat_rms_norm({1, 4, 4, 1}); }},
    {"FlatRootPutBackAcross", "Square ReduceMean Add Sqrt Reshape Div",
     [](const Writer& w) { return w.flat_rms_norm({1, 4, 1, 4}); }},
    {"MeanThatDropsItsAxis", "Square ReduceMean Sqrt Div",
     [](const Writer& w) {
       return w("Div", {w.x, w("Sqrt", {w("ReduceMean", {w("Square", {w.x}), w.b.integers({-1})})})});
     }},
    {"OffsetPutBackAcross", "ReduceMean Sub Square ReduceMean Add Rsqrt Mul Sub Reshape Mul Add",
     [](const Writer& w) {
       const ValueId mean = w.mean(w.x);
       const ValueId factor = w("Rsqrt", {w.with("Add", w.mean(w("Square", {w("Sub", {w.x, mean})})), 1e-3)});
       const ValueId offset = w.reshape(w("Sub", {w.number(0), w("Mul", {mean, factor})}), {1, 4, 1, 4});
       return w("Add", {w("Mul", {w.x, factor}), offset});
     }},
    {"ExponentThatAddsAnAxis", "Square ReduceMean Pow Mul",
     [](const Writer& w) {
       const ValueId exponent = add(w.b, floats({1, 1, 1, 1, 1}, {-0.5}).fixed());
       return w("Mul", {w.x, w("Pow", {w.mean(w("Square", {w.x})), exponent})});
     }},
    {"NormWithAWiderScale", "ReduceMean RmsNorm",
     [](const Writer& w) {
       return w("Mul", {w("RmsNorm", {w.mean(w.x)}, {{"axis", -1}, {"epsilon", 0.5}}), w.weights({3})});
     }},
    {"AttentionWithAWiderMask", "ReduceMean Attention",
     [](const Writer& w) {
       const ValueId row = w.mean(w.x, 2);
       const ValueId masked = w("Add", {w("MatMul", {row, row}, {{"transpose_b", 1}}), w.weights({3, 4})});
       return w("MatMul", {w("Softmax", {masked}, {{"axis", -1}}), w.x});
     }},
    {"NormOverAnInnerAxis", "Square ReduceMean Sqrt Div",
     [](const Writer& w) { return w("Div", {w.x, w("Sqrt", {w.mean(w("Square", {w.x}), 1)})}); }},
    {"Attention", "Abs Attention",
     [](const Writer& w) {
       const ValueId masked = w("Add", {w.with("Div", w.scores(), 2), w.weights({4})});
       return w("MatMul", {w("Softmax", {masked}, {{"axis", 3}}), w.x});
     }},
    {"AttentionThatBlanksMaskedRows", "Abs Attention Sub ReduceSum NotEqual Select",
     [](const Writer& w) {
       const ValueId mask = add(w.b, floats({4, 1}, {0, -INFINITY, 0, 0}).fixed());
       const ValueId p = w("Softmax", {w("Add", {w.scores(), mask})}, {{"axis", -1}});
       return w("MatMul", {w("Select", {w("NotEqual", {p, p}), w.number(0), p}), w.x});
     }},
    {"AttentionWithMergedBatchAxes", "Reshape Abs Reshape Reshape Reshape Attention Reshape",
     [](const Writer& w) { return w.flat_attention({2, 2, 4, 4}); }},
    {"SoftmaxOverMergedRows", "Reshape Abs MatMul Reshape Add Softmax Reshape MatMul",
     [](const Writer& w) { return w.flat_attention({2, 2, 2, 8}); }},
    {"AttentionInShiftedWindows", "Abs Attention",
     [](const Writer& w) {
       const ValueId windows = w.reshape(w("Add", {w.scores(), w.weights({4, 4})}), {-1, 2, 2, 4, 4});
       const ValueId masked = w.reshape(w("Add", {windows, w.weights({2, 1, 4, 4})}), {-1, 4, 4, 4});
       return w("MatMul", {w("Softmax", {masked}, {{"axis", -1}}), w.x});
     }},
    {"GroupNormAsPyTorchExportsIt", "GroupNorm",
     [](const Writer& w) {
       return w("Add", {w("Mul", {w.group_norm({1, 2, -1}, {1, 4, 4, 4}), w.weights({4, 1, 1})}),
                        w.weights({1, 4, 1, 1})});
     }},
    {"GroupNormWithAGainPerColumn", "GroupNorm Mul",
     [](const Writer& w) { return w("Mul", {w.group_norm({1, 2, -1}, {1, 4, 4, 4}), w.weights({4})}); }},
    {"GroupsThatCutChannels", "Reshape GroupNorm Reshape",
     [](const Writer& w) { return w.group_norm({1, 8, -1}, {1, 4, 4, 4}); }},
    {"GroupsPutBackInAnotherShape", "Reshape GroupNorm Reshape",
     [](const Writer& w) { return w.group_norm({1, 2, -1}, {1, 4, 2, 8}); }},
    {"MixingAfterEnlarging", "Conv Resize Swish",
     [](const Writer& w) {
       return w("Swish", {w.mixed(w.resized(w.x, {1, 4, 7, 9}, "cubic"), 4, 3)}, {{"alpha", 1.5}});
     }},
    {"MixingAfterShrinking", "Resize Conv",
     [](const Writer& w) { return w.mixed(w.resized(w.x, {1, 4, 2, 3}), 4, 3); }},
    {"MixingAfterResizingChannels", "Resize Conv",
     [](const Writer& w) { return w.mixed(w.resized(w.x, {1, 8, 8, 8}), 8, 3); }},
    {"MixingBeforeARounding", "Resize Conv Floor",
     [](const Writer& w) { return w("Floor", {w.mixed(w.resized(w.x, {1, 4, 8, 8}), 4, 3)}); }},
    {"MixingOfScales", "Reshape Conv Abs Conv Resize Concat Conv Add Identity",
     [](const Writer& w) {
       const ValueId coarse = w.mixed(w.reshape(w.x, {1, 16, 2, 2}), 16, 64);
       const ValueId scales =
           w("Concat", {w.x, w.resized(coarse, {1, 64, 4, 4}, "nearest"), w("Abs", {w.x})}, {{"axis", 1}});
       return w.mixed(scales, 72, 5);
     }},
    {"MixingOfProjectedTokens", "Reshape MatMul Transpose Reshape Resize Identity",
     [](const Writer& w) { return w.mixed(w.resized(w.projected(), {1, 64, 4, 16}), 64, 5); }},
    {"MixingOfActivatedTokens", "Reshape MatMul Transpose Reshape Conv Resize Identity",
     [](const Writer& w) {
       return w.mixed(w.resized(w.projected({{"activation", "Tanh"}}), {1, 64, 4, 16}), 64, 5);
     }},
    {"OneHotTimesAMatrix", "Reshape Mul Cast Squeeze Min Max Gather",
     [](const Writer& w) { return w("MatMul", {w.one_hot({0, 1, 2}), w.weights({3, 5})}); }},
    {"RowsOfAOneHotTimesATranspose", "Reshape Mul Cast Reshape Min Max Gather",
     [](const Writer& w) {
       return w("MatMul", {w.reshape(w.one_hot({0, 1, 2}), {-1, 3}), w.weights({5, 3})},
                {{"transpose_b", 1}});
     }},
    {"OneHotOfOtherClasses", "Reshape Mul Cast Equal Cast MatMul",
     [](const Writer& w) { return w("MatMul", {w.one_hot({0, 2, 2}), w.weights({3, 5})}); }},
    {"PixelShuffle", "Conv DepthToSpace",
     [](const Writer& w) {
       return w("DepthToSpace", {w.mixed(w.x, 4, 12)},
                {{"block", 2}, {"channels_first", 1}, {"channel_major", 1}});
     }},
    {"QuantizedShuffle", "Cast Cast Concat Reshape Transpose Cast",
     [](const Writer& w) {
       const ValueId first = w.rounded(w.x);
       const ValueId both = w("Concat", {first, w.rounded(w.x, -7)}, {{"axis", 1}});
       return w.rounded(w("Transpose", {w.reshape(both, {2, 4, 16})}), 5);
     }},
    {"SoftmaxOverQueries", "Abs MatMul Softmax MatMul",
     [](const Writer& w) { return w("MatMul", {w("Softmax", {w.scores()}, {{"axis", 2}}), w.x}); }},
    {"QuantizedConvAndRelu", "Cast Conv Cast",
     [](const Writer& w) { return w.rounded(w("Clamp", {w.conv(w.rounded(w.x))}, {{"alpha", 0.0}})); }},
    {"QuantizedAddAndImpliedRelu", "Cast Add Cast",
     [](const Writer& w) {
       const ValueId x = w.rounded(w.x);
       return w.rounded(w("Clamp", {w("Add", {x, x})}, {{"alpha", 0.0}}), -128);
     }},
};

std::string operators_of(const Module& module) {
  std::string names;
  for (const Node& node : module.graphs[0].nodes) names += (names.empty() ? "" : " ") + node.op;
  return names;
}

TEST(Simplify, LeavesTheExpectedOperatorsAndTheSameResults) {
  const Array x = noise({1, 4, 4, 4}, 1);
  const SessionOptions reference{.backends = {Backend::reference()}};
  for (const Case& test : kCases) {
    SCOPED_TRACE(test.name);
    const Result<Model> original =
        build_model([&](GraphBuilder& b) { b.output(test.write({b, add(b, x)})); });
    ASSERT_TRUE(original) << original.error().message();
    Module module = LoadedModel::of(*original).module;
    simplify(module);

    EXPECT_EQ(operators_of(module), test.remaining);
    const Result<std::vector<Array>> expected = run_model(original, {x}, reference);
    ASSERT_TRUE(expected) << expected.error().message();
    EXPECT_TRUE(
        arrays_match(run_model(LoadedModel::create(std::move(module), ""), {x}, reference), *expected));
  }
}

TEST(Simplify, ExtendsTheConcatenationsOfADenselyConnectedBlock) {
  const Array x = noise({1, 4, 4, 4}, 1);
  for (const bool prepends : {false, true}) {
    const Result<Model> original = build_model([&](GraphBuilder& b) {
      const Writer w{b, add(b, x)};
      Ids parts{w.x};
      for (int64_t channels = 4; channels < 20; channels += 4)
        parts.insert(prepends ? parts.begin() : parts.end(),
                     w("Tanh", {w.mixed(w.joined(parts), channels, 4)}));
      b.output(w.joined(parts));
    });
    Module module = LoadedModel::of(*original).module;
    simplify(module);
    EXPECT_EQ(module.graphs[0].nodes.back().inputs.size(), prepends ? 5 : 2);
    EXPECT_TRUE(
        arrays_match(run_model(LoadedModel::create(std::move(module), ""), {x}), *run_model(original, {x})));
  }
}

// Folding the factor into a Swish would round it to float32, while a softmax has no constant to round.
TEST(Simplify, KeepsTheDigitsOfFloat64) {
  constexpr double kFactor = 1.702;
  const Array x = array_of(DataType::kFloat64, {2}, {1, 2});
  Module module =
      LoadedModel::of(*build_model([&](GraphBuilder& b) {
        const Writer w{b, add(b, x)};
        b.output(w("Mul", {w("Sigmoid", {w("Mul", {w.x, b.scalar(x.type.data, kFactor)})}), w.x}));
        const auto along_rows = [&](const char* op, ValueId a) {
          return w(op, {a, b.integers({0})}, {{"keep_axes", 1}});
        };
        const ValueId powers = w("Exp", {w("Sub", {w.x, along_rows("ReduceMax", w.x)})});
        b.output(w("Div", {powers, along_rows("ReduceSum", powers)}));
      })).module;
  simplify(module);
  EXPECT_EQ(operators_of(module), "Mul Sigmoid Mul Softmax");
  const Result<std::vector<Array>> outputs = run_model(LoadedModel::create(std::move(module), ""), {x});
  ASSERT_TRUE(outputs) << outputs.error().message();
  EXPECT_NEAR((*outputs)[0].values[0], 1 / (1 + std::exp(-kFactor)), 1e-14);
  EXPECT_NEAR((*outputs)[1].values[0], 1 / (1 + std::exp(1.0)), 1e-14);
}

}  // namespace
}  // namespace linnet::test
