// NumPy's .npy files, as numpy.lib.format describes them.
#pragma once

#include <linnet/tensor.h>

#include <string>

namespace linnet::cli {

bool is_npy(std::span<const std::byte> file);

// Takes versions 1 to 3, in either byte order and either order of axes.
Result<Tensor> parse_npy(std::span<const std::byte> file);
// The same from a file. Errors name the path.
Result<Tensor> read_npy(const std::string& path);

// The type itself, or a wider one if NumPy lacks it.
DataType npy_type(DataType type);
Status write_npy(const TensorView& tensor, const std::string& path);

}  // namespace linnet::cli
