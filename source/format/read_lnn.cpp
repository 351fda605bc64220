// Reads a .lnn file into a module.
//
// FlatBuffers' verifier proves that every offset stays inside the description, but lets many offsets point
// at one long list, so a small file could unpack to a huge module. The reader therefore pays for all that
// it copies from an allowance of the description's own size, which a file without aliases cannot exceed.
#include <cstring>

#include "base/status.h"
#include "format/foreign_file.h"
#include "format/layout.h"
#include "format/lnn.h"
#include "graph/footprint.h"

namespace linnet {
namespace {

using flatbuffers::Offset;
using flatbuffers::uoffset_t;
using flatbuffers::Vector;

// The size prefix, the root's offset and the identifier.
constexpr size_t kHeaderBytes = 2 * sizeof(uoffset_t) + flatbuffers::kFileIdentifierLength;
// The least that a table in a list takes: its offset, and that of its vtable.
constexpr size_t kMinTableBytes = 2 * sizeof(uoffset_t);
constexpr uoffset_t kMaxTableDepth = 16;

// The first fault sticks and spends the allowance, so that whatever follows reads as empty.
class Reader {
 public:
  Reader(SharedBytes weights, size_t allowance) : weights_(std::move(weights)), allowance_(allowance) {}

  Result<Module> read(const lnn::Module& stored) {
    Module module;
    read_list(stored.buffers(), buffers_);
    read_list(stored.graphs(), module.graphs);
    read_list(stored.variables(), module.variables);
    read_list(stored.signatures(), module.entry_points);
    read_list(stored.metadata(), module.metadata);
    LINNET_TRY(status_);
    return module;
  }

 private:
  void refuse(Error error) {
    if (status_) status_ = std::move(error);
    allowance_ = 0;
  }

  void damaged(std::string_view what) {
    refuse(fail(ErrorCode::kInvalidModel, "the file is damaged: {}", what));
  }

  bool spend(size_t bytes) {
    if (bytes > allowance_) {
      damaged("it describes more than it holds");
      return false;
    }
    allowance_ -= bytes;
    return true;
  }

  // The verifier does not check that 64-bit lists are aligned, hence memcpy.
  template <typename Stored, typename List>
  void copy(const Vector<Stored>* stored, List& list) {
    static_assert(sizeof(Stored) == sizeof(typename List::value_type));
    if (stored == nullptr || stored->size() == 0 || !spend(stored->size() * sizeof(Stored))) return;
    list.resize(stored->size());
    std::memcpy(list.data(), stored->Data(), list.size() * sizeof(Stored));
  }

  template <typename Stored, typename Item>
  void read_list(const Vector<Offset<Stored>>* stored, std::vector<Item>& items) {
    if (stored == nullptr || !spend(stored->size() * kMinTableBytes)) return;
    items = std::vector<Item>(stored->size());
    for (uoffset_t i = 0; i < stored->size() && status_; ++i) read(*stored->Get(i), items[i]);
  }

  void read(const lnn::Buffer& stored, SharedBytes& buffer) {
    const uint64_t offset = stored.offset();
    if (offset < buffers_end_ || offset % lnn::kBufferAlignment != 0) {
      return damaged("its weights overlap or are not aligned");
    }
    if (offset > weights_.size() || stored.size() > weights_.size() - offset) {
      return refuse(fail(ErrorCode::kInvalidModel, "the file is cut short: some of its weights are missing"));
    }
    buffers_end_ = offset + stored.size();
    buffer = weights_.share(weights_.span().subspan(offset, stored.size()));
  }

  void read(lnn::DataType stored, DataType& type) {
    const auto given = static_cast<DataType>(stored);
    if (static_cast<int>(given) >= kDataTypeCount && !is_block_type(given))
      return damaged("a value has an unknown type");
    type = given;
  }

  void read(const lnn::Quantization& stored, Value& value) {
    Quantization lists{.axis = stored.axis(), .block_size = stored.block_size()};
    copy(stored.scales(), lists.scales);
    copy(stored.zero_points(), lists.zero_points);
    if (stored.zero_points() == nullptr) lists.zero_points.resize(lists.scales.size());
    Result<ValueType> type = type_from_lists(value.type.data, std::move(lists));
    if (!type) return refuse(at(message("tensor {}", Quoted{value.name}), type.error()));
    value.type = *std::move(type);
  }

