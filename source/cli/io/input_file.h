// Reads a file as one of a model's inputs.
//
// The API is strict about types and shapes. Files come as people saved them, so this forgives what leaves
// no doubt about the meaning: NumPy's default widths, and a missing batch axis.
#pragma once

#include <linnet/model.h>
#include <linnet/tensor.h>

#include <string>

#include "cli/io/picture.h"

namespace linnet::cli {

// A copy of the array with the type and the rank of `input`.
Result<Tensor> fit_array(const TensorView& array, const TensorInfo& input);

// The file is a .npy file or a picture, whatever its name. Errors name the path.
Result<Tensor> read_input_file(const std::string& path, const TensorInfo& input,
                               const PictureOptions& pictures);

}  // namespace linnet::cli
