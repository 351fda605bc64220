// Small inputs that are written out on the command line, such as "16000", "true" or "0.667,1,0.8".
#pragma once

#include <linnet/model.h>
#include <linnet/tensor.h>

#include <string_view>

namespace linnet::cli {

// Whether the text is numbers, "true" or "false", with commas between them.
bool is_literal(std::string_view text);

// One value fills the input, whose free sizes are then 1. Several are its elements in order, and decide its
// last free size.
Result<Tensor> parse_literal(std::string_view text, const TensorInfo& input);

}  // namespace linnet::cli
