#include "session/ports.h"

#include <algorithm>
#include <unordered_map>

#include "base/block_types.h"
#include "base/tensor_checks.h"
#include "graph/resizable.h"

namespace linnet {
namespace {

// `"a", "b"`, for messages.
template <typename Named>
std::string list_names(const std::vector<Named>& items) {
  constexpr size_t kMostListed = 20;
  std::string text;
  for (size_t i = 0; i < std::min(items.size(), kMostListed); ++i) {
    text += message("{}{}", i == 0 ? "" : ", ", Quoted{items[i].name});
  }
  return items.empty() ? "none" : items.size() > kMostListed ? text + ", ..." : text;
}

Ports own_ports(const LoadedModel& model) {
  const Graph& graph = model.module.graphs.front();
  Ports ports{&graph, model.main.inputs, {}, model.main.outputs, graph.outputs};
  for (size_t position = 0; position < graph.inputs.size(); ++position)
    ports.input_positions.push_back(position);
  return ports;
}

Result<Ports> signature_ports(const LoadedModel& model, std::string_view name) {
  const auto signature = std::ranges::find(model.signatures, name, &Signature::name);
  if (signature == model.signatures.end()) {
    return fail(ErrorCode::kInvalidArgument, "has no signature {}; it has {}", Quoted{name},
                list_names(model.signatures));
  }
  const EntryPoint& entry = model.module.entry_points[signature - model.signatures.begin()];
  const Graph& graph = model.module.graphs[entry.graph];
  Ports ports{&graph, signature->inputs, {}, signature->outputs, {}};
  for (const EntryPoint::Port& port : entry.inputs) ports.input_positions.push_back(port.position);
  for (const EntryPoint::Port& port : entry.outputs)
    ports.output_values.push_back(graph.outputs[port.position]);
  return ports;
}

Status add_extra_outputs(Ports& ports, std::span<const std::string> names) {
  const Graph& graph = *ports.graph;
  std::unordered_map<std::string_view, ValueId> defined;
  const auto define = [&](ValueId id) {
    if (id != kNoValue && !graph.values[id].name.empty()) defined.emplace(graph.values[id].name, id);
  };
  std::ranges::for_each(graph.inputs, define);
  for (const Node& node : graph.nodes) std::ranges::for_each(node.outputs, define);
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    if (graph.values[id].constant) define(id);
  }
  for (const std::string& name : names) {
    const auto found = defined.find(name);
    if (found == defined.end()) {
      return fail(ErrorCode::kInvalidArgument,
                  "has no tensor {}; importing folds some away, such as the input of an activation",
                  Quoted{name});
    }
    const Value& value = graph.values[found->second];
    if (is_block_type(value.type.data))
      return fail(ErrorCode::kType, "{} is {}, which no output can be", Quoted{name}, value.type.data);
    LINNET_ASSIGN(Quantization quantization, lists_of(value.type));
    ports.outputs.push_back({name, value.type.data, value.shape, std::move(quantization)});
    ports.output_values.push_back(found->second);
  }
  return {};
}

// The shape as a model declares it. A size that is not fixed is its name, or ?.
std::string describe_declared(const TensorInfo& info) {
  std::string text;
  for (int axis = 0; axis < info.shape->rank(); ++axis) {
    const int64_t size = (*info.shape)[axis];
    const bool named = !info.size_names.empty() && !info.size_names[axis].empty();
    if (axis > 0) text += ',';
    text += size >= 0 ? message("{}", size) : printable(named ? info.size_names[axis] : "?");
  }
  return "[" + text + "]";
}

}  // namespace

Result<Ports> Ports::create(const LoadedModel& model, std::string_view signature,
                            std::span<const std::string> extra_outputs) {
  LINNET_ASSIGN(Ports ports, signature.empty() ? own_ports(model) : signature_ports(model, signature));
  ports.resizable = is_resizable(model.module);
  if (!extra_outputs.empty()) LINNET_TRY(add_extra_outputs(ports, extra_outputs));
  return ports;
}

