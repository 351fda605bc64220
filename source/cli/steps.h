// A plan's steps, as `inspect` and `bench` report them.
#pragma once

#include <linnet/session.h>

#include "cli/support/json.h"

namespace linnet::cli {

// All but the timings.
Json step_json(const StepInfo& step);

// The names of the first nodes that the step computes, made printable.
std::string node_summary(const StepInfo& step);

}  // namespace linnet::cli
