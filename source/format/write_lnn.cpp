// Writes a module as a .lnn file.
//
// The bytes depend on the module alone: constants are told apart by their contents, never by address, and
// each part is built in its own statement, because C++ leaves the order of arguments to the compiler.
#include <algorithm>
#include <cstring>
#include <map>

#include "base/file.h"
#include "base/status.h"
#include "format/layout.h"
#include "format/lnn.h"

namespace linnet {
namespace {

using Bytes = std::span<const std::byte>;
using flatbuffers::Offset;
using flatbuffers::Vector;

// Unlike hashing, comparing seldom reads more than the first bytes of a large weight.
struct ByContents {
  bool operator()(Bytes a, Bytes b) const {
    if (a.size() != b.size()) return a.size() < b.size();
    return !a.empty() && a.data() != b.data() && std::memcmp(a.data(), b.data(), a.size()) < 0;
  }
};

class Writer {
 public:
  Status write(const Module& module, const std::string& path) {
    LINNET_TRY(module.files.check_unchanged());
    const auto graphs = add_list<lnn::Graph>(module.graphs);
    const auto variables = add_list<lnn::Variable>(module.variables);
    const auto signatures = add_list<lnn::Signature>(module.entry_points);
    const auto metadata = add_list<lnn::MetadataEntry>(module.metadata);
    const auto buffers = add_list<lnn::Buffer>(buffers_);
    if (too_large_) {
      return fail(ErrorCode::kUnsupported, "{}: without its weights, a model may take at most {} bytes",
                  printable(path), lnn::kMaxDescriptionBytes);
    }
    lnn::FinishSizePrefixedModuleBuffer(
        builder_, lnn::CreateModule(builder_, version_, graphs, buffers, variables, signatures, metadata));

    static constexpr std::byte kPadding[lnn::kBufferAlignment] = {};
    std::vector<Bytes> pieces = {std::as_bytes(std::span(builder_.GetBufferPointer(), builder_.GetSize()))};
    for (const Bytes buffer : buffers_) {
      const size_t written = pieces.back().size();
      pieces.emplace_back(kPadding, round_up(written, lnn::kBufferAlignment) - written);
      pieces.push_back(buffer);
    }
    return write_file(path, pieces, {.confirm = [&] { return module.files.check_unchanged(); }});
  }

 private:
  // FlatBuffers aborts on a buffer that grows too large, so the writer stops adding before then.
  bool has_room(size_t bytes) {
    constexpr size_t kRoomForTables = 4096;
    too_large_ |= builder_.GetSize() + bytes + kRoomForTables > lnn::kMaxDescriptionBytes;
    return !too_large_;
  }

  Offset<flatbuffers::String> add_name(const std::string& name) {
    return !name.empty() && has_room(name.size()) ? builder_.CreateString(name) : 0;
  }

  template <typename T>
  Offset<Vector<T>> add_numbers(const std::vector<T>& numbers) {
    return !numbers.empty() && has_room(numbers.size() * sizeof(T)) ? builder_.CreateVector(numbers) : 0;
  }

  Offset<Vector<uint8_t>> add_bytes(const std::string& bytes) {
    return add_numbers(std::vector<uint8_t>(bytes.begin(), bytes.end()));
  }

  template <typename Stored, typename Items>
  Offset<Vector<Offset<Stored>>> add_list(const Items& items) {
    std::vector<Offset<Stored>> tables;
    for (const auto& item : items) {
      if (has_room(0)) tables.push_back(add(item));
    }
    return add_numbers(tables);
  }

  Offset<flatbuffers::String> add(const std::string& text) {
    return has_room(text.size()) ? builder_.CreateString(text) : 0;
  }

  Offset<lnn::Buffer> add(Bytes buffer) {
    const uint64_t offset = round_up(weights_end_, lnn::kBufferAlignment);
    weights_end_ = offset + buffer.size();
    return lnn::CreateBuffer(builder_, offset, buffer.size());
  }

  int32_t buffer_of(const SharedBytes& bytes) {
    const auto [entry, added] = positions_.try_emplace(bytes.span(), static_cast<int32_t>(buffers_.size()));
    if (added) buffers_.push_back(entry->first);
    return entry->second;
  }

  Offset<lnn::Numbers> add(const BlockScales::Numbers& numbers) {
    return lnn::CreateNumbers(builder_, static_cast<lnn::DataType>(numbers.type), numbers.count,
                              buffer_of(numbers.bytes));
  }

