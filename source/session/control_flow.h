// The nodes that the session carries out itself: If, Loop, ReadVariable and WriteVariable.
#pragma once

#include "session/executor.h"

namespace linnet {

std::unique_ptr<StageRunner> make_control_stage(GraphRunner& runner, const Node& node);

}  // namespace linnet
