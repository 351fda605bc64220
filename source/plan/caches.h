// Finds the cache of a decoder that is given it as inputs, which are longer at every token.
//
// Such an input has an open size, and is joined with others into the keys or the values of attention, or into
// the right side of a product. What is said here decides costs, and never results.
#pragma once

#include <vector>

#include "graph/graph.h"

namespace linnet {

// For each value, whether it is a cache or is made by rearranging and joining one. The graph must be valid.
std::vector<bool> find_caches(const Graph& graph);

}  // namespace linnet