  void read(const lnn::Numbers& stored, BlockScales::Numbers& numbers) {
    read(stored.type(), numbers.type);
    numbers.count = stored.count();
    numbers.bytes = elements(stored.buffer(), numbers.type);
  }

  void read(const lnn::BlockScales& stored, ValueType& type) {
    if (type.quantized()) return damaged("a value is quantized in two ways");
    if (!spend(2 * kMinTableBytes)) return;
    BlockScales blocks{stored.axis(), stored.block_size()};
    read(*stored.scales(), blocks.scales);
    if (stored.zero_points() != nullptr) read(*stored.zero_points(), blocks.zero_points);
    type.blocks = std::make_shared<BlockScales>(std::move(blocks));
  }

  void read_channels(const Vector<float>* stored, std::span<float> channels) {
    if (flatbuffers::VectorLength(stored) != channels.size()) {
      return damaged("a mean or deviation does not have one number per channel");
    }
    std::memcpy(channels.data(), stored->Data(), channels.size_bytes());
  }

  void read(const flatbuffers::String& stored, std::string& text) { copy(&stored, text); }

  void read(const lnn::Value& stored, Value& value) {
    copy(stored.name(), value.name);
    read(stored.type(), value.type.data);
    if (stored.quantization() != nullptr) read(*stored.quantization(), value);
    if (stored.blocks() != nullptr) read(*stored.blocks(), value.type);
    if (stored.shape() != nullptr) {
      if (stored.shape()->size() > kMaxRank) return damaged("a value has too many axes");
      std::vector<int64_t> sizes;
      copy(stored.shape(), sizes);
      value.shape = Shape(sizes);
    }
    if (stored.mean() != nullptr) {
      Normalization& normalization = value.normalization.emplace();
      read_channels(stored.mean(), normalization.mean);
      read_channels(stored.deviation(), normalization.deviation);
    }
    read_list(stored.size_names(), value.size_names);
    if (stored.buffer() != -1) value.constant = elements(stored.buffer(), value.type.data);
  }

  // A buffer, aligned for the type.
  SharedBytes elements(int32_t position, DataType type) {
    if (position < 0 || position >= std::ssize(buffers_))
      damaged("a constant names a buffer that is not there");
    if (!status_) return {};
    SharedBytes& buffer = buffers_[position];
    // A file inside an archive may start at any multiple of 4, which is not enough for 64-bit elements.
    if (reinterpret_cast<uintptr_t>(buffer.data()) % alignment_of(type) == 0) return buffer;
    Result<SharedBytes> aligned = SharedBytes::copy_of(buffer.span());
    if (aligned) return buffer = *std::move(aligned);
    refuse(std::move(aligned).error());
    return {};
  }

  void read(const lnn::Attribute& stored, Attribute& attribute) {
    copy(stored.name(), attribute.name);
    if (stored.kind() > lnn::AttributeKind::MAX) return damaged("an attribute is of an unknown kind");
    attribute.kind = static_cast<AttributeKind>(stored.kind());
    copy(stored.ints(), attribute.ints);
    copy(stored.floats(), attribute.floats);
    copy(stored.text(), attribute.text);
    if ((attribute.kind == AttributeKind::kInt && attribute.ints.size() != 1) ||
        (attribute.kind == AttributeKind::kFloat && attribute.floats.size() != 1)) {
      damaged("an attribute does not hold the one number that it should");
    }
  }

  void read(const lnn::Node& stored, Node& node) {
    // Setting an attribute searches those before it. No operator has nearly this many.
    constexpr size_t kMaxAttributes = 64;
    copy(stored.op(), node.op);
    copy(stored.name(), node.name);
    copy(stored.inputs(), node.inputs);
    copy(stored.outputs(), node.outputs);
    if (flatbuffers::VectorLength(stored.attributes()) > kMaxAttributes) {
      return damaged("a node has too many attributes");
    }
    std::vector<Attribute> attributes;
    read_list(stored.attributes(), attributes);
    for (Attribute& attribute : attributes) node.attributes.set(std::move(attribute));
  }

