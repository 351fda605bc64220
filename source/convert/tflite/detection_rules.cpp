// Non-maximum suppression, and the post-processing that SSD detectors end with.
//
// TFLite gives these results a fixed size and fills the unused rows with zeros, so they are masked and
// never cut: no shape here depends on data.

// Otherwise FlexBuffers needs a library, to parse numbers that are never read from text here.
#define FLATBUFFERS_LOCALE_INDEPENDENT 0
#include <flatbuffers/flexbuffers.h>

#include <cfloat>
#include <cmath>

#include "convert/tflite/rules.h"

namespace linnet::tflite {
namespace {

using enum DataType;

// Rows of a suppression's result. Those that are not `valid` refer to box 0 of class 0.
struct Selection {
  ValueId boxes;
  ValueId classes;
  ValueId valid;
  ValueId count;
};

// `x` with zeros in the rows that are not valid.
ValueId masked(Formula& f, ValueId x, ValueId valid) {
  return f.op("Select", {f.along(valid, x, 0), x, f.number(x, 0)});
}

// `boxes` is [n, 4] and `scores` [classes, n]. There are `limit` rows for each class.
Selection suppress(Formula& f, ValueId boxes, ValueId scores, ValueId limit, ValueId iou,
                   ValueId least_score) {
  enum { kBatchColumn, kClassColumn, kBoxColumn };
  const std::vector<ValueId> results = f.builder().op_with_outputs(
      "NonMaxSuppression", 2, {f.unsqueeze(boxes, 0), f.unsqueeze(scores, 0), limit, iou, least_score});
  const ValueId row_count = f.op("Mul", {limit, f.size(scores, 0)});
  const ValueId valid = f.op("Less", {f.range(row_count), results[1]});
  const ValueId rows = masked(f, f.fit(results[0], 0, row_count), valid);
  return {f.pick(rows, 1, kBoxColumn), f.pick(rows, 1, kClassColumn), valid, results[1]};
}

enum SuppressionInput { kBoxes, kScores, kLimit, kIou, kLeastScore, kSigma };

// TFLite suppresses a box whose overlap equals the threshold, so the threshold moves down one step.
Selection hard_suppression(SourceNode& node) {
  const ValueId iou = node.op("Mul", {node.input(kIou), node.number(node.input(kIou), 1 - FLT_EPSILON / 2)});
  return suppress(node, node.input(kBoxes), node.unsqueeze(node.input(kScores), 0),
                  node.list(node.input(kLimit)), iou, node.input(kLeastScore));
}

void non_max_suppression_v4(SourceNode& node, std::string_view) {
  const Selection selection = hard_suppression(node);
  node.set_output(selection.boxes, 0);
  node.set_output(node.reshape(selection.count, {}), 1);
}

// The overlap of one box with each of `boxes`, all as ordered corners.
ValueId intersection_over_union(Formula& f, ValueId box, ValueId boxes) {
  const auto low = [&](ValueId x) { return f.slice(x, -1, 0, 2); };
  const auto high = [&](ValueId x) { return f.slice(x, -1, 2, 4); };
  const auto area = [&](ValueId from, ValueId to) {
    return f.op("ReduceProduct", {f.clamp(f.op("Sub", {to, from}), 0, INFINITY), f.integers({-1})});
  };
  const ValueId shared = area(f.op("Max", {low(box), low(boxes)}), f.op("Min", {high(box), high(boxes)}));
  const ValueId both = f.op("Add", {area(low(box), high(box)), area(low(boxes), high(boxes))});
  return f.op("Div", {shared, f.op("Max", {f.op("Sub", {both, shared}), f.number(shared, FLT_MIN)})});
}

// Picks the best box, and lowers the others' scores by how much they overlap it. Those that are out of the
// running score minus infinity.
std::vector<ValueId> soft_suppression_step(Formula& f, ValueId, std::span<const ValueId> given) {
  enum { kLiveScores, kCorners, kMostOverlap, kThreshold, kDecay };
  const ValueId scores = given[kLiveScores];
  const ValueId best = f.op("ArgMax", {scores, f.integer(0)});
  const ValueId iou = intersection_over_union(f, f.gather(given[kCorners], best), given[kCorners]);
  const ValueId others = f.op("NotEqual", {f.range(f.shape(scores)), best});
  const ValueId apart = f.op("Less", {iou, given[kMostOverlap]});
  const ValueId stays =
      f.op("And", {f.op("And", {others, apart}), f.op("Less", {given[kThreshold], scores})});
  const ValueId lowered =
      f.op("Mul", {scores, f.op("Exp", {f.op("Mul", {f.op("Square", {iou}), given[kDecay]})})});
  return {f.op("Select", {stays, lowered, f.number(scores, -INFINITY)}), best, f.gather(scores, best)};
}

void non_max_suppression_v5(SourceNode& node, std::string_view) {
  // One more box, which is never picked, gives an empty list something to index.
  const ValueId rows = node.op("Add", {node.size(node.input(kScores), 0), node.integer(1)});
  const ValueId scores = node.fit(node.input(kScores), 0, rows, node.number(node.input(kScores), -INFINITY));
  const auto set_results = [&](const Selection& selection, ValueId best_scores) {
    node.set_output(selection.boxes, 0);
    node.set_output(masked(node, best_scores, selection.valid), 1);
    node.set_output(node.reshape(selection.count, {}), 2);
  };
  const ValueId sigma = node.input(kSigma);
  if (node.builder().value(sigma).constant && node.constant_scalar(kSigma) == 0) {
    const Selection selection = hard_suppression(node);
    return set_results(selection, node.gather(scores, selection.boxes));
  }

  const std::vector<ValueId> points = node.split(node.fit(node.input(kBoxes), 0, rows), 1, 2);
  const ValueId corners = node.concat({node.op("Min", points), node.op("Max", points)}, 1);
  const ValueId decay =
      node.op("Select", {node.cast(sigma, kBool), node.op("Div", {node.number(sigma, -0.5), sigma}), sigma});
  const std::vector<ValueId> picks =
      node.repeat(node.input(kLimit), {scores, corners, node.input(kIou), node.input(kLeastScore), decay}, 1,
                  [](auto&&... arguments) { return soft_suppression_step(arguments...); });
  const ValueId valid = node.op("Less", {node.input(kLeastScore), picks[2]});
  set_results({masked(node, picks[1], valid), kNoValue, valid, node.sum(node.cast(valid, kInt32), 0)},
              picks[2]);
}

struct Settings {
  int64_t detections;
  int64_t classes;
  int64_t classes_per_detection;
  int64_t detections_per_class;
  bool per_class;
  float least_score;
  float iou;
  // For y, x, height and width.
  std::array<float, 4> scales;
};

Result<Settings> read_settings(const std::string& text) {
  constexpr int32_t kDefaultDetectionsPerClass = 100;
  // A copy, for its alignment.
  const std::vector<uint8_t> bytes(text.begin(), text.end());
  std::vector<uint8_t> visited;
  if (!flexbuffers::VerifyBuffer(bytes.data(), bytes.size(), &visited) ||
      !flexbuffers::GetRoot(bytes).IsMap()) {
    return fail(ErrorCode::kAttribute, "its options are not a FlexBuffer map");
  }
  const flexbuffers::Map map = flexbuffers::GetRoot(bytes).AsMap();
  const auto real = [&](const char* key) {
    return map[key].IsNumeric() || map[key].IsBool() ? map[key].AsFloat() : 0;
  };
  const auto count = [&](const char* key) { return map[key].IsIntOrUint() ? map[key].AsInt32() : 0; };
  const Settings settings{.detections = count("max_detections"),
                          .classes = count("num_classes"),
                          .classes_per_detection = count("max_classes_per_detection"),
                          .detections_per_class = map["detections_per_class"].IsNull()
                                                      ? kDefaultDetectionsPerClass
                                                      : count("detections_per_class"),
                          .per_class = real("use_regular_nms") != 0,
                          .least_score = real("nms_score_threshold"),
                          .iou = real("nms_iou_threshold"),
                          .scales = {real("y_scale"), real("x_scale"), real("h_scale"), real("w_scale")}};
  if (std::min({settings.detections, settings.classes, settings.classes_per_detection}) <= 0 ||
      (settings.per_class && settings.detections_per_class <= 0)) {
    return fail(ErrorCode::kAttribute, "its numbers of detections and classes must be positive");
  }
  return settings;
}

// Offsets from anchors, both as (y, x, height, width), become corners.
ValueId decode_boxes(SourceNode& node, const Settings& settings) {
  const ValueId scales = node.builder().constant(TensorView(std::span(settings.scales), {4}));
  const ValueId offsets = node.op("Div", {node.slice(node.squeeze(node.input(0), 0), 1, 0, 4), scales});
  const std::vector<ValueId> offset = node.split(offsets, 1, 2);
  const std::vector<ValueId> anchor = node.split(node.cast(node.input(2), kFloat32), 1, 2);
  const ValueId center = node.op("Add", {node.op("Mul", {offset[0], anchor[1]}), anchor[0]});
  const ValueId half =
      node.op("Mul", {node.op("Exp", {offset[1]}), node.op("Linear", {anchor[1]}, {{"alpha", 0.5}})});
  return node.concat({node.op("Sub", {center, half}), node.op("Add", {center, half})}, 1);
}

// One row per detection; `classes` and `scores` have a column per class that is reported.
struct Detections {
  Selection selection;
  ValueId scores;
};

Selection suppress(Formula& f, ValueId boxes, ValueId scores, int64_t limit, const Settings& settings) {
  // A score that equals the threshold passes.
  const float least_score = std::nextafter(settings.least_score, -INFINITY);
  return suppress(f, boxes, scores, f.integers({limit}), f.number(boxes, settings.iou),
                  f.number(boxes, least_score));
}

std::vector<ValueId> top(Formula& f, ValueId x, int64_t count) {
  return f.builder().op_with_outputs("TopK", 2, {x, f.integer(count)}, {{"axis", -1}});
}

// Boxes compete by their best class.
Detections detect_across_classes(Formula& f, ValueId boxes, ValueId scores, const Settings& settings) {
  const ValueId best = f.builder().op("ReduceMax", {scores, f.integers({1})});
  Selection selection = suppress(f, boxes, f.unsqueeze(best, 0), settings.detections, settings);
  const std::vector<ValueId> ranked = top(f, f.cast(f.gather(scores, selection.boxes), kFloat32),
                                          std::min(settings.classes_per_detection, settings.classes));
  selection.classes = ranked[1];
  return {selection, ranked[0]};
}

// Boxes compete within each class, and the best of all are kept.
Detections detect_per_class(Formula& f, ValueId boxes, ValueId scores, const Settings& settings) {
  const Selection all = suppress(f, boxes, f.transpose(scores, {1, 0}),
                                 std::min(settings.detections_per_class, settings.detections), settings);
  const ValueId places = f.concat({f.unsqueeze(all.boxes, 1), f.unsqueeze(all.classes, 1)}, 1);
  const ValueId never = f.number(boxes, -INFINITY);
  const ValueId rows = f.op("Max", {f.shape(all.valid), f.integer(settings.detections)});
  const ValueId candidates = f.op("Select", {all.valid, f.op("GatherNd", {scores, places}), never});
  const std::vector<ValueId> ranked = top(f, f.fit(candidates, 0, rows, never), settings.detections);
  const auto kept = [&](ValueId x) { return f.gather(f.fit(x, 0, rows), ranked[1]); };
  return {{kept(all.boxes), f.unsqueeze(kept(all.classes), 1), kept(all.valid),
           f.op("Min", {all.count, f.integer(settings.detections)})},
          f.unsqueeze(ranked[0], 1)};
}

void detection_postprocess(SourceNode& node, std::string_view) {
  const Result<Settings> settings = read_settings(node.options().bytes);
  if (!settings) return node.builder().set_error(settings.error());
  const ValueId boxes = decode_boxes(node, *settings);
  // Any column before the classes' is the background's.
  const ValueId scores = node.slice(node.squeeze(node.input(1), 0), 1, -settings->classes, kPastEnd);
  const Detections found =
      (settings->per_class ? detect_per_class : detect_across_classes)(node, boxes, scores, *settings);

  // Each detection takes a row for each of its classes: together if it has several, else at the end.
  const auto as_rows = [&](ValueId x, const std::vector<int64_t>& shape) {
    x = masked(node, node.cast(x, kFloat32), found.selection.valid);
    const int64_t per_detection = settings->classes_per_detection;
    return node.reshape(settings->per_class
                            ? node.fit(x, 0, node.integers({settings->detections * per_detection}))
                            : node.fit(x, 1, node.integers({per_detection})),
                        shape);
  };
  const ValueId repeated = node.fill(node.concat({node.shape(found.scores), node.integers({1})}),
                                     node.unsqueeze(node.gather(boxes, found.selection.boxes), 1));
  node.set_output(as_rows(repeated, {1, -1, 4}), 0);
  node.set_output(as_rows(found.selection.classes, {1, -1}), 1);
  node.set_output(as_rows(found.scores, {1, -1}), 2);
  node.set_output(node.cast(found.selection.count, kFloat32), 3);
}

constexpr Rule kRules[] = {
    {"NON_MAX_SUPPRESSION_V4", non_max_suppression_v4},
    {"NON_MAX_SUPPRESSION_V5", non_max_suppression_v5},
    {.type = "TFLite_Detection_PostProcess", .translate = detection_postprocess, .custom = true},
};

}  // namespace

std::span<const Rule> detection_rules() { return kRules; }

}  // namespace linnet::tflite
