// Rotary embeddings, which turn pairs of a head's elements by angles that depend on the position.
#pragma once

#include "convert/formulas.h"

namespace linnet::onnx {

// The last axis of the tables has one angle for each pair, and their other axes broadcast with those of `x`.
// Elements beyond the pairs stay as they are. A pair is two neighbours if `interleaved`, and otherwise one
// element from each half.
Term rotated(Term x, Term cosines, Term sines, bool interleaved);

}  // namespace linnet::onnx
