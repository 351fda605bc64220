// Reads the C struct in which TFLite holds a builtin operator's options.
#pragma once

#include "convert/tflite/description.h"

namespace linnet::delegate {

// For the operators that stand alone. `stored` is null if the operator has no options.
tflite::Options read_builtin_options(std::string_view type, const void* stored);

}  // namespace linnet::delegate
