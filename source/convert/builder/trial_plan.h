// Plans a module without running it, to learn what only planning can tell.
#pragma once

#include <linnet/backend.h>

#include "graph/graph.h"

namespace linnet {

// Finds wrong ranks, sizes and attribute values, if every input's shape is fixed. What a session's options
// could mend, such as a missing custom operator, is left for that session.
Status check_shapes(const Module& module);

// For each node of the first graph, whether `backend` accepts all of its commands.
Result<std::vector<bool>> nodes_taken_by(Module module, const Backend& backend);

}  // namespace linnet
