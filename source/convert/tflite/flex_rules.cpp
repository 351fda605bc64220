// TensorFlow's own operators on tensors of numbers. A converter leaves one in a file if TFLite has no builtin
// for it, or none for its types or its rank.

#include <algorithm>

#include "base/data_types.h"
#include "convert/math_formulas.h"
#include "convert/tflite/custom_options.h"
#include "convert/tflite/rules.h"

namespace linnet::tflite {
namespace {

using enum DataType;

// The options of the builtins that stand for TensorFlow's operators. No name has two meanings among them.
Options builtin_options(const Attributes& given) {
  constexpr double kDefaultSlope = 0.2;
  const auto integer = [&](std::string_view name) { return static_cast<int32_t>(given.get_int(name)); };
  const std::span<const int64_t> squeezed = given.get_ints("squeeze_dims");
  return {.axis = integer(given.has("seq_dim") ? "seq_dim" : "axis"),
          .batch_axis = integer("batch_dim"),
          .size = integer("block_size"),
          .list = {squeezed.begin(), squeezed.end()},
          .alpha = static_cast<float>(given.get_float("alpha", kDefaultSlope)),
          .beta = 1,
          .masks = {integer("begin_mask"), integer("end_mask"), integer("ellipsis_mask"),
                    integer("new_axis_mask"), integer("shrink_axis_mask")},
          .keep_axes = given.get_bool("keep_dims"),
          .transpose_a = given.get_bool("adj_x") || given.get_bool("transpose_a"),
          .transpose_b = given.get_bool("adj_y") || given.get_bool("transpose_b"),
          .align_corners = given.get_bool("align_corners"),
          .half_pixel_centers = given.get_bool("half_pixel_centers"),
          .symmetric = given.get_string("mode") == "SYMMETRIC",
          .exclusive = given.get_bool("exclusive"),
          .reverse = given.get_bool("reverse")};
}

// For an operator that has the operands of the builtin `type`.
void builtin(SourceNode& node, std::string_view type) {
  const Attributes given = flex_attributes(node);
  check_channels_last(node, given);
  const Operator same{.type = std::string(type),
                      .inputs = node.source().inputs,
                      .outputs = node.source().outputs,
                      .options = builtin_options(given)};
  SourceNode translated(node.scope(), same);
  apply_rule(translated);
}

template <Term (*kFormula)(Term)>
void formula(SourceNode& node, std::string_view) {
  node.set_output(kFormula(node.input(0)));
}

Term selu(Term x) {
  constexpr double kAlpha = 1.6732632423543772, kScale = 1.0507009873554805;
  return op("Elu", {x}, {{"alpha", kAlpha}}) * kScale;
}

Term is_nan(Term x) { return op("NotEqual", {x, x}); }
Term is_infinite(Term x) { return equal(op("Abs", {x}), kInfinity); }
Term is_finite(Term x) { return op("Abs", {x}) < kInfinity; }
Term element_count(Term x) { return as_scalar(product(shape_of(x))); }
Term ones_like(Term x) { return filled(x, 1, shape_of(x)); }

// A count out of range stands for the nearest one in range.
void left_shift(SourceNode& node, std::string_view) {
  const Term count = clamp(node.input(1), 0, bit_width(node.output_type().data) - 1);
  node.set_output(op("ShiftLeft", {node.input(0), count}));
}

// The result is 0 wherever the second operand is.
void unless_zero(SourceNode& node, std::string_view target) {
  const Term result = op(target, node.inputs());
  node.set_output(where(equal(node.input(1), 0), 0, result));
}

void clip(SourceNode& node, std::string_view) {
  node.set_output(max(min(node.input(0), node.input(2)), node.input(1)));
}

void cumulative_product(SourceNode& node, std::string_view) {
  const Options options = builtin_options(flex_attributes(node));
  node.set_output(
      op("CumProduct", node.inputs(), {{"exclusive", options.exclusive}, {"reverse", options.reverse}}));
}

void concatenate(SourceNode& node, std::string_view) {
  std::vector<Term> parts = node.inputs();
  if (parts.size() < 2) return node.refuse(ErrorCode::kOperandCount, "it needs a part and an axis");
  parts.pop_back();
  node.set_output(concat(parts, node.constant_axis(node.input_count() - 1)));
}

void gather_slices(SourceNode& node, std::string_view) {
  node.set_output(
      op("Gather", {node.input(0), node.input(1)},
         {{"axis", node.constant_axis(2)}, {"batch_axes", flex_attributes(node).get_int("batch_dims")}}));
}

void einsum(SourceNode& node, std::string_view) {
  const Attributes given = flex_attributes(node);
  node.set_output(op("Einsum", node.inputs(), {{"equation", given.get_string("equation")}}));
}

// The inputs are the data, and lists of shifts and of their axes.
void roll(SourceNode& node, std::string_view) {
  Term x = node.input(0);
  const Term shifts = as_list(node.input(1));
  const std::optional<std::vector<double>> known = node.input(2).known_elements();
  const auto is_axis = [](double axis) { return axis >= -kMaxRank && axis < kMaxRank; };
  if (!known || known->size() > size_t{2} * kMaxRank || !std::ranges::all_of(*known, is_axis))
    return node.refuse(ErrorCode::kUnsupported, "input 2 must be a short constant list of axes");
  for (int64_t entry = 0; entry < std::ssize(*known); ++entry) {
    const auto axis = static_cast<int64_t>((*known)[entry]);
    const Term size = size_of(x, axis);
    const Term shift = gather(shifts, entry);
    // A constant shift makes two slices. Any other is data to a gather, so that one plan serves all.
    if (node.input(1).is_constant()) {
      const Term cut = binary("FloorMod", 0 - shift, max(size, 1));
      x = concat({slice(x, axis, cut, kToEnd), slice(x, axis, 0, cut)}, axis);
    } else {
      x = gather(x, binary("FloorMod", iota(size) - shift, size), axis);
    }
  }
  node.set_output(x);
}

// Keeps as many diagonals below and above the main one as the inputs say, or all for a negative count.
void band_part(SourceNode& node, std::string_view) {
  const Term x = node.input(0);
  const Term rows = unsqueeze(iota(size_of(x, -2)), {1});
  const Term columns = iota(size_of(x, -1));
  const auto reach = [&](int input, Term most) {
    const Term count = cast(node.input(input), kInt64);
    return where(count < 0, most, min(count, most));
  };
  const Term inside =
      binary("And", rows - reach(1, size_of(x, -2)) <= columns, columns <= rows + reach(2, size_of(x, -1)));
  node.set_output(where(inside, x, 0));
}

void inverse(SourceNode& node, std::string_view) {
  Term x = node.input(0);
  if (flex_attributes(node).get_bool("adjoint")) x = transpose(x, {iota(rank_of(x) - 2), -1, -2});
  node.set_output(op("Inverse", {x}));
}

// The outputs after the first serve training. Otherwise they repeat the statistics.
void batch_norm(SourceNode& node, std::string_view) {
  enum Input { kX, kScale, kOffset, kMean, kVariance };
  constexpr double kUsualEpsilon = 1e-4;
  const Attributes given = flex_attributes(node);
  check_channels_last(node, given);
  if (given.get_int("is_training", 1) != 0)
    return node.refuse(ErrorCode::kUnsupported, "it is set for training; convert the model for inference");
  const Term factor =
      node.input(kScale) * op("Rsqrt", {node.input(kVariance) + given.get_float("epsilon", kUsualEpsilon)});
  node.set_output((node.input(kX) - node.input(kMean)) * factor + node.input(kOffset), 0);
  for (int index = 1; index < node.output_count(); ++index)
    node.set_output(node.input(index % 2 == 1 ? kMean : kVariance), index);
}

void scatter(SourceNode& node, std::string_view combine) {
  node.set_output(op("ScatterNd", node.inputs(), {{"combine", combine}}));
}

void scatter_difference(SourceNode& node, std::string_view) {
  node.set_output(
      op("ScatterNd", {node.input(0), node.input(1), op("Neg", {node.input(2)})}, {{"combine", "Add"}}));
}

constexpr Rule kRules[] = {
    {"FlexAbs", builtin, "ABS"},
    {"FlexAcos", direct, "Acos"},
    {"FlexAcosh", direct, "Acosh"},
    {"FlexAdd", builtin, "ADD"},
    {"FlexAddN", builtin, "ADD_N"},
    {"FlexAddV2", builtin, "ADD"},
    {"FlexAll", builtin, "REDUCE_ALL"},
    {"FlexAny", builtin, "REDUCE_ANY"},
    {"FlexArgMax", builtin, "ARG_MAX"},
    {"FlexArgMin", builtin, "ARG_MIN"},
    {"FlexAsin", direct, "Asin"},
    {"FlexAsinh", direct, "Asinh"},
    {"FlexAtan", direct, "Atan"},
    {"FlexAtan2", builtin, "ATAN2"},
    {"FlexAtanh", direct, "Atanh"},
    {"FlexBatchMatMul", builtin, "BATCH_MATMUL"},
    {"FlexBatchMatMulV2", builtin, "BATCH_MATMUL"},
    {"FlexBatchMatMulV3", builtin, "BATCH_MATMUL"},
    {"FlexBatchToSpaceND", builtin, "BATCH_TO_SPACE_ND"},
    {"FlexBitcast", builtin, "BITCAST"},
    {"FlexBitwiseAnd", direct, "And"},
    {"FlexBitwiseOr", direct, "Or"},
    {"FlexBitwiseXor", builtin, "BITWISE_XOR"},
    {"FlexBroadcastArgs", builtin, "BROADCAST_ARGS"},
    {"FlexBroadcastTo", builtin, "BROADCAST_TO"},
    {"FlexCast", builtin, "CAST"},
    {"FlexCeil", builtin, "CEIL"},
    {"FlexClipByValue", clip},
    {"FlexConcatV2", concatenate},
    {"FlexCos", builtin, "COS"},
    {"FlexCosh", direct, "Cosh"},
    {"FlexCumprod", cumulative_product},
    {"FlexCumsum", builtin, "CUMSUM"},
    {"FlexDepthToSpace", builtin, "DEPTH_TO_SPACE"},
    {"FlexDiv", builtin, "DIV"},
    {"FlexDivNoNan", unless_zero, "Div"},
    {"FlexEinsum", einsum},
    {"FlexElu", builtin, "ELU"},
    {"FlexEnsureShape", direct, "Identity"},
    {"FlexEqual", builtin, "EQUAL"},
    {"FlexErf", direct, "Erf"},
    {"FlexExp", builtin, "EXP"},
    {"FlexExpandDims", builtin, "EXPAND_DIMS"},
    {"FlexExpm1", formula<exp_minus_one>},
    {"FlexFill", builtin, "FILL"},
    {"FlexFloor", builtin, "FLOOR"},
    {"FlexFloorDiv", builtin, "FLOOR_DIV"},
    {"FlexFloorMod", builtin, "FLOOR_MOD"},
    {"FlexFusedBatchNormV3", batch_norm},
    {"FlexGatherNd", builtin, "GATHER_ND"},
    {"FlexGatherV2", gather_slices},
    {"FlexGreater", builtin, "GREATER"},
    {"FlexGreaterEqual", builtin, "GREATER_EQUAL"},
    {"FlexIdentity", direct, "Identity"},
    {"FlexInv", direct, "Reciprocal"},
    {"FlexInvert", direct, "Not"},
    {"FlexIsFinite", formula<is_finite>},
    {"FlexIsInf", formula<is_infinite>},
    {"FlexIsNan", formula<is_nan>},
    {"FlexLeakyRelu", builtin, "LEAKY_RELU"},
    {"FlexLeftShift", left_shift},
    {"FlexLess", builtin, "LESS"},
    {"FlexLessEqual", builtin, "LESS_EQUAL"},
    {"FlexLog", builtin, "LOG"},
    {"FlexLog1p", formula<log_of_one_plus>},
    {"FlexLogSoftmax", builtin, "LOG_SOFTMAX"},
    {"FlexLogicalAnd", builtin, "LOGICAL_AND"},
    {"FlexLogicalNot", builtin, "LOGICAL_NOT"},
    {"FlexLogicalOr", builtin, "LOGICAL_OR"},
    {"FlexMatMul", builtin, "BATCH_MATMUL"},
    {"FlexMatrixBandPart", band_part},
    {"FlexMatrixDeterminant", direct, "Det"},
    {"FlexMatrixInverse", inverse},
    {"FlexMax", builtin, "REDUCE_MAX"},
    {"FlexMaximum", builtin, "MAXIMUM"},
    {"FlexMean", builtin, "MEAN"},
    {"FlexMin", builtin, "REDUCE_MIN"},
    {"FlexMinimum", builtin, "MINIMUM"},
    {"FlexMirrorPad", builtin, "MIRROR_PAD"},
    {"FlexMod", direct, "Mod"},
    {"FlexMul", builtin, "MUL"},
    {"FlexMulNoNan", unless_zero, "Mul"},
    {"FlexNeg", builtin, "NEG"},
    {"FlexNotEqual", builtin, "NOT_EQUAL"},
    {"FlexOnesLike", formula<ones_like>},
    {"FlexPack", builtin, "PACK"},
    {"FlexPad", builtin, "PAD"},
    {"FlexPadV2", builtin, "PADV2"},
    {"FlexPow", builtin, "POW"},
    {"FlexProd", builtin, "REDUCE_PROD"},
    {"FlexRange", builtin, "RANGE"},
    {"FlexRank", builtin, "RANK"},
    {"FlexRealDiv", builtin, "DIV"},
    {"FlexReciprocal", direct, "Reciprocal"},
    {"FlexRelu", builtin, "RELU"},
    {"FlexRelu6", builtin, "RELU6"},
    {"FlexReshape", builtin, "RESHAPE"},
    {"FlexResizeBilinear", builtin, "RESIZE_BILINEAR"},
    {"FlexResizeNearestNeighbor", builtin, "RESIZE_NEAREST_NEIGHBOR"},
    {"FlexReverseSequence", builtin, "REVERSE_SEQUENCE"},
    {"FlexReverseV2", builtin, "REVERSE_V2"},
    {"FlexRightShift", builtin, "RIGHT_SHIFT"},
    {"FlexRint", builtin, "ROUND"},
    {"FlexRoll", roll},
    {"FlexRound", builtin, "ROUND"},
    {"FlexRsqrt", builtin, "RSQRT"},
    {"FlexScatterNd", builtin, "SCATTER_ND"},
    {"FlexSegmentSum", builtin, "SEGMENT_SUM"},
    {"FlexSelect", builtin, "SELECT"},
    {"FlexSelectV2", builtin, "SELECT_V2"},
    {"FlexSelu", formula<selu>},
    {"FlexShape", builtin, "SHAPE"},
    {"FlexSigmoid", builtin, "LOGISTIC"},
    {"FlexSign", builtin, "SIGN"},
    {"FlexSin", builtin, "SIN"},
    {"FlexSinh", direct, "Sinh"},
    {"FlexSize", formula<element_count>},
    {"FlexSlice", builtin, "SLICE"},
    {"FlexSnapshot", direct, "Identity"},
    {"FlexSoftmax", builtin, "SOFTMAX"},
    {"FlexSoftplus", direct, "Softplus"},
    {"FlexSoftsign", formula<softsign>},
    {"FlexSpaceToBatchND", builtin, "SPACE_TO_BATCH_ND"},
    {"FlexSpaceToDepth", builtin, "SPACE_TO_DEPTH"},
    {"FlexSplit", builtin, "SPLIT"},
    {"FlexSplitV", builtin, "SPLIT_V"},
    {"FlexSqrt", builtin, "SQRT"},
    {"FlexSquare", builtin, "SQUARE"},
    {"FlexSquaredDifference", builtin, "SQUARED_DIFFERENCE"},
    {"FlexSqueeze", builtin, "SQUEEZE"},
    {"FlexStopGradient", direct, "Identity"},
    {"FlexStridedSlice", builtin, "STRIDED_SLICE"},
    {"FlexSub", builtin, "SUB"},
    {"FlexSum", builtin, "SUM"},
    {"FlexTan", direct, "Tan"},
    {"FlexTanh", builtin, "TANH"},
    {"FlexTensorScatterAdd", scatter, "Add"},
    {"FlexTensorScatterMax", scatter, "Max"},
    {"FlexTensorScatterMin", scatter, "Min"},
    {"FlexTensorScatterSub", scatter_difference},
    {"FlexTensorScatterUpdate", scatter},
    {"FlexTile", builtin, "TILE"},
    {"FlexTopKV2", builtin, "TOPK_V2"},
    {"FlexTranspose", builtin, "TRANSPOSE"},
    {"FlexTruncateMod", direct, "Mod"},
    {"FlexUnique", builtin, "UNIQUE"},
    {"FlexUnpack", builtin, "UNPACK"},
    {"FlexUnsortedSegmentMax", builtin, "UNSORTED_SEGMENT_MAX"},
    {"FlexUnsortedSegmentMin", builtin, "UNSORTED_SEGMENT_MIN"},
    {"FlexUnsortedSegmentProd", builtin, "UNSORTED_SEGMENT_PROD"},
    {"FlexUnsortedSegmentSum", builtin, "UNSORTED_SEGMENT_SUM"},
    {"FlexWhere", builtin, "WHERE"},
    {"FlexZerosLike", builtin, "ZEROS_LIKE"},
};

}  // namespace

std::span<const Rule> flex_rules() { return kRules; }

}  // namespace linnet::tflite
