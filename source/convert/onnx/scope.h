// Walks one ONNX graph or function body, giving each of its names a value in a draft.
//
// A node that cannot be translated is noted and gets stand-in outputs, so that one error can list every such
// node. A stand-in's type is a guess, and so is that of a custom operator's output unless the file declares
// it.
#pragma once

#include <map>
#include <tuple>
#include <unordered_map>

#include "convert/onnx/diagnosis.h"
#include "convert/onnx/proto.h"
#include "convert/onnx/tensor_reader.h"
#include "convert/term.h"

namespace linnet::onnx {

inline constexpr int64_t kMaxInlinedNodes = 1'000'000;

// What all the scopes of one import share.
struct Import {
  // Domain, name and overload.
  using FunctionKey = std::tuple<std::string_view, std::string_view, std::string_view>;

  TensorReader tensors;
  std::map<FunctionKey, const FunctionProto*> functions{};
  Diagnosis diagnosis{};
  // Calls can multiply a small file's nodes without end, so their work is counted.
  int64_t inlined_nodes = 0;
  // What the model's metadata gains.
  std::vector<MetadataEntry> metadata{};
  bool returns_strings = false;
};

class NodeContext;

// Absent if the model gives none, or one with too many axes.
std::optional<Shape> declared_shape(const ValueInfoProto& info);

class Scope {
 public:
  struct Binding {
    Term term;
    bool is_guess = false;
    // The ONNX type of the elements, if the term only holds them.
    const ForeignType* foreign = nullptr;
    // The node that gives it, if any, and the scope of that node.
    const NodeProto* producer = nullptr;
    Scope* scope = nullptr;
  };

  // The model's own graph.
  Scope(Import& import, Draft& draft, int64_t opset) : import_(import), draft_(draft), opset_(opset) {}
  // A graph that is an attribute of a node of `outer`, and sees its names.
  Scope(Scope& outer, Draft& draft);
  // The body of a function that `call` calls.
  Scope(NodeContext& call, const FunctionProto& function);

  // Adds the graph's nodes to the draft, and returns its outputs. Arguments may be left out. An input that
  // is also an initializer takes no argument.
  std::vector<Term> translate(const GraphProto& graph, std::span<const Binding> arguments);

  Import& import() const { return import_; }
  Draft& draft() const { return draft_; }
  int64_t opset() const { return opset_; }

  // A name of this scope or of one around it. Its term is absent for an argument that was left out.
  Result<Binding> find(std::string_view name);
  // The attribute itself, or the one of the call that it refers to, or null if the call has none.
  const AttributeProto* resolve(const AttributeProto& attribute) const;
  // The type that the graph declares for one of its values.
  std::optional<DataType> declared_type(std::string_view name) const;

 private:
  void add_initializers();
  void add_initializer(const TensorProto& tensor, Result<Value> constant);
  void add_arguments(std::span<const Binding> arguments);
  Result<Binding> find_output(std::string_view name);
  void add_node(const NodeProto& node);
  void dispatch(NodeContext& node);
  void skip_unsupported(NodeContext& node, std::string_view advice);
  void call(NodeContext& node, const FunctionProto& function);
  void bind(std::string_view name, Binding binding, ValueId first_new_value);
  Term stand_in(std::string_view name);

  Import& import_;
  Draft& draft_;
  int64_t opset_;
  int depth_ = 0;
  Scope* outer_ = nullptr;
  // Inside a function: the call, the function, and what goes before the names of its nodes and values.
  const NodeContext* call_ = nullptr;
  const FunctionProto* function_ = nullptr;
  std::string prefix_;

  const GraphProto* graph_ = nullptr;
  // An initializer that cannot be read is an error only to the nodes that use it.
  std::unordered_map<std::string_view, Result<Binding>> names_;
  std::unordered_map<std::string_view, int64_t> declared_types_;
};

// The inputs of a graph that are not initializers.
std::vector<const ValueInfoProto*> true_inputs(const GraphProto& graph);

}  // namespace linnet::onnx
