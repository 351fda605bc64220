// Matches arguments of the form [NAME=]VALUE to a model's inputs or outputs.
#pragma once

#include <linnet/model.h>

namespace linnet::cli {

// A value, or none, for each of the tensors.
using Assignments = std::vector<std::optional<std::string>>;

// Arguments without a name take the remaining tensors in order. `role` is "input" or "output".
Result<Assignments> assign(const std::vector<std::string>& arguments, std::span<const TensorInfo> tensors,
                           std::string_view role);

// Such as `the model's inputs are "x" (float32[1,3])`.
std::string list_tensors(std::span<const TensorInfo> tensors, std::string_view role);

}  // namespace linnet::cli
