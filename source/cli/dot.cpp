#include "cli/dot.h"

#include <map>

#include "base/message.h"
#include "cli/io/tensors.h"
#include "cli/steps.h"

namespace linnet::cli {
namespace {

constexpr std::string_view kOpening =
    "digraph linnet {\n"
    "  node [shape=box, style=\"rounded,filled\", fillcolor=white, fontname=sans, fontsize=10];\n"
    "  edge [fontname=sans, fontsize=8];\n";

// A DOT string in which no character of the lines has a meaning. Graphviz also reads HTML entities.
std::string label(const std::vector<std::string>& lines) {
  constexpr size_t kLongestLine = 200;
  constexpr size_t kMostLines = 12;
  std::string text;
  for (size_t i = 0; i < std::min(lines.size(), kMostLines); ++i) {
    if (lines[i].empty()) continue;
    if (!text.empty()) text += "\\n";
    for (const char character : printable(std::string_view(lines[i]).substr(0, kLongestLine))) {
      if (character == '"' || character == '\\') text += '\\';
      text += character == '&' ? "&amp;" : std::string(1, character);
    }
  }
  return '"' + text + '"';
}

std::string type_of(const Value& value) {
  return describe_type({.type = value.type.data, .shape = value.shape});
}

std::string graph_statements(const Graph& graph, size_t position) {
  std::string text;
  // The DOT node that each value comes from.
  std::vector<std::string> sources(graph.values.size());
  const auto add_port = [&](const std::string& id, const Value& value) {
    text += message("  {} [shape=ellipse, label={}];\n", id, label({value.name, type_of(value)}));
  };
  const auto add_edge = [&](ValueId value, const std::string& to) {
    if (value != kNoValue && !sources[value].empty()) text += message("  {} -> {};\n", sources[value], to);
  };

  for (const ValueId input : graph.inputs) {
    sources[input] = message("g{}_input{}", position, input);
    add_port(sources[input], graph.values[input]);
  }
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    const std::string id = message("g{}_node{}", position, i);
    std::vector<std::string> lines = {node.op, node.name};
    for (const ValueId input : node.inputs) {
      if (input != kNoValue && graph.values[input].constant) lines.push_back(type_of(graph.values[input]));
      add_edge(input, id);
    }
    text += message("  {} [label={}];\n", id, label(lines));
    for (const ValueId output : node.outputs) {
      if (output != kNoValue) sources[output] = id;
    }
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const std::string id = message("g{}_output{}", position, i);
    add_port(id, graph.values[graph.outputs[i]]);
    add_edge(graph.outputs[i], id);
  }
  return text;
}

}  // namespace

std::string module_dot(const Module& module) {
  std::string text(kOpening);
  for (size_t i = 0; i < module.graphs.size(); ++i) {
    text += message("  subgraph cluster_{} ", i) + "{\n" + message("  label=\"graph {}\";\n", i) +
            graph_statements(module.graphs[i], i) + "  }\n";
  }
  return text + "}";
}

std::string plan_dot(const std::vector<StepInfo>& steps) {
  std::string text(kOpening);
  std::map<std::string, size_t> colours;
  for (size_t i = 0; i < steps.size(); ++i) {
    const StepInfo& step = steps[i];
    const size_t colour = colours.try_emplace(step.backend, colours.size() + 1).first->second;
    text += message("  step{} [colorscheme=pastel19, fillcolor={}, label={}];\n", i, colour,
                    label({message("{}: {}", step.backend, step.kernel), node_summary(step)}));
    for (const size_t earlier : step.depends_on) text += message("  step{} -> step{};\n", earlier, i);
  }
  return text + "}";
}

}  // namespace linnet::cli
