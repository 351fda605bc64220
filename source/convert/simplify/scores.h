// Reads what a Softmax is given as `scale * query * key + mask`, however an exporter has spelled it.
//
// Exporters add several masks, scale before or after them, select a huge negative number for the hidden keys,
// and reshape around the mask. All of that can be done to the mask alone, which is small or shared.
#pragma once

#include "convert/simplify/rewriter.h"

namespace linnet::rules {

class Scores {
 public:
  // With `through_reshape`, what is scaled and masked may be a Reshape of the product.
  static std::optional<Scores> of(Rewriter& rewriter, ValueId id, bool through_reshape = false);

  const Node& product() const { return *product_; }
  // The product with its heads' scales, or that Reshape of it.
  ValueId input() const { return input_; }
  double scale() const { return scale_; }

  // The queries times the scale that each head has of its own, if it has one.
  ValueId scale_heads(Rewriter& rewriter, ValueId queries) const;

  // The Select that hides keys, if it is the last step and the only mask. Otherwise null.
  const Node* sole_selection() const;

  // Whether a Select hides keys, so that what they hold must not matter.
  bool selects() const;

  // Adds the nodes that compute the mask. kNoValue if there is none.
  ValueId add_mask(Rewriter& rewriter) const;

 private:
  // A node that the scores pass through, and the position of its other operand.
  struct Step {
    const Node* node;
    int other;
    // For arithmetic with one number, what the scores are multiplied by. Otherwise 0.
    double factor = 0;
  };

  static std::optional<Scores> within(Rewriter& rewriter, ValueId id, bool through_reshape, int depth);
  static std::optional<Scores> of_product(Rewriter& rewriter, ValueId id);
  static std::optional<Scores> around_reshapes(Rewriter& rewriter, const Node& last, int depth);
  bool take(Rewriter& rewriter, const Step& step);
  bool has_mask() const;

  const Node* product_ = nullptr;
  ValueId input_ = kNoValue;
  double scale_ = 1;
  ValueId head_scales_ = kNoValue;
  // Whether a Select's number is too small to swamp a score. No step may follow it, and the mask takes a
  // larger.
  bool hides_softly_ = false;
  // From the product outwards.
  std::vector<Step> steps_;
};

// `id` without the single numbers that only it is multiplied by, which go into `scale`. An extreme one stays,
// because it may be what keeps the product in range.
ValueId unscaled(Rewriter& rewriter, ValueId id, double& scale);

// What `id` was before it was rounded to 16 bits and widened again, if nothing else reads it on the way.
ValueId unrounded(const Rewriter& rewriter, ValueId id);

inline ValueId add_float(Rewriter& rewriter, double number) {
  return rewriter.add_scalar(DataType::kFloat32, number);
}

}  // namespace linnet::rules