  void read(const lnn::Graph& stored, Graph& graph) {
    read_list(stored.values(), graph.values);
    read_list(stored.nodes(), graph.nodes);
    copy(stored.inputs(), graph.inputs);
    copy(stored.outputs(), graph.outputs);
  }

  void read(const lnn::Variable& stored, Variable& variable) { read(*stored.initial(), variable.initial); }

  void read(const lnn::Port& stored, EntryPoint::Port& port) {
    copy(stored.name(), port.name);
    port.position = stored.position();
  }

  void read(const lnn::Signature& stored, EntryPoint& entry_point) {
    copy(stored.name(), entry_point.name);
    entry_point.graph = stored.graph();
    read_list(stored.inputs(), entry_point.inputs);
    read_list(stored.outputs(), entry_point.outputs);
  }

  void read(const lnn::MetadataEntry& stored, MetadataEntry& entry) {
    copy(stored.key(), entry.key);
    copy(stored.value(), entry.value);
  }

  SharedBytes weights_;
  size_t allowance_;
  std::vector<SharedBytes> buffers_;
  uint64_t buffers_end_ = 0;
  Status status_;
};

Status check_size_of(const lnn::Module& stored, size_t description_bytes) {
  size_t tables = 0;
  uint64_t nodes = 0;
  for (uoffset_t i = 0; i < flatbuffers::VectorLength(stored.graphs()); ++i) {
    const lnn::Graph& graph = *stored.graphs()->Get(i);
    tables += 1 + flatbuffers::VectorLength(graph.values()) + flatbuffers::VectorLength(graph.nodes());
    nodes += flatbuffers::VectorLength(graph.nodes());
  }
  LINNET_TRY(check_node_count(nodes));
  return check_memory_for_graph(std::min(tables, description_bytes / kMinTableBytes), description_bytes);
}

}  // namespace

bool is_lnn(std::span<const std::byte> bytes) {
  return bytes.size() >= kHeaderBytes &&
         flatbuffers::BufferHasIdentifier(bytes.data(), lnn::ModuleIdentifier(), /*size_prefixed=*/true);
}

Result<Module> read_lnn(const SharedBytes& file) {
  if (!is_lnn(file.span())) {
    return fail(
        ErrorCode::kInvalidModel, "{}",
        describe_foreign_file(file.span())
            .value_or("not a .lnn file; a TFLite or ONNX model needs `linnet convert` or import_model"));
  }
  if (reinterpret_cast<uintptr_t>(file.data()) % alignof(uoffset_t) != 0) {
    return fail(ErrorCode::kInvalidArgument, "a model's bytes must start at a multiple of 4");
  }
  const auto* start = reinterpret_cast<const uint8_t*>(file.data());
  const uint64_t size = uint64_t{flatbuffers::GetPrefixedSize(start)} + sizeof(uoffset_t);
  if (size > file.size() || size > lnn::kMaxDescriptionBytes) {
    return fail(ErrorCode::kInvalidModel,
                "the file is cut short or damaged: it has {} bytes, but its graph claims {}", file.size(),
                size);
  }
  flatbuffers::Verifier verifier(start, size, kMaxTableDepth,
                                 static_cast<uoffset_t>(size / sizeof(uoffset_t)));
  if (!lnn::VerifySizePrefixedModuleBuffer(verifier)) {
    return fail(ErrorCode::kInvalidModel, "the file is damaged: its graph is not a well-formed FlatBuffer");
  }

  const lnn::Module& stored = *lnn::GetSizePrefixedModule(start);
  if (stored.version() == 0)
    return fail(ErrorCode::kInvalidModel, "the file is damaged: it has no format version");
  if (stored.version() > lnn::kVersion) {
    return fail(ErrorCode::kUnsupported,
                "the file is of format version {}, newer than version {}, which this Linnet reads; update "
                "Linnet, or convert the source model with this release",
                stored.version(), lnn::kVersion);
  }
  LINNET_TRY(check_size_of(stored, size));
  const size_t weights_start = std::min<uint64_t>(lnn::weights_start(size), file.size());
  return Reader(file.share(file.span().subspan(weights_start)), size).read(stored);
}

}  // namespace linnet
