// Spares a run the work that only a branch that it does not take would read, or that nothing reads.
#pragma once

#include "graph/graph.h"

namespace linnet {

// The position among a call's inputs from which they pass to its graphs unchanged. Earlier ones are an If's
// condition, or a Loop's limit, condition and carried values.
size_t first_fixed_argument(const Node& call);

// Drops the results of an If that nothing reads, and the arguments that no branch or loop body reads. Then it
// moves into a branch the nodes whose results only that branch reads. `callers` counts those of each graph,
// and is more than 1 for a graph that is run from outside.
void trim_branches(Module& module, std::span<const int> callers, bool (*has_effect)(const Node&));

}  // namespace linnet
