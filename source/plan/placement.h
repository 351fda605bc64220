// Gives each command to the first backend in the user's list that takes it, and compiles the runs.
#pragma once

#include "backend/backend.h"
#include "graph/graph.h"

namespace linnet {

// A session's backend, or why it could not start.
struct SessionBackend {
  std::string_view name;
  Result<std::unique_ptr<Compiler>> compiler;
};

struct PlacedStep {
  std::unique_ptr<Step> step;
  std::string_view backend;
  // Why each more preferred backend declined.
  std::vector<std::string> refusals;
};

// `backends` is in order of preference. If commands are left that none takes, the error lists them all.
Result<std::vector<PlacedStep>> place_and_compile(CommandList& list, const Graph& graph,
                                                  std::span<const SessionBackend> backends);

// The node that a command came from, for messages.
std::string describe_origin(const Command& command, const Graph& graph);

}  // namespace linnet
