#include "convert/onnx/import_onnx.h"

#include <algorithm>
#include <unordered_set>

#include "convert/onnx/half_precision.h"
#include "convert/onnx/node_count.h"
#include "convert/onnx/node_order.h"
#include "convert/onnx/operators.h"
#include "convert/onnx/scope.h"
#include "graph/footprint.h"

namespace linnet {
namespace onnx {
namespace {

Result<DataType> input_type(const ValueInfoProto& info) {
  if (foreign_type(info.data_type) == &string_type()) {
    return fail(
        ErrorCode::kUnsupported,
        "a model cannot take strings; turn them into numbers first, and export the rest of the model");
  }
  if (info.data_type == 0)
    return fail(ErrorCode::kUnsupported, "a model must take tensors, not sequences or maps");
  if (info.dims && info.dims->size() > kMaxRank) {
    return fail(ErrorCode::kUnsupported, "it has {} axes, but the most is {}", info.dims->size(), kMaxRank);
  }
  return data_type_of(info.data_type);
}

void declare_shape(const ValueInfoProto& info, Value& value) {
  value.shape = declared_shape(info);
  if (value.shape && !std::ranges::all_of(info.dim_names, &std::string_view::empty))
    value.size_names.assign(info.dim_names.begin(), info.dim_names.end());
}

// An input whose default value is removed is like any other.
Status remove_defaults(GraphProto& graph, std::span<const std::string> names) {
  const std::unordered_set<std::string_view> unwanted(names.begin(), names.end());
  for (const std::string& name : names) {
    if (std::ranges::count(graph.inputs, name, &ValueInfoProto::name) == 0)
      return fail(ErrorCode::kInvalidArgument, "the model has no input {} to override", Quoted{name});
  }
  std::erase_if(graph.initializers,
                [&](const TensorProto& tensor) { return unwanted.contains(tensor.name); });
  std::erase_if(graph.sparse_initializers,
                [&](const SparseTensorProto& tensor) { return unwanted.contains(tensor.values.name); });
  return {};
}

Status check_omitted(const GraphProto& graph, std::span<const std::string> names) {
  for (const std::string& name : names) {
    const auto input = std::ranges::find(graph.inputs, name, &ValueInfoProto::name);
    if (input == graph.inputs.end() || input->containers.empty() ||
        input->containers.front().kind != Container::kOptional)
      return fail(ErrorCode::kInvalidArgument, "the model has no optional input {} to omit", Quoted{name});
  }
  return {};
}

std::vector<Scope::Binding> add_inputs(const GraphProto& graph, std::span<const std::string> omitted,
                                       Draft& draft, Import& import) {
  std::vector<Scope::Binding> inputs;
  std::optional<NodeOrder> order;
  for (const ValueInfoProto* info : true_inputs(graph)) {
    const Result<DataType> type = input_type(*info);
    // An input that Linnet cannot take is left out if no output depends on it.
    if (!type && !order) order = order_nodes(graph);
    if (std::ranges::count(omitted, info->name) != 0 || (!type && !order->sources.contains(info->name))) {
      inputs.emplace_back();
      continue;
    }
    if (!type) import.diagnosis.add_fault(at(message("input {}", Quoted{info->name}), type.error()));
    const Term input = draft.input(std::string(info->name), {type ? *type : DataType::kFloat32});
    declare_shape(*info, input.value());
    draft.shapes().set(input.id(), declared_shape(*info));
    inputs.push_back({input, !type});
  }
  return inputs;
}

void add_output(const ValueInfoProto& info, Term output) {
  if (output.is_sequence()) {
    return output.draft().builder().set_error(fail(ErrorCode::kUnsupported,
                                                   "output {} is a sequence, but a model must return tensors",
                                                   Quoted{info.name}));
  }
  if (output.value().name != info.name) {
    output = op("Identity", {output});
    output.value().name = info.name;
  }
  if (!output.value().shape) declare_shape(info, output.value());
  output.draft().output(output);
}

}  // namespace
}  // namespace onnx

bool is_onnx(std::span<const std::byte> bytes) { return onnx::starts_like_model(bytes); }

Result<Module> import_onnx(const SharedBytes& file, const std::string& path, const ImportOptions& options) {
  using namespace onnx;
  LINNET_TRY(check_node_count(count_nodes(file.span())));
  LINNET_ASSIGN(ModelProto model, parse_model(file.span()));
  if (!model.graph) return fail(ErrorCode::kInvalidModel, "the ONNX file has no graph; it may be cut short");
  if (model.opset > kNewestOpset) {
    return fail(ErrorCode::kUnsupported, "opset {} is newer than {}, the newest that this release reads",
                model.opset, kNewestOpset);
  }
  if (model.opset == 0 && std::ranges::count(model.graph->nodes, "", &NodeProto::domain) != 0) {
    return fail(ErrorCode::kInvalidModel, "the ONNX file names no opset; it may be cut short");
  }
  LINNET_TRY(remove_defaults(*model.graph, options.overridden_inputs));
  LINNET_TRY(check_omitted(*model.graph, options.omitted_inputs));
  Import import{TensorReader(file, path)};
  for (const FunctionProto& function : model.functions) {
    import.functions[{function.domain, function.name, function.overload}] = &function;
  }
  if (count_inlined_nodes(*model.graph, import) > kMaxInlinedNodes)
    return fail(ErrorCode::kInvalidModel, "its functions expand to more than {} nodes", kMaxInlinedNodes);

  Module module;
  module.graphs.emplace_back();
  Draft draft(module, ResultType::kOfOperands);
  const std::vector<Scope::Binding> inputs = add_inputs(*model.graph, options.omitted_inputs, draft, import);
  const std::vector<Term> outputs = Scope(import, draft, model.opset).translate(*model.graph, inputs);
  LINNET_TRY(import.diagnosis.verdict());
  for (size_t index = 0; index < outputs.size(); ++index)
    add_output(model.graph->outputs[index], outputs[index]);
  LINNET_TRY(draft.builder().take_status());

  module.graphs.front() = std::move(draft.builder().graph());
  for (Graph& graph : module.graphs) widen_half_precision(graph);
  if (import.returns_strings)
    import.metadata.push_back({"strings", as_lines(import.tensors.strings().all())});
  // The outputs cannot be read without the importer's entries, so it is the file's that give way.
  for (const auto& [key, value] : model.metadata) {
    const bool taken = std::ranges::count(import.metadata, key, &MetadataEntry::key) > 0;
    module.metadata.push_back({message("{}{}", taken ? "onnx." : "", key), std::string(value)});
  }
  std::ranges::move(import.metadata, std::back_inserter(module.metadata));
  module.files = import.tensors.files();
  return module;
}

}  // namespace linnet
