// Translates the description of a TFLite model into Linnet's operators.
#pragma once

#include "convert/tflite/description.h"

namespace linnet::tflite {

// The first subgraph is the model. The `graph` of each signature is a position in `subgraphs`. If nodes
// cannot be translated, the error lists them all.
Result<Module> translate(std::span<const Subgraph> subgraphs, std::vector<EntryPoint> signatures = {});

// Whether the operator has a translation that needs neither state nor another subgraph.
bool stands_alone(const Operator& op);

// The builtin operators and custom codes that have a translation, in alphabetical order.
std::vector<std::string_view> operator_names();

}  // namespace linnet::tflite