  Offset<lnn::BlockScales> add(const BlockScales& blocks) {
    version_ = std::max(version_, lnn::kBlockScalesVersion);
    const auto scales = add(blocks.scales);
    const auto zero_points = blocks.zero_points.count > 0 ? add(blocks.zero_points) : 0;
    return lnn::CreateBlockScales(builder_, blocks.axis, blocks.block_size, scales, zero_points);
  }

  Offset<lnn::Quantization> add(const Quantization& quantization) {
    if (quantization.scales.empty()) return 0;
    const auto scales = add_numbers(quantization.scales);
    const bool symmetric =
        std::ranges::all_of(quantization.zero_points, [](int32_t zero) { return zero == 0; });
    const auto zero_points = symmetric ? 0 : add_numbers(quantization.zero_points);
    return lnn::CreateQuantization(builder_, scales, zero_points, quantization.axis, quantization.block_size);
  }

  Offset<lnn::Value> add(const Value& value) {
    if (is_block_type(value.type.data)) version_ = std::max(version_, lnn::kBlockScalesVersion);
    const auto name = add_name(value.name);
    const auto quantization = add(value.type.quantization);
    const auto shape = value.shape ? builder_.CreateVector(value.shape->begin(), value.shape->rank()) : 0;
    const auto add_channels = [&](std::span<const float> channels) {
      return builder_.CreateVector(channels.data(), channels.size());
    };
    const auto mean = value.normalization ? add_channels(value.normalization->mean) : 0;
    const auto deviation = value.normalization ? add_channels(value.normalization->deviation) : 0;
    const int32_t buffer = value.constant ? buffer_of(*value.constant) : -1;
    const auto blocks = value.type.blocks ? add(*value.type.blocks) : 0;
    const auto size_names = value.size_names.empty() ? 0 : add_list<flatbuffers::String>(value.size_names);
    return lnn::CreateValue(builder_, name, static_cast<lnn::DataType>(value.type.data), quantization, shape,
                            buffer, mean, deviation, blocks, size_names);
  }

  Offset<lnn::Attribute> add(const Attribute& attribute) {
    const auto name = add_name(attribute.name);
    const auto ints = add_numbers(attribute.ints);
    const auto floats = add_numbers(attribute.floats);
    const auto text = add_bytes(attribute.text);
    return lnn::CreateAttribute(builder_, name, static_cast<lnn::AttributeKind>(attribute.kind), ints, floats,
                                text);
  }

  Offset<lnn::Node> add(const Node& node) {
    const auto op = add_name(node.op);
    const auto name = add_name(node.name);
    const auto inputs = add_numbers(node.inputs);
    const auto outputs = add_numbers(node.outputs);
    const auto attributes = add_list<lnn::Attribute>(node.attributes);
    return lnn::CreateNode(builder_, op, name, inputs, outputs, attributes);
  }

  Offset<lnn::Graph> add(const Graph& graph) {
    const auto values = add_list<lnn::Value>(graph.values);
    const auto nodes = add_list<lnn::Node>(graph.nodes);
    const auto inputs = add_numbers(graph.inputs);
    const auto outputs = add_numbers(graph.outputs);
    return lnn::CreateGraph(builder_, values, nodes, inputs, outputs);
  }

  Offset<lnn::Variable> add(const Variable& variable) {
    return lnn::CreateVariable(builder_, add(variable.initial));
  }

  Offset<lnn::Port> add(const EntryPoint::Port& port) {
    return lnn::CreatePort(builder_, add_name(port.name), port.position);
  }

  Offset<lnn::Signature> add(const EntryPoint& entry_point) {
    const auto name = add_name(entry_point.name);
    const auto inputs = add_list<lnn::Port>(entry_point.inputs);
    const auto outputs = add_list<lnn::Port>(entry_point.outputs);
    return lnn::CreateSignature(builder_, name, entry_point.graph, inputs, outputs);
  }

  Offset<lnn::MetadataEntry> add(const MetadataEntry& entry) {
    const auto key = add_name(entry.key);
    const auto value = add_bytes(entry.value);
    return lnn::CreateMetadataEntry(builder_, key, value);
  }

  flatbuffers::FlatBufferBuilder builder_;
  std::vector<Bytes> buffers_;
  std::map<Bytes, int32_t, ByContents> positions_;
  uint64_t weights_end_ = 0;
  // The oldest whose readers understand all that has been added.
  uint32_t version_ = lnn::kFirstVersion;
  bool too_large_ = false;
};

}  // namespace

Status write_lnn(const Module& module, const std::string& path) { return Writer().write(module, path); }

}  // namespace linnet
