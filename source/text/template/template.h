// Chat templates: the part of Jinja that they use, set up as transformers sets it up.
//
// A template comes from a model file, so it is trusted to spell special tokens and for nothing else. It can
// reach only its variables and the clock, and its size, nesting and work are limited.
#pragma once

#include <linnet/result.h>

#include "text/value.h"

namespace linnet::text {

// Checks the syntax.
Status check_template(std::string_view source);

// `variables` is a dictionary.
Result<MarkedText> render_template(std::string_view source, const Value& variables);

}  // namespace linnet::text
