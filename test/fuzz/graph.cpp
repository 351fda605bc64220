// Fuzzes what follows parsing, with graphs that are nearly valid.
//
// An input is a short list of edits followed by a .lnn file, and only the edits are mutated. Changing bytes
// mostly damages the container; these change operators, edges, types, shapes, attributes and constants.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iterator>
#include <random>
#include <sstream>

#include "base/data_types.h"
#include "convert/graph_builder.h"
#include "format/lnn.h"
#include "fuzz/exercise.h"
#include "ops/op.h"
#include "ops/validate.h"

namespace linnet::fuzz {
namespace {

struct Edit {
  enum Kind : uint8_t {
    kNone,
    kOperator,
    kInput,
    kOutput,
    kNewAttribute,
    kAttribute,
    kType,
    kScale,
    kSize,
    kShape,
    kElement,
    kResult,
    kInsert,
    kFreeze,
    kEverySize,
    kEveryType,
    kCount
  };

  uint8_t kind;
  uint8_t graph;
  uint16_t target;
  uint16_t part;
  uint16_t choice;
};

// As long as the alignment of the file that follows.
using Edits = std::array<Edit, kAlignment / sizeof(Edit)>;

template <typename List>
auto& pick(List& list, size_t choice) {
  return list[choice % std::size(list)];
}

// Mostly small, and otherwise near a limit.
int64_t integer(uint16_t choice) {
  constexpr int kSmallCount = 24, kSmallest = -6;
  constexpr int64_t kLarge[] = {255,       4096,      65537,     INT32_MAX, INT32_MIN,
                                1LL << 32, 1LL << 47, 1LL << 62, INT64_MAX, INT64_MIN};
  return choice % 4 != 3 ? choice / 4 % kSmallCount + kSmallest : pick(kLarge, choice / 4);
}

double real(uint16_t choice) {
  constexpr double kReals[] = {0, 0.5, -1, 1e-42, 1e-20, 3, 1e9, 3e38, 1e300, INFINITY, -INFINITY, NAN};
  return pick(kReals, choice);
}

void edit_attribute(Node& node, const Edit& edit) {
  const std::vector<Attribute> attributes(node.attributes.begin(), node.attributes.end());
  if (attributes.empty()) return;
  Attribute attribute = pick(attributes, edit.part);
  const size_t position = edit.part / attributes.size();
  if (!attribute.ints.empty()) pick(attribute.ints, position) = integer(edit.choice);
  if (!attribute.floats.empty()) pick(attribute.floats, position) = real(edit.choice);
  node.attributes.set(attribute);
  if (attribute.kind == AttributeKind::kString) node.attributes.erase(attribute.name);
}

// Sets one of the numeric attributes that the operator takes.
void add_attribute(Node& node, const Edit& edit) {
  const OpDef* op = find_op(node.op);
  if (op == nullptr || op->signature.find(';') == std::string_view::npos) return;
  std::istringstream words(std::string(op->signature.substr(op->signature.find(';') + 1)));
  const std::vector<std::string> fields(std::istream_iterator<std::string>(words), {});
  if (fields.empty()) return;
  const std::string_view field = pick(fields, edit.part);
  const std::string_view name = field.substr(0, field.find(':'));
  const std::string_view kind = field.substr(name.size() + 1);
  constexpr size_t kLongestList = 6;
  const size_t length = edit.part / fields.size() % kLongestList + 1;
  if (kind.starts_with("ints")) return node.attributes.set({name, std::vector(length, integer(edit.choice))});
  if (kind.starts_with("floats")) return node.attributes.set({name, std::vector(length, real(edit.choice))});
  if (kind.starts_with("int")) return node.attributes.set({name, integer(edit.choice)});
  if (kind.starts_with("float")) return node.attributes.set({name, real(edit.choice)});
}

void edit_node(Node& node, const Edit& edit, Edit::Kind kind, size_t value_count) {
  static const std::vector<const OpDef*> ops = all_ops();
  const auto value = static_cast<ValueId>(edit.choice % (value_count + 1)) - 1;
  if (kind == Edit::kOperator) node.op = pick(ops, edit.choice)->name;
  if (kind == Edit::kNewAttribute) add_attribute(node, edit);
  if (kind == Edit::kAttribute) edit_attribute(node, edit);
  if (kind != Edit::kInput && kind != Edit::kOutput) return;
  std::vector<ValueId>& operands = kind == Edit::kInput ? node.inputs : node.outputs;
  const size_t position = edit.part % (operands.size() + 1);
  operands.resize(std::max(operands.size(), position + 1));
  operands[position] = value;
}

// Gives a constant as many bytes as its type and shape need, and returns them.
std::byte* refit(Value& value) {
  constexpr int64_t kMaxElements = 1 << 14;
  const int64_t count = value.shape ? value.shape->element_count() : -1;
  if (!value.constant || count < 0 || count > kMaxElements) return nullptr;
  Allocation memory = *Allocation::zeros(byte_size(value.type.data, count));
  std::copy_n(value.constant->data(), std::min(memory.size(), value.constant->size()), memory.data());
  std::byte* data = memory.data();
  value.constant = SharedBytes(std::move(memory));
  return count > 0 ? data : nullptr;
}

void edit_value(Value& value, const Edit& edit, Edit::Kind kind) {
  constexpr int kBitsPerSize = 2;
  if (kind == Edit::kType) value.type.data = static_cast<DataType>(edit.choice % kDataTypeCount);
  if (kind == Edit::kScale) {
    value.type.quantization = {{static_cast<float>(real(edit.choice))},
                               {static_cast<int32_t>(integer(edit.part))}};
  }
  if (kind == Edit::kSize && value.shape && value.shape->rank() > 0) {
    (*value.shape)[edit.part % value.shape->rank()] = integer(edit.choice);
  }
  if (kind == Edit::kShape) {
    value.shape = Shape();
    for (int axis = 0; axis < edit.part % (kMaxRank + 1); ++axis) {
      value.shape->push_back((edit.choice >> (kBitsPerSize * axis)) % (1 << kBitsPerSize));
    }
  }
  std::byte* data = refit(value);
  if (kind != Edit::kElement || data == nullptr || value.type.data == DataType::kComplex64) return;
  const int64_t index = edit.part % value.shape->element_count();
  if (is_float(value.type.data)) return store_real(value.type.data, data, index, real(edit.choice));
  store_integer(value.type.data, data, index, integer(edit.choice));
}

// Passes an operand through more nodes, so that it arrives strided, or from a step that may fuse.
void insert_before(Graph& graph, const Edit& edit) {
  const size_t position = edit.target % graph.nodes.size();
  if (graph.nodes[position].inputs.empty()) return;
  ValueId operand = pick(graph.nodes[position].inputs, edit.part);
  if (operand == kNoValue) return;
  const auto old_count = std::ssize(graph.nodes);
  GraphBuilder b(graph);
  const auto list = [&](int64_t number) { return b.integers({number}); };
  const ValueId axis = list(-1 - edit.choice / 8 % 3);
  switch (edit.choice % 8) {
    case 0: operand = b.op("Transpose", {operand}); break;
    case 1: operand = b.op("Transpose", {b.op("Neg", {b.op("Transpose", {operand})})}); break;
    case 2: operand = b.op("Slice", {operand, list(-1), list(INT64_MIN), axis, list(-1)}); break;
    case 3: operand = b.op("Slice", {operand, list(0), list(INT64_MAX), axis, list(2)}); break;
    case 4: operand = b.op("Concat", {operand, operand}, {{"axis", -1}}); break;
    case 5: operand = b.op("Add", {operand, operand}); break;
    case 6: operand = b.op("Unsqueeze", {operand, axis}); break;
    default:
      operand = b.op("Broadcast",
                     {b.op("ReduceMax", {operand, axis}, {{"keep_axes", 1}}), b.op("Shape", {operand})});
  }
  pick(graph.nodes[position].inputs, edit.part) = operand;
  std::rotate(graph.nodes.begin() + static_cast<ptrdiff_t>(position), graph.nodes.begin() + old_count,
              graph.nodes.end());
}

// Turns an input into a constant, which is folded or packed.
void freeze(Graph& graph, const Edit& edit) {
  if (graph.inputs.empty()) return;
  const ValueId id = pick(graph.inputs, edit.target);
  Value& value = graph.values[id];
  const std::optional<Tensor> tensor = make_input({.type = value.type.data, .shape = value.shape});
  if (!tensor) return;
  value.shape = tensor->shape();
  value.constant = *SharedBytes::copy_of(tensor->bytes());
  std::erase(graph.inputs, id);
}

// Changing a size or a type wherever it occurs leaves most graphs valid, and so reaches the kernels.
void edit_every_value(Graph& graph, const Edit& edit, Edit::Kind kind) {
  constexpr int kSizes = 70;
  const Value model = pick(graph.values, edit.target);
  ValueType type{static_cast<DataType>(edit.choice % kDataTypeCount)};
  if (is_integer(type.data) && edit.part % 2 == 1) type.quantization = {{1.0F / edit.part}, {1}};
  const int64_t size =
      model.shape && model.shape->rank() > 0 ? (*model.shape)[edit.part % model.shape->rank()] : 1;
  for (Value& value : graph.values) {
    if (kind == Edit::kEveryType && value.type.data == model.type.data) value.type = type;
    for (int axis = 0; kind == Edit::kEverySize && value.shape && axis < value.shape->rank(); ++axis) {
      if ((*value.shape)[axis] == size) (*value.shape)[axis] = edit.choice % kSizes;
    }
    refit(value);
  }
}

void apply(const Edit& edit, Module& module) {
  const auto kind = static_cast<Edit::Kind>(edit.kind % Edit::kCount);
  if (kind == Edit::kNone || module.graphs.empty()) return;
  Graph& graph = pick(module.graphs, edit.graph);
  if (graph.values.empty() || graph.nodes.empty()) return;
  if (kind == Edit::kResult)
    return graph.outputs.push_back(static_cast<ValueId>(edit.target % graph.values.size()));
  if (kind == Edit::kInsert) return insert_before(graph, edit);
  if (kind == Edit::kFreeze) return freeze(graph, edit);
  if (kind >= Edit::kEverySize) return edit_every_value(graph, edit, kind);
  if (kind <= Edit::kAttribute)
    return edit_node(pick(graph.nodes, edit.target), edit, kind, graph.values.size());
  edit_value(pick(graph.values, edit.target), edit, kind);
}

}  // namespace

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

// Replaces one edit, or lets libFuzzer nudge it.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t, unsigned seed) {
  if (size < sizeof(Edits)) return size;
  std::mt19937_64 random(seed);
  uint8_t* edit = data + random() % Edits().size() * sizeof(Edit);
  if (random() % 4 == 0) {
    LLVMFuzzerMutate(edit, sizeof(Edit), sizeof(Edit));
  } else {
    const uint64_t bits = random();
    std::memcpy(edit, &bits, sizeof(Edit));
  }
  return size;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Edits edits{};
  if (size < sizeof(edits)) return 0;
  std::memcpy(edits.data(), data, sizeof(edits));
  Result<Module> module = read_lnn(borrow(data + sizeof(edits), size - sizeof(edits)));
  if (!module || !validate(*module)) return 0;
  for (const Edit& edit : edits) apply(edit, *module);
  // The parity of a byte that the edits hardly use.
  exercise(std::move(module), edits.front().graph % 2 == 1);
  return 0;
}

}  // namespace linnet::fuzz
