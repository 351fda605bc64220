// Cuts a graph into stages that can each be planned before they run.
//
// Most graphs are one stage. A cut is made only before a node whose shape needs a value that an earlier
// node computes from data (what follows NonZero, say), and around control flow and state, which the
// session carries out itself. What follows from shapes and constants alone needs no cut: planning folds it.
#pragma once

#include <vector>

#include "ops/op.h"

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

  // Whether this is a single node of control flow or state, rather than nodes to plan.
  bool is_control() const { return members.front().op->lower == nullptr; }

  std::vector<Member> members;
  // What the members read but do not make, and what they make for later stages or the caller.
  std::vector<Input> inputs;
  std::vector<ValueId> constants;
  std::vector<ValueId> outputs;
};

// The stages that compute `outputs`, in order. The graph must be valid.
std::vector<Stage> cut_into_stages(const Graph& graph, std::span<const ValueId> outputs);

}  // namespace linnet
