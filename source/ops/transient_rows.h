// Looking up rows of a large table in a mapped file, without keeping its pages.
//
// A language model's table of embeddings is often also the weights of its last layer, of which a backend has
// a packed copy. One page fault may map megabytes, so a few lookups would put the table in memory a second
// time.
#pragma once

#include "geometry/command_list.h"

namespace linnet::ops {

// The rows of the dense matrix `table` that the vector `indices` picks. Its elements are whole bytes.
View gather_transient_rows(CommandList& commands, const View& table, const View& indices);

}  // namespace linnet::ops