template <typename Given>
Status Ports::match(std::span<const Given> given, std::span<size_t> sources) const {
  std::ranges::fill(sources, kNotGiven);
  for (size_t i = 0; i < given.size(); ++i) {
    if (given[i].name.empty()) continue;
    // Callers nearly always keep the model's order, and then there is nothing to search.
    const bool in_order = i < inputs.size() && inputs[i].name == given[i].name;
    const size_t input =
        in_order ? i : std::ranges::find(inputs, given[i].name, &TensorInfo::name) - inputs.begin();
    if (input == inputs.size()) {
      return fail(ErrorCode::kInvalidArgument, "has no input {}; it has {}", Quoted{given[i].name},
                  list_names(inputs));
    }
    if (std::exchange(sources[input], i) != kNotGiven) {
      return fail(ErrorCode::kInvalidArgument, "input {} is given twice", Quoted{given[i].name});
    }
  }
  auto next = sources.begin();
  for (size_t i = 0; i < given.size(); ++i) {
    if (!given[i].name.empty()) continue;
    next = std::find(next, sources.end(), kNotGiven);
    if (next == sources.end()) {
      return fail(ErrorCode::kOperandCount, "{} inputs are given, but it has {}: {}", given.size(),
                  inputs.size(), list_names(inputs));
    }
    *next = i;
  }
  return {};
}

template Status Ports::match(std::span<const Input>, std::span<size_t>) const;
template Status Ports::match(std::span<const InputShape>, std::span<size_t>) const;

Result<size_t> Ports::check_shape(size_t input, const Shape& shape) const {
  const TensorInfo& info = inputs[input];
  const bool any_size = resizable && info.shape && info.shape->valid();
  const auto allows = [&](int64_t declared, int64_t size) {
    return any_size || declared < 0 || declared == size;
  };
  if (info.shape && !std::ranges::equal(*info.shape, shape, allows)) {
    return fail(ErrorCode::kShape, "input {} must have shape {}, but has {}", Quoted{info.name},
                describe_declared(info), shape);
  }
  const Result<size_t> bytes = tensor_bytes(info.type, shape);
  if (!bytes) return at(message("input {}", Quoted{info.name}), bytes.error());
  return *bytes;
}

Status Ports::check_tensor(size_t input, const TensorView& tensor) const {
  const TensorInfo& info = inputs[input];
  if (tensor.type() != info.type) {
    return fail(ErrorCode::kType, "input {} must be {}, but is {}", Quoted{info.name}, info.type,
                tensor.type());
  }
  LINNET_ASSIGN(const size_t bytes, check_shape(input, tensor.shape()));
  if (const Status status = bytes == tensor.bytes().size() ? Status() : check_size(tensor); !status)
    return at(message("input {}", Quoted{info.name}), status.error());
  if (tensor.bytes().empty() ||
      (tensor.bytes().data() != nullptr && is_aligned(tensor.bytes().data(), info.type)))
    return {};
  return fail(ErrorCode::kInvalidArgument, "the data of input {} is null or not aligned for {}",
              Quoted{info.name}, info.type);
}

Error Ports::explained(Error error, std::span<const TensorView> arguments) const {
  for (size_t input = 0; input < inputs.size() && error.code() == ErrorCode::kShape; ++input) {
    const std::optional<Shape>& stated = inputs[input].shape;
    const Shape& given = arguments[input_positions[input]].shape();
    if (stated && stated->valid() && *stated != given)
      return at(message("input {} is resized from {} to {}", Quoted{inputs[input].name}, *stated, given),
                error);
  }
  return error;
}

Result<size_t> Ports::find_output(std::string_view name) const {
  const auto found = std::ranges::find(outputs, name, &TensorInfo::name);
  if (found != outputs.end()) return static_cast<size_t>(found - outputs.begin());
  return fail(ErrorCode::kInvalidArgument, "has no output {}; it has {}", Quoted{name}, list_names(outputs));
}

}  // namespace linnet
