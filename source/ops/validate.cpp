#include "ops/validate.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/block_types.h"
#include "base/data_types.h"
#include "base/tensor_checks.h"
#include "graph/footprint.h"
#include "ops/signature.h"
#include "ops/trimming.h"
#include "trim/kept.h"

namespace linnet {
namespace {

using enum ErrorCode;

template <typename T>
bool in_range(int64_t position, const std::vector<T>& list) {
  return position >= 0 && position < std::ssize(list);
}

Status check_many_scales(const Value& value, int axis, int64_t block_size, int64_t count) {
  if (!value.constant) return fail(kUnsupported, "only a constant may have more than one scale");
  const Shape& shape = *value.shape;
  const BlockScales* blocks = value.type.blocks.get();
  if (axis < 0 || axis >= shape.rank() || (blocks != nullptr ? block_size <= 0 : block_size != 0))
    return fail(kType, "shape {} cannot be quantized along axis {} in blocks of {}", shape, axis, block_size);
  const int64_t needed = blocks != nullptr ? blocks->grid(shape).element_count() : shape[axis];
  if (count == needed) return {};
  return fail(kType, "shape {} needs {} scales along axis {}, but there are {}", shape, needed, axis, count);
}

// `other` is the one type that they may have besides float16 and float32.
Status check_numbers(const BlockScales::Numbers& numbers, DataType other, const char* name) {
  const auto& [type, count, bytes] = numbers;
  if (type != DataType::kFloat16 && type != DataType::kFloat32 && type != other)
    return fail(kType, "its {} cannot be {}", name, type);
  if (bytes.size() != byte_size(type, count))
    return fail(kInvalidModel, "its {} {} of {} cannot take {} bytes", count, name, type, bytes.size());
  return is_aligned(bytes.data(), type) ? Status() : fail(kInvalidModel, "its {} are not aligned", name);
}

// The numbers themselves are not read. As with any other weight, every value is safe to compute with.
Status check_blocks(const Value& value) {
  const auto& [axis, block_size, scales, zero_points] = *value.type.blocks;
  LINNET_TRY(check_many_scales(value, axis, block_size, scales.count));
  if (zero_points.count != 0 && zero_points.count != 1 && zero_points.count != scales.count)
    return fail(kType, "has {} scales but {} zero points", scales.count, zero_points.count);
  LINNET_TRY(check_numbers(scales, DataType::kFloat32, "scales"));
  return check_numbers(zero_points, value.type.data, "zero points");
}

Status check_quantization(const Value& value) {
  const DataType type = value.type.data;
  const Quantization& quantization = value.type.quantization;
  if (quantization.zero_points.size() != quantization.scales.size()) {
    return fail(kType, "has {} scales but {} zero points", quantization.scales.size(),
                quantization.zero_points.size());
  }
  if (!value.type.quantized()) return {};
  if (!keeps(trim::kQuantized) || !is_integer(type)) return fail(kType, "{} cannot be quantized", type);
  if (value.type.blocks) return check_blocks(value);
  for (const float scale : quantization.scales) {
    if (!(scale > 0) || std::isinf(scale))
      return fail(kType, "its scale is {}, but must be positive and finite", scale);
  }
  const auto [lowest, highest] = std::ranges::minmax(quantization.zero_points);
  if (lowest < lowest_value(type) || highest > highest_value(type)) {
    return fail(kType, "its zero point {} is outside the range of {}",
                lowest < lowest_value(type) ? lowest : highest, type);
  }
  if (!value.type.has_many_scales()) return {};
  return check_many_scales(value, quantization.axis, quantization.block_size,
                           std::ssize(quantization.scales));
}

Status check_block_matrix(const Value& value) {
  const DataType type = value.type.data;
  const int length = block_type(type).record_length;
  if (!value.constant || !value.shape || !value.shape->valid() || value.shape->rank() != 2 ||
      (*value.shape)[1] % length != 0 || value.type.quantized()) {
    return fail(kType, "only a constant matrix can be {}, and its rows must be multiples of {}", type,
                length);
  }
  const size_t bytes = byte_size(type, value.shape->element_count());
  if (value.constant->size() == bytes) return {};
  return fail(kShape, "{}{} takes {} bytes, but there are {}", type, *value.shape, bytes,
              value.constant->size());
}

// The only operands that may have a block type are a MatMul's weights and a Gather's table.
Status check_no_block_types(const Graph& graph, std::span<const ValueId> ids, const Node* node = nullptr) {
  for (size_t i = 0; i < ids.size(); ++i) {
    if (ids[i] == kNoValue || !is_block_type(graph.values[ids[i]].type.data)) continue;
    if (node != nullptr && node->op == (i == 0 ? "Gather" : "MatMul") && i < 2) continue;
    const Value& value = graph.values[ids[i]];
    return fail(kType, "{} is {}, so it can only be a MatMul's weights or a Gather's table",
                Quoted{value.name}, value.type.data);
  }
  return {};
}

Status check_value(const Value& value) {
  if (keeps(trim::kBlockTypes) && is_block_type(value.type.data)) return check_block_matrix(value);
  LINNET_TRY(tensor_bytes(value.type.data, {}));
  if (value.constant) {
    if (!value.shape) return fail(kInvalidModel, "is a constant without a shape");
    LINNET_TRY(check_size({value.type.data, value.constant->span(), *value.shape}));
    if (!is_aligned(value.constant->data(), value.type.data))
      return fail(kInvalidModel, "its data is not aligned");
  }
  if (!value.size_names.empty() && std::ssize(value.size_names) != value.shape.value_or(Shape()).rank())
    return fail(kInvalidModel, "needs one size name for each axis, or none");
  return check_quantization(value);
}

// Whether ids are in range and each value is defined once, before it is used.
Status check_references(const Graph& graph) {
  std::vector<bool> defined(graph.values.size());
  for (size_t id = 0; id < graph.values.size(); ++id) defined[id] = graph.values[id].constant.has_value();
  const auto check = [&](const std::vector<ValueId>& ids, bool defines, bool optional) -> Status {
    for (const ValueId id : ids) {
      if (id == kNoValue && optional) continue;
      if (!in_range(id, graph.values))
        return fail(kInvalidModel, "refers to tensor {}, which does not exist", id);
      if (defined[id] == defines) {
        return fail(kInvalidModel, "tensor {} {}", Quoted{graph.values[id].name},
                    defines ? "is defined twice" : "is used before anything defines it");
      }
      defined[id] = true;
    }
    return {};
  };
  LINNET_TRY(check(graph.inputs, true, false));
  for (const Node& node : graph.nodes) {
    Status status = check(node.inputs, false, true);
    if (status) status = check(node.outputs, true, true);
    if (!status) return at(describe(node), status.error());
  }
  return check(graph.outputs, false, false);
}

using Types = std::vector<std::optional<DataType>>;

Types types_of(const Graph& graph, std::span<const ValueId> ids) {
  Types types(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) {
    if (ids[i] != kNoValue) types[i] = graph.values[ids[i]].type.data;
  }
  return types;
}

Status check_same_types(const Types& given, const Types& declared, std::string_view role) {
  if (given.size() != declared.size()) {
    return fail(kOperandCount, "has {} {}s where {} are needed", given.size(), role, declared.size());
  }
  for (size_t i = 0; i < given.size(); ++i) {
    if (given[i] && given[i] != declared[i]) {
      return fail(kType, "{} {} is {} where {} is needed", role, i, *given[i], *declared[i]);
    }
  }
  return {};
}

Status check_if(const Module& module, const Graph& graph, const Node& node) {
  for (const int64_t called : called_graphs(node)) {
    const Graph& branch = module.graphs[called];
    LINNET_TRY(check_same_types(types_of(graph, std::span(node.inputs).subspan(1)),
                                types_of(branch, branch.inputs), "argument"));
    LINNET_TRY(check_same_types(types_of(graph, node.outputs), types_of(branch, branch.outputs), "result"));
  }
  return {};
}

Status check_loop(const Module& module, const Graph& graph, const Node& node) {
  const Graph& body = module.graphs[called_graphs(node).front()];
  Types arguments = types_of(graph, node.inputs);
  arguments.resize(std::max<size_t>(arguments.size(), 2));
  arguments[0] = DataType::kInt64;
  arguments[1] = DataType::kBool;
  LINNET_TRY(check_same_types(arguments, types_of(body, body.inputs), "argument"));

  Types results = types_of(graph, node.outputs);
  const int64_t carried = node.attributes.get_int("carried");
  if (carried < 0 || carried > std::ssize(arguments) - 2 || carried > std::ssize(results)) {
    return fail(kAttribute, "cannot carry {} values", carried);
  }
  // The body returns the condition first.
  results.resize(results.size() + 1);
  std::shift_right(results.begin(), results.end(), 1);
  results[0] = DataType::kBool;
  const Types returned = types_of(body, body.outputs);
  LINNET_TRY(check_same_types(results, returned, "result"));
  return check_same_types({returned.begin() + 1, returned.begin() + 1 + carried},
                          {arguments.begin() + 2, arguments.begin() + 2 + carried}, "carried value");
}

Status check_variable_use(const Module& module, const Graph& graph, const Node& node) {
  const int64_t variable = node.attributes.get_int("variable");
  if (!in_range(variable, module.variables)) return fail(kAttribute, "there is no variable {}", variable);
  return check_same_types(types_of(graph, node.inputs.empty() ? node.outputs : node.inputs),
                          {module.variables[variable].initial.type.data}, "value");
}

// A plan changes a cache in place, so no tensor may show it: one node in a graph has it, and nothing else.
Status check_caches(const Module& module) {
  constexpr const char* kAttributes[] = {"keys", "values"};
  std::vector<const Graph*> cache_in(module.variables.size());
  for (const Graph& graph : module.graphs) {
    for (const Node& node : graph.nodes) {
      if (node.op != "CachedAttention") continue;
      const DataType type = node.attributes.get_bool("half") ? DataType::kFloat16 : DataType::kFloat32;
      for (const char* attribute : kAttributes) {
        const int64_t variable = node.attributes.get_int(attribute);
        if (!in_range(variable, module.variables) || module.variables[variable].initial.constant ||
            module.variables[variable].initial.type.data != type ||
            std::exchange(cache_in[variable], &graph) == &graph) {
          return fail(kAttribute, "{}: {} must name a {} variable of its own, without an initial value",
                      describe(node), attribute, type);
        }
      }
    }
  }
  for (const Graph& graph : module.graphs) {
    for (const Node& node : graph.nodes) {
      if (node.attributes.has("variable") && cache_in[node.attributes.get_int("variable")] != nullptr)
        return fail(kAttribute, "{}: its variable is a cache", describe(node));
    }
  }
  return {};
}

Status check_in_module(const Module& module, const Graph& graph, const Node& node, const OpDef& op) {
  LINNET_TRY(check_node(op, graph, node));
  LINNET_TRY(check_no_block_types(graph, node.inputs, &node));
  if (op.lower != nullptr) return {};
  for (const int64_t called : called_graphs(node)) {
    if (!in_range(called, module.graphs)) return fail(kAttribute, "there is no graph {}", called);
  }
  if (keeps(trim::kControlFlow) && node.op == "If") return check_if(module, graph, node);
  if (keeps(trim::kControlFlow) && node.op == "Loop") return check_loop(module, graph, node);
  return keeps(trim::kVariables) ? check_variable_use(module, graph, node) : Status();
}

Status check_nodes(const Module& module) {
  std::set<std::string_view> unknown;
  std::string unknown_list;
  for (const Graph& graph : module.graphs) {
    for (const Node& node : graph.nodes) {
      const OpDef* op = find_op(node.op);
      if (op == nullptr) {
        if (unknown.insert(node.op).second) unknown_list += "\n  " + describe(node);
      } else if (const Status status = check_in_module(module, graph, node, *op); !status) {
        return at(describe(node), status.error());
      }
    }
  }
  if (unknown.empty()) return {};
  return fail(kUnsupported, "needs operators that this release of Linnet does not have:{}", unknown_list);
}

// What a graph amounts to, with the graphs that it calls.
struct Reach {
  int height = -1;
  // Graphs that each call the next twice would take for ever to run or describe, so every call counts.
  size_t nodes = 0;
};

// `known` remembers each graph's reach, so that each is walked once. A graph that calls itself passes the
// limit like any other that nests too deep.
Result<Reach> reach_of(const Module& module, int64_t graph, int depth, std::vector<Reach>& known) {
  if (depth + std::max(0, known[graph].height) > kMaxNesting) {
    return fail(kInvalidModel, "its graphs call themselves, or nest more than {} deep", kMaxNesting);
  }
  if (known[graph].height >= 0) return known[graph];
  Reach reach{.height = 0};
  for (const Node& node : module.graphs[graph].nodes) {
    size_t longest_branch = 0;
    for (const int64_t called : called_graphs(node)) {
      LINNET_ASSIGN(const Reach below, reach_of(module, called, depth + 1, known));
      reach.height = std::max(reach.height, below.height + 1);
      longest_branch = std::max(longest_branch, below.nodes);
    }
    reach.nodes += 1 + longest_branch;
  }
  if (reach.nodes > kMaxNodes) return fail(kUnsupported, "its calls expand to more than {} nodes", kMaxNodes);
  return known[graph] = reach;
}

// Whether the ports are distinct positions in a list of `count`.
bool are_distinct_positions(const std::vector<EntryPoint::Port>& ports, size_t count) {
  std::vector<bool> taken(count);
  return std::ranges::all_of(ports, [&](const EntryPoint::Port& port) {
    if (!in_range(port.position, taken) || taken[port.position]) return false;
    taken[port.position] = true;
    return true;
  });
}

bool fits_its_graph(const Module& module, const EntryPoint& entry) {
  if (!in_range(entry.graph, module.graphs)) return false;
  const Graph& graph = module.graphs[entry.graph];
  return entry.inputs.size() == graph.inputs.size() &&
         are_distinct_positions(entry.inputs, graph.inputs.size()) &&
         std::ranges::all_of(entry.outputs,
                             [&](const auto& port) { return in_range(port.position, graph.outputs); });
}

// A model describes each of its outputs with a copy of the name and scales, so a small file that
// lists one value many times could ask for any amount of memory.
Status check_description_size(const Module& module) {
  constexpr uint64_t kMaxBytes = uint64_t{256} << 20;
  uint64_t bytes = 0;
  const auto count = [&](const Value& value) {
    const ValueType& type = value.type;
    const uint64_t scales = type.blocks ? type.blocks->scales.count : std::ssize(type.quantization.scales);
    bytes += value.name.size() + scales * (sizeof(float) + sizeof(int32_t));
  };
  for (const ValueId output : module.graphs.front().outputs) count(module.graphs.front().values[output]);
  for (const EntryPoint& entry : module.entry_points) {
    const Graph& graph = module.graphs[entry.graph];
    for (const EntryPoint::Port& port : entry.outputs) count(graph.values[graph.outputs[port.position]]);
  }
  if (bytes <= kMaxBytes) return {};
  return fail(kUnsupported, "the names and scales of its outputs take more than {} bytes", kMaxBytes);
}

}  // namespace

std::vector<int64_t> called_graphs(const Node& node) {
  if (node.op == "If") return {node.attributes.get_int("then"), node.attributes.get_int("else")};
  if (node.op == "Loop") return {node.attributes.get_int("body")};
  return {};
}

Status validate(const Value& value) {
  const Status status = check_value(value);
  return status ? status : at(message("tensor {}", Quoted{value.name}), status.error());
}

Status validate(const Module& module) {
  if (module.graphs.empty()) return fail(kInvalidModel, "has no graph");
  size_t nodes = 0;
  for (const Graph& graph : module.graphs) nodes += graph.nodes.size();
  LINNET_TRY(check_node_count(nodes));
  if (trim::kIsTrimmed) LINNET_TRY(trim::check_kept(module));

  for (const Variable& variable : module.variables) {
    LINNET_TRY(tensor_bytes(variable.initial.type.data, {}));
    LINNET_TRY(validate(variable.initial));
  }
  for (const Graph& graph : module.graphs) {
    for (const Value& value : graph.values) LINNET_TRY(validate(value));
    LINNET_TRY(check_references(graph));
    LINNET_TRY(check_no_block_types(graph, graph.outputs));
  }
  LINNET_TRY(check_nodes(module));
  if (keeps(trim::kAttention)) LINNET_TRY(check_caches(module));
  std::vector<Reach> reaches(module.graphs.size());
  for (int64_t graph = 0; keeps(trim::kControlFlow) && graph < std::ssize(module.graphs); ++graph)
    LINNET_TRY(reach_of(module, graph, 0, reaches));
  for (const EntryPoint& entry : module.entry_points) {
    if (!fits_its_graph(module, entry))
      return fail(kInvalidModel, "signature {} does not fit its graph", Quoted{entry.name});
  }
  return check_description_size(module);
}

}  // namespace linnet
