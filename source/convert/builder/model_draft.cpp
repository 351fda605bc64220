#include "convert/builder/model_draft.h"

#include <algorithm>

#include "base/tensor_checks.h"
#include "convert/graph_builder.h"
#include "convert/known_shapes.h"
#include "convert/simplify/simplify.h"
#include "ops/signature.h"
#include "ops/validate.h"
#include "session/loaded_model.h"

namespace linnet {
namespace {

Error at_tensor(ValueId id, const Error& error) { return at(message("tensor {}", id), error); }

void add_to_attribute(Node& node, std::string_view name, int64_t amount) {
  if (node.attributes.has(name)) node.attributes.set({name, node.attributes.get_int(name) + amount});
}

}  // namespace

Status ModelDraft::check_id(ValueId id) const {
  if (id >= 0 && id < std::ssize(module_.graphs.front().values)) return {};
  return fail(ErrorCode::kInvalidArgument, "there is no tensor {}", id);
}

Status ModelDraft::check_operands(const Node& node) const {
  for (const auto* operands : {&node.inputs, &node.outputs}) {
    for (const ValueId id : *operands) {
      if (id != kNoValue) LINNET_TRY(check_id(id));
    }
  }
  return {};
}

Status ModelDraft::check_port_name(std::string_view name, const std::vector<ValueId>& ports) const {
  const auto has_name = [&](ValueId id) { return module_.graphs.front().values[id].name == name; };
  if (!name.empty() && std::ranges::none_of(ports, has_name)) return {};
  return fail(ErrorCode::kInvalidArgument, "each input and output needs a name of its own, but {} is {}",
              Quoted{name}, name.empty() ? "empty" : "taken");
}

Result<ValueId> ModelDraft::add_tensor(const TensorInfo& info) {
  Value value{.name = info.name, .shape = info.shape};
  value.normalization = info.normalization;
  value.size_names = info.size_names;
  Shape smallest = info.shape.value_or(Shape());
  for (int axis = 0; axis < smallest.rank(); ++axis) {
    if (smallest[axis] == kAnySize) smallest[axis] = 1;
  }
  LINNET_TRY(tensor_bytes(info.type, smallest));
  LINNET_ASSIGN(value.type, type_from_lists(info.type, info.quantization));
  return GraphBuilder(graph()).add_value(std::move(value));
}

Status ModelDraft::set_constant(ValueId id, std::span<const std::byte> elements) {
  LINNET_TRY(check_id(id));
  Value& value = graph().values[id];
  if (!value.shape || !value.shape->valid()) {
    return at_tensor(id, fail(ErrorCode::kShape, "a constant needs a fixed shape"));
  }
  if (const Status fits = check_size({value.type.data, elements, *value.shape}); !fits) {
    return at_tensor(id, fits.error());
  }
  LINNET_ASSIGN(value.constant, SharedBytes::copy_of(elements));
  return {};
}

Status ModelDraft::set_quantization(ValueId id, Quantization quantization) {
  LINNET_TRY(check_id(id));
  Value changed = graph().values[id];
  Result<ValueType> type = type_from_lists(changed.type.data, std::move(quantization));
  if (!type) return at_tensor(id, type.error());
  changed.type = *std::move(type);
  LINNET_TRY(validate(changed));
  graph().values[id] = std::move(changed);
  return {};
}

Status ModelDraft::add_node(Node node) {
  LINNET_TRY(check_operands(node));
  if (node.name.empty() && !node.outputs.empty() && node.outputs[0] != kNoValue) {
    node.name = graph().values[node.outputs[0]].name;
  }
  if (node.name.empty()) node.name = message("{}_{}", node.op, graph().nodes.size());
  const std::string place = describe(node);
  GraphBuilder builder(graph());
  builder.set_node_name(node.name);
  builder.add_node(node.op, std::move(node.inputs), std::move(node.outputs), std::move(node.attributes));
  return builder.status() ? Status() : at(place, builder.status().error());
}

Result<ValueId> ModelDraft::add_op(Node node) {
  LINNET_TRY(check_operands(node));
  const OpDef* definition = find_op(node.op);
  const ValueId output = GraphBuilder(graph()).add_value(
      {.type =
           definition != nullptr ? default_output_type(*definition, graph(), node.inputs, 0) : ValueType()});
  node.outputs = {output};
  const Status added = add_node(std::move(node));
  if (added) return output;
  graph().values.pop_back();
  return added.error();
}

Status ModelDraft::add_input(ValueId id, std::string_view name) {
  LINNET_TRY(check_id(id));
  LINNET_TRY(check_port_name(name, graph().inputs));
  graph().values[id].name = name;
  graph().inputs.push_back(id);
  return {};
}

Status ModelDraft::add_output(ValueId id, std::string_view name) {
  LINNET_TRY(check_id(id));
  LINNET_TRY(check_port_name(name, graph().outputs));
  // A value has one name, so one that callers already know by another goes through an Identity.
  if (std::ranges::count(graph().inputs, id) + std::ranges::count(graph().outputs, id) > 0) {
    const std::optional<Shape> shape = graph().values[id].shape;
    LINNET_ASSIGN(id, add_op({.op = "Identity", .name = std::string(name), .inputs = {id}}));
    graph().values[id].shape = shape;
  }
  graph().values[id].name = name;
  graph().outputs.push_back(id);
  return {};
}

int64_t ModelDraft::add_graph(const Model& model) {
  const Module& other = LoadedModel::of(model).module;
  const int64_t first_graph = std::ssize(module_.graphs);
  const int64_t first_variable = std::ssize(module_.variables);
  module_.files.add(other.files);
  module_.variables.insert(module_.variables.end(), other.variables.begin(), other.variables.end());
  for (const Graph& original : other.graphs) {
    for (Node& node : module_.graphs.emplace_back(original).nodes) {
      for (const char* call : {"then", "else", "body"}) add_to_attribute(node, call, first_graph);
      add_to_attribute(node, "variable", first_variable);
    }
  }
  return first_graph;
}

Result<int64_t> ModelDraft::add_variable(const TensorView& initial) {
  LINNET_TRY(check_size(initial));
  LINNET_ASSIGN(SharedBytes elements, SharedBytes::copy_of(initial.bytes()));
  module_.variables.push_back(
      {{.type = {initial.type()}, .shape = initial.shape(), .constant = std::move(elements)}});
  return std::ssize(module_.variables) - 1;
}

void ModelDraft::set_metadata(std::string_view key, std::string_view value) {
  std::erase_if(module_.metadata, [&](const MetadataEntry& entry) { return entry.key == key; });
  module_.metadata.push_back({std::string(key), std::string(value)});
}

Result<Model> ModelDraft::finish() const {
  if (module_.graphs.front().outputs.empty())
    return fail(ErrorCode::kInvalidModel, "the model has no outputs");
  LINNET_TRY(module_.files.check_unchanged());
  LINNET_TRY(validate(module_));
  LINNET_TRY(check_shapes(module_));
  Module module = module_;
  simplify(module);
  return LoadedModel::create(std::move(module), {});
}

}  // namespace linnet
