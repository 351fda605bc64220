#include "format/lnn.h"
#include "ops/validate.h"
#include "session/loaded_model.h"

namespace linnet {
namespace {

Status add_info(std::vector<TensorInfo>& infos, const Value& value, const std::string& name) {
  Result<Quantization> quantization = lists_of(value.type);
  if (!quantization) return at(message("tensor {}", Quoted{name}), quantization.error());
  infos.push_back(
      {name, value.type.data, value.shape, *std::move(quantization), value.normalization, value.size_names});
  return {};
}

Status add_signatures(LoadedModel& model, const Module& module) {
  const Graph& own = module.graphs.front();
  for (const ValueId id : own.inputs)
    LINNET_TRY(add_info(model.main.inputs, own.values[id], own.values[id].name));
  for (const ValueId id : own.outputs)
    LINNET_TRY(add_info(model.main.outputs, own.values[id], own.values[id].name));
  for (const EntryPoint& entry : module.entry_points) {
    const Graph& graph = module.graphs[entry.graph];
    Signature& signature = model.signatures.emplace_back(Signature{.name = entry.name});
    for (const auto& [name, position] : entry.inputs)
      LINNET_TRY(add_info(signature.inputs, graph.values[graph.inputs[position]], name));
    for (const auto& [name, position] : entry.outputs)
      LINNET_TRY(add_info(signature.outputs, graph.values[graph.outputs[position]], name));
  }
  return {};
}

Result<Model> from_bytes(const SharedBytes& bytes, SourceFiles files, const std::string& source,
                         LoadedModel::Origin origin = LoadedModel::Origin::kOther) {
  Result<Module> module = read_lnn(bytes);
  if (!module) return at(printable(source), module.error());
  module->files = std::move(files);
  return LoadedModel::create(*std::move(module), source, origin);
}

}  // namespace

Result<Model> LoadedModel::create(Module module, std::string source, Origin origin) {
  const auto loaded = std::make_shared<LoadedModel>();
  const Status status = module.files.while_unchanged([&]() -> Status {
    LINNET_TRY(validate(module));
    return add_signatures(*loaded, module);
  });
  if (!status) return at(printable(source), status.error());
  loaded->module = std::move(module);
  loaded->source = std::move(source);
  loaded->origin = origin;
  return Model(loaded);
}

Result<Model> Model::load(const std::string& path) {
  SourceFiles files;
  LINNET_ASSIGN(const SharedBytes bytes, files.read(path));
  return from_bytes(bytes, std::move(files), path, LoadedModel::Origin::kLnnFile);
}

Result<Model> Model::from_descriptor(int descriptor, uint64_t offset, uint64_t size) {
  const std::string source = message("file descriptor {}", descriptor);
  SourceFiles files;
  const Result<SharedBytes> bytes = files.read(descriptor, offset, size);
  if (!bytes) return at(source, bytes.error());
  return from_bytes(*bytes, std::move(files), source);
}

Result<Model> Model::from_memory(std::span<const std::byte> bytes) {
  return from_bytes({bytes, nullptr}, {}, "");
}

std::span<const TensorInfo> Model::inputs() const { return loaded_->main.inputs; }

std::span<const TensorInfo> Model::outputs() const { return loaded_->main.outputs; }

std::span<const Signature> Model::signatures() const { return loaded_->signatures; }

std::span<const MetadataEntry> Model::metadata() const { return loaded_->module.metadata; }

}  // namespace linnet
