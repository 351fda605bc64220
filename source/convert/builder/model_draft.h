// A model that an application is building, behind both the C++ and the C builder.
//
// GraphBuilder trusts its callers with ids, and this does not. A call that fails changes nothing.
#pragma once

#include <linnet/tensor.h>

#include "graph/graph.h"

namespace linnet {

class ModelDraft {
 public:
  Result<ValueId> add_tensor(const TensorInfo& info);
  // Copies the elements. The tensor's shape must be fixed.
  Status set_constant(ValueId id, std::span<const std::byte> elements);
  Status set_quantization(ValueId id, Quantization quantization);

  // A node without a name takes its first output's, or one made of its operator and position.
  Status add_node(Node node);
  // The same, with one new output of the signature's type.
  Result<ValueId> add_op(Node node);

  Status add_input(ValueId id, std::string_view name);
  Status add_output(ValueId id, std::string_view name);

  // These return a position in the module's graphs or variables.
  int64_t add_graph(const Model& model);
  Result<int64_t> add_variable(const TensorView& initial);

  void set_metadata(std::string_view key, std::string_view value);

  Result<Model> finish() const;

  const Module& module() const { return module_; }

 private:
  Graph& graph() { return module_.graphs.front(); }
  Status check_id(ValueId id) const;
  Status check_operands(const Node& node) const;
  // Whether a new input, or output, may have that name.
  Status check_port_name(std::string_view name, const std::vector<ValueId>& ports) const;

  Module module_{.graphs = std::vector<Graph>(1)};
};

}  // namespace linnet
