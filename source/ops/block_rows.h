// The rows of a matrix that has one of the types in base/block_types.h. They move as bytes.
#pragma once

#include "geometry/command_list.h"

namespace linnet::ops {

View rows_of_bytes(const View& matrix);

// The float32 numbers of `rows`, which are some of the matrix's rows of bytes.
View decode_rows(CommandList& commands, const View& rows, const View& matrix);

}  // namespace linnet::ops
