// A stage of ordinary nodes, with a bounded cache of its plans.
#pragma once

#include "session/executor.h"

namespace linnet {

// Plans are found by the shapes of the stage's inputs, and by the elements of those that decide a shape.
// When the cache is full, the plan that has gone unused longest is dropped.
std::unique_ptr<StageRunner> make_planned_stage(GraphRunner& runner, Stage stage);

}  // namespace linnet
