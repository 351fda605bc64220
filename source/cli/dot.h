// Pictures of a graph or a plan, in Graphviz's DOT language.
#pragma once

#include <linnet/session.h>

#include "graph/graph.h"

namespace linnet::cli {

// One cluster per graph. Constants appear inside the nodes that read them.
std::string module_dot(const Module& module);

// One box per step, coloured by its backend.
std::string plan_dot(const std::vector<StepInfo>& steps);

}  // namespace linnet::cli
