// ReadVariable and WriteVariable, which copy as little as they safely can.
//
// A value that has been read may still be in use when its variable is next written. A variable has room for
// two values, so in a run that writes it at most once, a read only shows where the value lies. If what is
// then written is that value with some elements replaced, the read also lends its storage, as a loop does.
// The run then pays only for what it changes.
#pragma once

#include "session/executor.h"

namespace linnet {

// For each variable, how reads of it work in the graph of a signature.
std::vector<ReadMethod> choose_read_methods(const Module& module, const Graph& graph);

std::unique_ptr<StageRunner> make_variable_stage(GraphRunner& runner, const Node& node);

}  // namespace linnet
