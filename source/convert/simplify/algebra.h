// Reads small formulas out of a graph, so that rules match what is computed and not how it was spelled.
#pragma once

#include "convert/simplify/rewriter.h"
#include "convert/symbolic/size.h"

namespace linnet::rules {

// The number in `id`, if broadcasting it against `tensor` certainly changes no shape.
std::optional<double> plain_number(Rewriter& rewriter, ValueId id, ValueId tensor);

// factor * base + offset
struct Affine {
  ValueId base;
  double factor = 1;
  double offset = 0;
};

// The node as arithmetic between one float tensor and a single number, if it is that.
std::optional<Affine> as_affine(Rewriter& rewriter, const Node& node);
// Looks back through such nodes.
Affine peel_affine(Rewriter& rewriter, ValueId id);

// The coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;
// The value as a polynomial in `x`, if it is a short one.
std::optional<Cubic> as_cubic(Rewriter& rewriter, ValueId id, ValueId x);

// Its sizes in every run, as numbers or as symbols.
std::optional<symbolic::Sizes> sizes_of(Rewriter& rewriter, ValueId id);
// Likewise, but a model whose inputs can be resized gives those of the stated inputs, and stays resizable.
std::optional<symbolic::Sizes> usual_sizes_of(Rewriter& rewriter, ValueId id);
// A guess at such a size, or 0.
double typical(const Rewriter& rewriter, const symbolic::Size& size);

// What `id` is a Reshape of, or else `id` itself.
ValueId unreshaped(const Rewriter& rewriter, ValueId id);

// Whether they are equal but for the rounding of constants to float32.
bool nearly(double a, double b);

// Whether the node is a Cast to float32 of a constant that is quantized, or large and 16-bit.
bool widens_weights(const Rewriter& rewriter, const Node& node);

}  // namespace linnet::rules
