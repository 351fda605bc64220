// Runs a model so that the results of its nodes can be seen.
#pragma once

#include <linnet/session.h>

#include "graph/graph.h"

namespace linnet::cli {

// One run, with the session that keeps its tensors alive.
struct Observation {
  Session session;
  std::vector<TensorView> outputs;
  // By ValueId. Only the results that were asked for are set.
  std::vector<TensorView> values;
};

class Probe {
 public:
  // `inputs` are those of the signature, in order, and must outlive the probe.
  Probe(const Model& model, std::string_view signature, std::span<const Input> inputs);

  // The graph that the signature runs.
  const Graph& graph() const { return module_.graphs.front(); }

  // Asks for the results of the first `node_count` nodes, which keeps those from being fused with later ones.
  Result<Observation> observe(SessionOptions options, size_t node_count) const;

  // Runs every node on the inputs that it had in `earlier`, so that no error passes from node to node.
  Result<Observation> replay(SessionOptions options, const Observation& earlier) const;

 private:
  Module module_;
  std::vector<Input> inputs_;
};

}  // namespace linnet::cli
