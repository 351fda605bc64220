#include "convert/onnx/scope.h"

#include <algorithm>
#include <unordered_set>

#include "convert/onnx/custom_node.h"
#include "convert/onnx/node_context.h"
#include "convert/onnx/node_order.h"
#include "convert/onnx/operators.h"

namespace linnet::onnx {

std::vector<const ValueInfoProto*> true_inputs(const GraphProto& graph) {
  std::unordered_set<std::string_view> initialized;
  for (const TensorProto& tensor : graph.initializers) initialized.insert(tensor.name);
  for (const SparseTensorProto& tensor : graph.sparse_initializers) initialized.insert(tensor.values.name);
  std::vector<const ValueInfoProto*> inputs;
  for (const ValueInfoProto& input : graph.inputs) {
    if (!initialized.contains(input.name)) inputs.push_back(&input);
  }
  return inputs;
}

std::optional<Shape> declared_shape(const ValueInfoProto& info) {
  if (!info.dims || info.dims->size() > kMaxRank) return std::nullopt;
  return Shape(*info.dims);
}

Scope::Scope(Scope& outer, Draft& draft)
    : import_(outer.import_),
      draft_(draft),
      opset_(outer.opset_),
      depth_(outer.depth_ + 1),
      outer_(&outer),
      call_(outer.call_),
      function_(outer.function_),
      prefix_(outer.prefix_) {}

Scope::Scope(NodeContext& call, const FunctionProto& function)
    : import_(call.scope().import_),
      draft_(call.draft()),
      opset_(function.opset != 0 ? function.opset : call.opset()),
      depth_(call.scope().depth_ + 1),
      call_(&call),
      function_(&function),
      prefix_(call.name() + "/") {}

std::vector<Term> Scope::translate(const GraphProto& graph, std::span<const Binding> arguments) {
  graph_ = &graph;
  for (const auto* infos : {&graph.value_info, &graph.outputs}) {
    for (const ValueInfoProto& info : *infos) declared_types_.emplace(info.name, info.data_type);
  }
  add_initializers();
  add_arguments(arguments);
  const std::vector<const NodeProto*> live = order_nodes(graph).nodes;
  // Finding the dead nodes is work too.
  if (function_ != nullptr) import_.inlined_nodes += std::ssize(graph.nodes) - std::ssize(live);
  for (const NodeProto* node : live) {
    if (function_ != nullptr && ++import_.inlined_nodes > kMaxInlinedNodes) break;
    add_node(*node);
  }

  std::vector<Term> outputs;
  for (const ValueInfoProto& output : graph.outputs) {
    const Result<Binding> binding = find_output(output.name);
    if (!binding && import_.inlined_nodes <= kMaxInlinedNodes) {
      import_.diagnosis.add_fault(at(message("output {}", Quoted{output.name}), binding.error()));
    }
    outputs.push_back(binding ? binding->term : stand_in(output.name));
  }
  return outputs;
}

Result<Scope::Binding> Scope::find(std::string_view name) {
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    const auto found = scope->names_.find(name);
    if (found == scope->names_.end()) continue;
    Result<Binding> binding = found->second;
    if (binding && binding->term) binding->term = draft_.capture(binding->term);
    return binding;
  }
  return fail(ErrorCode::kInvalidModel, "no input, initializer or earlier node gives {}", Quoted{name});
}

Result<Scope::Binding> Scope::find_output(std::string_view name) {
  LINNET_ASSIGN(const Binding binding, find(name));
  if (!binding.term) return fail(ErrorCode::kInvalidModel, "it is an input that is left out");
  if (binding.foreign == nullptr || (binding.is_guess && import_.diagnosis.has_failed())) return binding;
  if (depth_ > 0 || !binding.foreign->is_string()) {
    return fail(ErrorCode::kUnsupported, "a graph cannot return {}; convert it to another type first",
                binding.foreign->name);
  }
  import_.returns_strings = true;
  return binding;
}

const AttributeProto* Scope::resolve(const AttributeProto& attribute) const {
  if (attribute.reference.empty()) return &attribute;
  if (call_ == nullptr) return nullptr;
  if (const AttributeProto* given = call_->attribute(attribute.reference)) return given;
  const auto fallback =
      std::ranges::find(function_->default_attributes, attribute.reference, &AttributeProto::name);
  return fallback != function_->default_attributes.end() ? &*fallback : nullptr;
}

std::optional<DataType> Scope::declared_type(std::string_view name) const {
  const auto found = declared_types_.find(name);
  if (found == declared_types_.end()) return std::nullopt;
  const Result<DataType> type = data_type_of(found->second);
  if (!type) return std::nullopt;
  return *type;
}

void Scope::add_initializers() {
  for (const TensorProto& tensor : graph_->initializers)
    add_initializer(tensor, import_.tensors.read(tensor));
  for (const SparseTensorProto& tensor : graph_->sparse_initializers) {
    add_initializer(tensor.values, import_.tensors.read(tensor));
  }
}

void Scope::add_initializer(const TensorProto& tensor, Result<Value> constant) {
  const std::string_view name = tensor.name;
  if (!constant) {
    names_.insert_or_assign(name, at(message("initializer {}", Quoted{name}), constant.error()));
    return;
  }
  constant->name = prefix_ + std::string(name);
  names_.insert_or_assign(name,
                          Binding{draft_.add(*std::move(constant)), false, foreign_type(tensor.data_type)});
}

