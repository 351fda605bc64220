// A model as values and nodes, in an operator set that belongs to no source format.
//
// Types are static and shapes are not: every value states its element type and quantization, while
// shapes are worked out when a session sees its inputs. docs/graph.md describes the operators.
#pragma once

#include <linnet/model.h>

#include <optional>
#include <string>
#include <vector>

#include "base/memory.h"
#include "base/source_files.h"
#include "graph/attributes.h"
#include "graph/block_scales.h"

namespace linnet {

// A position in Graph::values.
using ValueId = int32_t;
// Stands for an optional operand that is left out.
inline constexpr ValueId kNoValue = -1;

struct ValueType {
  DataType data = DataType::kFloat32;
  // One scale, or one per index along an axis. Empty if there are blocks.
  Quantization quantization{};
  // Null unless it is the type of a constant that is quantized in blocks.
  std::shared_ptr<const BlockScales> blocks{};

  bool quantized() const { return blocks || !quantization.scales.empty(); }
  // Only a constant's type may have them.
  bool has_many_scales() const { return blocks || quantization.scales.size() > 1; }
  bool operator==(const ValueType&) const = default;
};

// The public Quantization lists the scales of blocks, where a ValueType has BlockScales. These go between the
// two. Lists cannot hold a zero point with a fraction.
Result<ValueType> type_from_lists(DataType data, Quantization lists);
Result<Quantization> lists_of(const ValueType& type);

struct Value {
  // The source model's name, or empty for a value that it does not have.
  std::string name{};
  ValueType type{};
  // Exact for a constant. For an input of the model, what a run is checked against. For other values, a
  // description that planning ignores. Sizes that are not fixed are kAnySize.
  std::optional<Shape> shape{};
  // A constant's elements: dense, and aligned for their type.
  std::optional<SharedBytes> constant{};
  // Only of use on an input of the model.
  std::optional<Normalization> normalization{};
  // As in TensorInfo. Only of use on an input or output of the model.
  std::vector<std::string> size_names{};
};

struct Node {
  std::string op{};
  // For messages: the name of the source node, which several nodes may share.
  std::string name{};
  std::vector<ValueId> inputs{};
  std::vector<ValueId> outputs{};
  Attributes attributes{};
};

// Each value is an input, a constant or the output of one node, and nodes follow those that they read.
// A graph sees only its own values: what a branch or loop body needs from outside is an input.
struct Graph {
  std::vector<Value> values{};
  std::vector<Node> nodes{};
  std::vector<ValueId> inputs{};
  std::vector<ValueId> outputs{};
};

// State that lasts from run to run. It starts as `initial`, a constant, or unset if that has no data.
struct Variable {
  Value initial{};
};

// A signature: another name, and other names and order of inputs and outputs, for one of the graphs.
struct EntryPoint {
  struct Port {
    std::string name{};
    // A position in the graph's inputs or outputs.
    int32_t position = 0;
  };

  std::string name{};
  int32_t graph = 0;
  std::vector<Port> inputs{};
  std::vector<Port> outputs{};
};

struct Module {
  // The first is the model itself. Control-flow nodes and entry points refer to others by position.
  std::vector<Graph> graphs{};
  std::vector<Variable> variables{};
  std::vector<EntryPoint> entry_points{};
  std::vector<MetadataEntry> metadata{};
  // What it was read from. Constants may lie in mappings of these.
  SourceFiles files{};
};

// `node "head/conv3" (Conv)`, for messages.
std::string describe(const Node& node);

}  // namespace linnet
