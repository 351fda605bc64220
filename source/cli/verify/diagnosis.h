// Finds where a backend parts from the reference backend.
//
// Comparing two whole runs blames the wrong node: rounding differences grow from layer to layer, above all
// in quantized models. So each node is judged alone, on the inputs that the backend itself gave it. Seeing
// every result switches fusion off, though, so the outputs of an ordinary run are checked as well, and if
// only those are wrong, a bisection finds the node whose fusion matters.
#pragma once

#include <linnet/session.h>

#include "cli/verify/difference.h"

namespace linnet::cli {

struct Diagnosis {
  // Of an ordinary run, from the reference backend's.
  std::vector<Difference> outputs;
  // What was found, in sentences, other than a fault.
  std::vector<std::string> remarks;
  // Names the first node that is at fault, or is empty.
  std::string fault;
};

// `inputs` are in the order of the options' signature.
Result<Diagnosis> diagnose(const Model& model, const SessionOptions& options, std::span<const Input> inputs,
                           double tolerance);

}  // namespace linnet::cli
