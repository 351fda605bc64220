// If and Loop, which the session carries out itself.
#pragma once

#include "session/executor.h"

namespace linnet {

std::unique_ptr<StageRunner> make_control_stage(GraphRunner& runner, const Node& node);

}  // namespace linnet
