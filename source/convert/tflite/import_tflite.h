// Translates a TFLite file into Linnet's operators.
#pragma once

#include "graph/graph.h"

namespace linnet {

// Whether the bytes start as a TFLite file does.
bool is_tflite(std::span<const std::byte> bytes);

// The module's constants share `file`. If nodes cannot be translated, the error lists them all.
Result<Module> import_tflite(const SharedBytes& file);

}  // namespace linnet
