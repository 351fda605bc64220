// Has a graph work out each size, position and mask once.
//
// Exporters and importers repeat that bookkeeping in every layer, and a plan for a new length would lower it
// all again. Sharing gives values more readers, which hides patterns, so it comes after all rules.
#pragma once

#include "convert/simplify/rewriter.h"

namespace linnet {

// The repeated nodes are left without readers.
void share_bookkeeping(Graph& graph, InputSizes sizes);

}  // namespace linnet
