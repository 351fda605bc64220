// Non-maximum suppression, and the post-processing that SSD detectors end with.
//
// TFLite gives these results a fixed size and fills the unused rows with zeros, so they are masked and
// never cut: no shape here depends on data.

#include <cfloat>
#include <cmath>

#include "convert/tflite/custom_options.h"
#include "convert/tflite/rules.h"

namespace linnet::tflite {
namespace {

using enum DataType;

// Rows of a suppression's result. Those that are not `valid` refer to box 0 of class 0.
struct Selection {
  Term boxes;
  Term classes;
  Term valid;
  Term count;
  Term scores{};
};

// `x` with zeros in the rows that are not valid.
Term masked(Term x, Term valid) { return where(along_axis(valid, x, 0), x, 0); }

// `boxes` is [n, 4] and `scores` [classes, n]. There are `limit` rows for each class.
Selection suppress(Term boxes, Term scores, Term limit, Term iou, Term least_score, Term sigma = {}) {
  enum { kBatchColumn, kClassColumn, kBoxColumn };
  const std::vector<Term> results =
      op_with_outputs("NonMaxSuppression", 3,
                      {unsqueeze(boxes, {0}), unsqueeze(scores, {0}), limit, iou, least_score, sigma});
  const Term row_count = limit * size_of(scores, 0);
  const Term valid = iota(row_count) < results[1];
  const Term rows = masked(fit(results[0], 0, row_count), valid);
  return {gather(rows, kBoxColumn, 1), gather(rows, kClassColumn, 1), valid, results[1],
          fit(results[2], 0, row_count)};
}

enum SuppressionInput { kBoxes, kScores, kLimit, kIou, kLeastScore, kSigma };

void non_max_suppression(SourceNode& node, std::string_view version) {
  const bool soft = version == "V5";
  // TFLite suppresses a box whose overlap equals the threshold, so the threshold moves down one step.
  const Term iou = where(node.input(kIou) > 0, node.input(kIou) * (1 - FLT_EPSILON / 2), -1);
  const Selection selection =
      suppress(node.input(kBoxes), unsqueeze(node.input(kScores), {0}), as_list(node.input(kLimit)), iou,
               node.input(kLeastScore), soft ? node.input(kSigma) : Term{});
  node.set_output(selection.boxes, 0);
  if (soft) node.set_output(selection.scores, 1);
  node.set_output(as_scalar(selection.count), soft ? 2 : 1);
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

Result<Settings> read_settings(const Attributes& options) {
  constexpr int32_t kDefaultDetectionsPerClass = 100;
  const auto real = [&](const char* key) { return static_cast<float>(number_in(options, key)); };
  const auto count = [&](const char* key, int32_t fallback = 0) {
    return static_cast<int32_t>(options.get_int(key, fallback));
  };
  const Settings settings{.detections = count("max_detections"),
                          .classes = count("num_classes"),
                          .classes_per_detection = count("max_classes_per_detection"),
                          .detections_per_class = count("detections_per_class", kDefaultDetectionsPerClass),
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
Term decode_boxes(SourceNode& node, const Settings& settings) {
  const Term scales = node.draft().vector(settings.scales);
  const Term offsets = slice(squeeze(node.input(0), {0}), 1, 0, 4) / scales;
  const std::vector<Term> offset = split(offsets, 1, 2);
  const std::vector<Term> anchor = split(cast(node.input(2), kFloat32), 1, 2);
  const Term center = offset[0] * anchor[1] + anchor[0];
  const Term half = op("Exp", {offset[1]}) * op("Linear", {anchor[1]}, {{"alpha", 0.5}});
  return concat({center - half, center + half}, 1);
}

// One row per detection; `classes` and `scores` have a column per class that is reported.
struct Detections {
  Selection selection;
  Term scores;
};

Selection suppress(Term boxes, Term scores, int64_t limit, const Settings& settings) {
  // A score that equals the threshold passes.
  const float least_score = std::nextafter(settings.least_score, -INFINITY);
  return suppress(boxes, scores, list(boxes, {limit}), number_like(boxes, settings.iou),
                  number_like(boxes, least_score));
}

std::vector<Term> top(Term x, int64_t count) {
  return op_with_outputs("TopK", 2, {x, x.draft().integer(count)}, {{"axis", -1}});
}

// Boxes compete by their best class.
Detections detect_across_classes(Term boxes, Term scores, const Settings& settings) {
  const Term best = op("ReduceMax", {scores, list(scores, {1})}, {}, scores.type());
  Selection selection = suppress(boxes, unsqueeze(best, {0}), settings.detections, settings);
  const std::vector<Term> ranked = top(cast(gather(scores, selection.boxes), kFloat32),
                                       std::min(settings.classes_per_detection, settings.classes));
  selection.classes = ranked[1];
  return {selection, ranked[0]};
}

// Boxes compete within each class, and the best of all are kept.
Detections detect_per_class(Term boxes, Term scores, const Settings& settings) {
  const Selection all = suppress(boxes, transpose(scores, {1, 0}),
                                 std::min(settings.detections_per_class, settings.detections), settings);
  const Term places = concat({unsqueeze(all.boxes, {1}), unsqueeze(all.classes, {1})}, 1);
  const Term most = boxes.draft().integer(settings.detections);
  const Term never = number_like(boxes, -kInfinity);
  const Term rows = max(shape_of(all.valid), most);
  const Term candidates = where(all.valid, op("GatherNd", {scores, places}), never);
  const std::vector<Term> ranked = top(fit(candidates, 0, rows, never), settings.detections);
  const auto kept = [&](Term x) { return gather(fit(x, 0, rows), ranked[1]); };
  return {{kept(all.boxes), unsqueeze(kept(all.classes), {1}), kept(all.valid), min(all.count, most)},
          unsqueeze(ranked[0], {1})};
}

void detection_postprocess(SourceNode& node, std::string_view) {
  const Result<Settings> settings = read_settings(mapped_options(node));
  if (!settings) return node.builder().set_error(settings.error());
  const Term boxes = decode_boxes(node, *settings);
  // Any column before the classes' is the background's.
  const Term scores = slice(squeeze(node.input(1), {0}), 1, -settings->classes, kToEnd);
  const Detections found =
      (settings->per_class ? detect_per_class : detect_across_classes)(boxes, scores, *settings);

  // Each detection takes a row for each of its classes: together if it has several, else at the end.
  const auto as_rows = [&](Term x, const Entries& shape) {
    x = masked(cast(x, kFloat32), found.selection.valid);
    const int64_t per_detection = settings->classes_per_detection;
    return reshape(
        settings->per_class ? fit(x, 0, settings->detections * per_detection) : fit(x, 1, per_detection),
        shape);
  };
  const Term box_per_class =
      broadcast(unsqueeze(gather(boxes, found.selection.boxes), {1}), {shape_of(found.scores), 1});
  node.set_output(as_rows(box_per_class, {1, -1, 4}), 0);
  node.set_output(as_rows(found.selection.classes, {1, -1}), 1);
  node.set_output(as_rows(found.scores, {1, -1}), 2);
  node.set_output(cast(found.selection.count, kFloat32), 3);
}

constexpr Rule kRules[] = {
    {"NON_MAX_SUPPRESSION_V4", non_max_suppression, "V4"},
    {"NON_MAX_SUPPRESSION_V5", non_max_suppression, "V5"},
    {"TFLite_Detection_PostProcess", detection_postprocess},
};

}  // namespace

std::span<const Rule> detection_rules() { return kRules; }

}  // namespace linnet::tflite
