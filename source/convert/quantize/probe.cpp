#include "convert/quantize/probe.h"

namespace linnet {
namespace {

std::vector<EntryPoint::Port> ports_in_order(size_t count) {
  std::vector<EntryPoint::Port> ports;
  ports.reserve(count);
  for (size_t position = 0; position < count; ++position)
    ports.push_back({message("{}", position), static_cast<int32_t>(position)});
  return ports;
}

// Two models can only be compared if they draw the same numbers.
void seed_random_nodes(Module& module) {
  double seed = 0;
  for (Graph& graph : module.graphs) {
    for (Node& node : graph.nodes) {
      if (node.op == "Random" && !node.attributes.has("seed")) node.attributes.set({"seed", ++seed});
    }
  }
}

}  // namespace

Result<Probe> Probe::create(const Trials& trials, Module module, const Watched& watched) {
  seed_random_nodes(module);
  module.entry_points.clear();
  for (size_t entrance = 0; entrance < watched.size(); ++entrance) {
    // It is a copy, because another node may call the graph for its own outputs.
    Graph graph = module.graphs[trials.samples.entrances()[entrance].graph];
    graph.outputs = watched[entrance];
    module.entry_points.push_back({message("{}", entrance), static_cast<int32_t>(module.graphs.size()),
                                   ports_in_order(graph.inputs.size()),
                                   ports_in_order(graph.outputs.size())});
    module.graphs.push_back(std::move(graph));
  }
  LINNET_ASSIGN(const Model model, LoadedModel::create(std::move(module), trials.model.source));
  LINNET_ASSIGN(Session session, Session::create(model, {.threads = trials.options.threads,
                                                         .signature = "0",
                                                         .should_cancel = trials.options.should_cancel}));
  return Probe(std::move(session));
}

Result<Outputs> Probe::run(size_t entrance, std::span<const Input> inputs) {
  return session_.run(inputs, message("{}", entrance));
}

}  // namespace linnet