void Scope::add_arguments(std::span<const Binding> arguments) {
  const std::vector<const ValueInfoProto*> inputs = true_inputs(*graph_);
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (!names_.emplace(inputs[index]->name, index < arguments.size() ? arguments[index] : Binding{})
             .second) {
      import_.diagnosis.add_fault(
          fail(ErrorCode::kInvalidModel, "two inputs are named {}", Quoted{inputs[index]->name}));
    }
  }
}

void Scope::add_node(const NodeProto& proto) {
  const std::string_view own_name =
      proto.name.empty() && !proto.outputs.empty() ? proto.outputs.front() : proto.name;
  const auto first_new_value = static_cast<ValueId>(draft_.builder().graph().values.size());
  const size_t earlier_doubts = import_.diagnosis.doubts();

  NodeContext node(*this, proto, prefix_ + std::string(own_name));
  draft_.set_node_name(node.name());
  dispatch(node);
  for (size_t index = 0; index < proto.outputs.size(); ++index) {
    if (!node.wants_output(index)) continue;
    if (!node.output(index)) node.refuse(ErrorCode::kOperandCount, "has no output {}", index);
    if (names_.contains(proto.outputs[index])) {
      node.refuse(ErrorCode::kInvalidModel, "gives {}, which already has a value",
                  Quoted{proto.outputs[index]});
    }
  }

  const Status status = node.take_status();
  const bool is_guess = node.reads_guess() || import_.diagnosis.doubts() > earlier_doubts;
  if (!status) {
    Error error = at(describe({.op = node.qualified_op(), .name = node.name()}), status.error());
    if (is_guess && error.code() != ErrorCode::kUnsupported) {
      import_.diagnosis.add_consequence(std::move(error));
    } else {
      import_.diagnosis.add_fault(std::move(error));
    }
  }
  for (size_t index = 0; index < proto.outputs.size(); ++index) {
    const std::string_view name = proto.outputs[index];
    if (name.empty()) continue;
    const Term term = status ? node.output(index) : stand_in(name);
    // A classifier's labels may be strings, but the scores beside them are not.
    const ForeignType* foreign = node.foreign_output();
    if (foreign != nullptr && foreign->holder != term.data_type()) foreign = nullptr;
    bind(name, {term, is_guess || !status, foreign, &proto, this}, first_new_value);
  }
}

void Scope::dispatch(NodeContext& node) {
  const NodeProto& proto = node.proto();
  const auto function = import_.functions.find({proto.domain, proto.op_type, proto.overload});
  const Operator* known = find_operator(proto.domain, proto.op_type);
  const bool is_missing = known == nullptr && function == import_.functions.end();
  const std::string_view advice = is_missing ? advice_for(proto.domain, proto.op_type) : "";
  if (is_missing && (proto.domain.empty() || !advice.empty())) return skip_unsupported(node, advice);
  admit_foreign_inputs(node);
  if (depth_ > kMaxNesting) {
    node.refuse(ErrorCode::kInvalidModel, "graphs and calls nest more than {} deep", kMaxNesting);
    // A function that calls itself twice would otherwise be refused 2^64 times.
    import_.inlined_nodes = kMaxInlinedNodes;
  } else if (function != import_.functions.end()) {
    call(node, *function->second);
  } else if (known != nullptr) {
    translate_operator(*known, node);
  } else {
    translate_custom(node);
  }
}

void Scope::skip_unsupported(NodeContext& node, std::string_view advice) {
  import_.diagnosis.add_unsupported(node.qualified_op(), node.name(), advice);
  for (size_t index = 0; index < node.output_count(); ++index)
    node.set_output(index, stand_in(node.proto().outputs[index]));
}

void Scope::call(NodeContext& node, const FunctionProto& function) {
  if (!node.ok()) return;
  if (node.input_count() > function.body.inputs.size()) {
    node.refuse(ErrorCode::kOperandCount, "has {} inputs, but the function takes {}", node.input_count(),
                function.body.inputs.size());
    return;
  }
  std::vector<Binding> arguments;
  arguments.reserve(node.input_count());
  for (size_t index = 0; index < node.input_count(); ++index) {
    arguments.push_back(
        {node.has_input(index) ? node.tensor_or_sequence(index) : Term{}, node.reads_guess()});
  }
  node.set_outputs(Scope(node, function).translate(function.body, arguments));
  draft_.set_node_name(node.name());
  if (import_.inlined_nodes > kMaxInlinedNodes) {
    node.refuse(ErrorCode::kInvalidModel, "functions expand to more than {} nodes", kMaxInlinedNodes);
  }
}

// Gives the value its ONNX name. One that is older than the node, or has a name already, gets its second
// name through an Identity; but a constant stays itself, for the nodes that need one.
void Scope::bind(std::string_view name, Binding binding, ValueId first_new_value) {
  Term& term = binding.term;
  const bool is_free = term.id() >= first_new_value && term.value().name.empty();
  if (!term.is_sequence() && (is_free || !term.is_constant())) {
    if (!is_free) term = op("Identity", {term});
    term.value().name = prefix_ + std::string(name);
  }
  names_.insert_or_assign(name, binding);
}

Term Scope::stand_in(std::string_view name) {
  return draft_.add({.type = {declared_type(name).value_or(DataType::kFloat32)}});
}

}  // namespace linnet::onnx
