// Appends values and nodes to a graph, for importers, rewrites and tests.
//
// Each node is checked against its operator's signature as it is added. Errors are sticky, so that an
// importer can write a formula as nested calls and look at status() once: after an error, calls still
// return ids that are safe to pass on.
#pragma once

#include <linnet/tensor.h>

#include "base/status.h"
#include "graph/graph.h"

namespace linnet {

class GraphBuilder {
 public:
  explicit GraphBuilder(Graph& graph) : graph_(graph) {}

  const Status& status() const { return status_; }
  void set_error(Error error);
  // Returns the status and clears it, for importers that go on to list every fault.
  Status take_status() { return std::exchange(status_, {}); }

  Graph& graph() { return graph_; }
  // The reference is valid until the next value is added.
  Value& value(ValueId id) { return graph_.values[id]; }
  ValueType type(ValueId id) const { return graph_.values[id].type; }

  // The name that the nodes added from now on carry.
  void set_node_name(std::string name) { node_name_ = std::move(name); }

  ValueId add_value(Value value);
  ValueId input(std::string name, ValueType type, std::optional<Shape> shape);
  void output(ValueId id) { graph_.outputs.push_back(id); }

  // Shares `data`, or copies it if it is not aligned for the type. Its size must fit the shape.
  ValueId constant(ValueType type, const Shape& shape, SharedBytes data);
  // These copy.
  ValueId constant(const TensorView& tensor);
  ValueId scalar(DataType type, double value);
  ValueId integer(int64_t value);
  ValueId integers(const std::vector<int64_t>& values);

  // A node with one output, whose type by default is the signature's: that of the first like input.
  ValueId op(std::string_view name, std::vector<ValueId> inputs, Attributes attributes = {},
             std::optional<ValueType> type = {});
  // A node with `count` outputs of the default types.
  std::vector<ValueId> op_with_outputs(std::string_view name, int count, std::vector<ValueId> inputs,
                                       Attributes attributes = {});
  // A node whose outputs are values that the caller has added.
  void add_node(std::string_view name, std::vector<ValueId> inputs, std::vector<ValueId> outputs,
                Attributes attributes = {});

  // `id` itself if it has that type, else a Cast of it.
  ValueId cast(ValueId id, const ValueType& type);

 private:
  Graph& graph_;
  std::string node_name_;
  Status status_;
};

}  // namespace linnet
