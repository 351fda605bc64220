// What the rules that move 1x1 layers have to recognise.
//
// Those rules change only rounding, and do nothing where a reader magnifies the last digit. They come after
// all others, so a layer already has its batch norm and its activation.
#pragma once

#include "convert/simplify/rewriter.h"

namespace linnet::rules {

enum LayerInput { kImage, kFilters, kOffsets };
enum ResizeInput { kResized, kNewSizes, kFactors };

inline constexpr int kImageRank = 4;

inline bool is_plain_float32(const Rewriter& rewriter, ValueId id) {
  return rewriter.type(id) == ValueType{DataType::kFloat32};
}

// Whether a layer has float32 numbers, and weights that are constants of its own.
bool is_rewritable(const Rewriter& rewriter, const Node& layer);

// A Conv of images that makes each pixel from all the channels of the one at its place.
struct Pointwise {
  int channel_axis;
  int64_t inputs;
  int64_t outputs;
};

std::optional<Pointwise> as_pointwise(Rewriter& rewriter, const Node& node);

// A Resize of rows and columns alone.
struct Resizing {
  const Node* node;
  // About how many times as many pixels it gives, or 0 if there is no telling.
  double growth = 1;
  // The axes that it names, and their places in its list of sizes or scales.
  std::vector<int64_t> axes{};
  std::vector<int64_t> places{};
};

// The Resize whose only use is `id`.
std::optional<Resizing> as_resizing(Rewriter& rewriter, ValueId id, int channel_axis);
// A Resize's list of sizes or of factors, or kNoValue if it is left out or empty.
ValueId list_of(const Rewriter& rewriter, const Node& resize, ResizeInput input);

}  // namespace linnet::rules
