// Cuts a graph into stages that can each be planned before they run.
//
// Most graphs are one stage. A cut is made only before a node whose shape needs a value that an earlier
// node computes from data (what follows NonZero, say), and around control flow and state, which the
// session carries out itself. What follows from shapes and constants alone needs no cut: planning folds it.
// Inside a loop, a cut is also made around each node that plan/changes.h finds too changeable for plans.
//
// A decoder that is given its cache as inputs meets a new length at every token. So cuts are made around the
// nodes that extend a cache and attend to it, and the plans of all other nodes last from token to token.
#pragma once

#include <vector>

#include "ops/op.h"
#include "plan/changes.h"

namespace linnet {

struct Stage {
  struct Member {
    Member(int32_t position, const Node& source);

    int32_t node;
    const OpDef* op;
    // The inputs whose elements the operator reads while it is lowered.
    std::vector<ValueId> known_inputs;
    // Whether a later node's shape needs its results, so that they must be worked out while planning.
    bool needed_to_plan = false;
  };

  struct Input {
    ValueId value;
    // Whether a plan depends on its elements, and not only on its shape.
    bool needed_to_plan = false;
  };

  // Any but kPlanned has a single node, which the session carries out itself.
  enum class Kind : uint8_t { kPlanned, kControl, kDirect };

  Kind kind = Kind::kPlanned;
  // Whether its graph is cut around caches.
  bool of_decoder = false;
  std::vector<Member> members;
  // What the members read but do not make, and what they make for later stages or the caller.
  std::vector<Input> inputs;
  std::vector<ValueId> constants;
  std::vector<ValueId> outputs;
  // The inputs that nothing reads afterwards, and that a single node does not read twice.
  std::vector<ValueId> spent;
};

// The stages that compute `outputs`, in order. The graph must be valid. `changes` has one for each value.
std::vector<Stage> cut_into_stages(const Graph& graph, std::span<const ValueId> outputs,
                                   std::span<const Change> changes);

}  // namespace linnet
