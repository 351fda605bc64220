// A loaded model: its graph, its weights and its description.
//
// A Model is immutable. Copies are cheap and share everything, including the weights as backends have
// packed them, and any number of threads may use one at once. The spans and strings that it returns
// live as long as any copy of it, or any session made from it.
#pragma once

#include <linnet/data_type.h>
#include <linnet/result.h>
#include <linnet/shape.h>

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace linnet {

class LoadedModel;

// How an input wants a picture: channel c is (pixel - mean[c]) / deviation[c], with pixels from 0 to 255.
// A quantized input takes that number quantized.
struct Normalization {
  std::array<float, 3> mean{0, 0, 0};
  std::array<float, 3> deviation{1, 1, 1};

  bool operator==(const Normalization&) const = default;
};

// An input or output, as the source model names, types and lays it out.
struct TensorInfo {
  std::string name{};
  DataType type = DataType::kFloat32;
  // Absent if even the rank is not fixed. A size that is not fixed is kAnySize.
  std::optional<Shape> shape{};
  Quantization quantization{};
  // Absent unless the model states it, as the metadata of a TFLite file may. If that is damaged, the
  // deviation is 0.
  std::optional<Normalization> normalization{};
  // What the model calls the sizes that are not fixed, such as "batch". There is one for each axis, empty
  // where the size has no name, or none at all.
  std::vector<std::string> size_names{};
};

// A named way to call a model.
struct Signature {
  std::string name{};
  std::vector<TensorInfo> inputs{};
  std::vector<TensorInfo> outputs{};
};

struct MetadataEntry {
  std::string key{};
  std::string value{};
};

class LINNET_API Model {
 public:
  // Reads a .lnn file. A large one is mapped: if it is rewritten in place, later runs fail with kIo.
  // For other formats, see import_model.
  static Result<Model> load(const std::string& path);
  // As load, for `size` bytes at `offset` of an open file, such as an uncompressed asset in an APK. The
  // offset must be a multiple of 4. The caller keeps the descriptor and may close it at once.
  static Result<Model> from_descriptor(int descriptor, uint64_t offset, uint64_t size);
  // Uses the bytes of a .lnn file where they lie. They must start at a multiple of 4, and stay valid and
  // unchanged while the model or any of its sessions lives.
  static Result<Model> from_memory(std::span<const std::byte> bytes);

  // What a session takes and returns, unless it names a signature.
  std::span<const TensorInfo> inputs() const;
  std::span<const TensorInfo> outputs() const;

  std::span<const Signature> signatures() const;

  // The key "labels", if present, holds one class name per line.
  std::span<const MetadataEntry> metadata() const;

 private:
  friend class LoadedModel;
  explicit Model(std::shared_ptr<const LoadedModel> loaded) : loaded_(std::move(loaded)) {}

  std::shared_ptr<const LoadedModel> loaded_;
};

}  // namespace linnet
