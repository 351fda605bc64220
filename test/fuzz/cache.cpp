// Fuzzes the files of the cache folder.
//
// An input picks one of the files that a few models leave there, and changes it. A change that leaves the old
// digest must be noticed, and the answer stay the same. Half the inputs renew the digest, as a forger would,
// so that they reach the kernels: any answer or error is then fine, but no crash. OpenCL programs pass
// through the same reader and then to the driver, whose parser is not ours.

#include <linnet/session.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "base/data_types.h"
#include "base/digest.h"
#include "base/file.h"
#include "convert/graph_builder.h"
#include "fuzz/exercise.h"
#include "session/loaded_model.h"

namespace linnet::fuzz {
namespace {

namespace fs = std::filesystem;
using Bytes = std::vector<std::byte>;

// An input is a Header and then Patches.
struct Header {
  uint8_t file;
  uint8_t flags;
  int16_t growth;
};
enum Flag : uint8_t { kRenewDigest = 1, kResize = 2, kPatchesAlone = 4 };

struct Patch {
  // Counted from the end if negative.
  int32_t position;
  std::array<std::byte, 4> bytes;
};

ValueId weights(GraphBuilder& b, const ValueType& type, const Shape& shape) {
  constexpr int kValues = 7;
  Allocation memory = *Allocation::zeros(byte_size(type.data, shape.element_count()));
  for (int64_t i = 0; i < shape.element_count(); ++i)
    store_integer(type.data, memory.data(), i, i % kValues - 3);
  return b.constant(type, shape, SharedBytes(std::move(memory)));
}

Module layer(const char* op, const ValueType& type, const Shape& input, const ValueType& weight_type,
             const std::vector<Shape>& weight_shapes) {
  Module module{.graphs = std::vector<Graph>(1)};
  GraphBuilder b(module.graphs[0]);
  std::vector<ValueId> operands{b.input("x", type, input)};
  for (const Shape& shape : weight_shapes) operands.push_back(weights(b, weight_type, shape));
  b.output(b.op(op, operands));
  return module;
}

// One for each way of packing, with weights just large enough to be kept on disk.
std::vector<Module> layers() {
  const ValueType int8{DataType::kInt8, {{0.5F}, {0}}};
  const ValueType int4{DataType::kInt4, {{0.5F}, {0}}};
  return {layer("MatMul", {}, {5, 128}, {}, {{128, 256}}),
          layer("Conv", {}, {1, 14, 14, 48}, {}, {{48, 3, 3, 48}}),
          layer("Lstm", {}, {2, 1, 4}, {}, {{384, 4}, {384, 96}}),
          layer("MatMul", int8, {2, 512}, int8, {{512, 256}}),
          layer("Conv", int8, {1, 6, 6, 128}, int8, {{128, 3, 3, 128}}),
          layer("MatMul", {}, {1, 512}, int8, {{512, 256}}),
          layer("MatMul", {}, {1, 512}, int4, {{512, 512}})};
}

// Each call loads the model anew, so that its packed weights come from the folder. An error is no bytes.
Bytes answer(const Module& module, const fs::path& folder) {
  Session session = *Session::create(*LoadedModel::create(module, ""), {.threads = 1, .cache_dir = folder});
  const Tensor input = *make_input(session.inputs().front());
  const Result<Outputs> outputs = session.run({{"", input}});
  if (!outputs) return {};
  const std::span<const std::byte> bytes = (*outputs)[0].bytes();
  return {bytes.begin(), bytes.end()};
}

struct CacheFile {
  Module module;
  fs::path path;
  SharedBytes contents;
  Bytes answer;
};

struct Folder {
  Folder() {
    std::string name = fs::temp_directory_path() / "linnet-fuzz-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) std::abort();
    root = name;
    for (const Module& module : layers()) {
      const fs::path folder = root / std::to_string(files.size());
      const Bytes clean = answer(module, folder);
      // This throws if the model has left nothing there.
      const fs::path path = *fs::directory_iterator(folder);
      files.push_back({module, path, *map_file(path), clean});
    }
  }
  ~Folder() { fs::remove_all(root); }

  fs::path root;
  std::vector<CacheFile> files;
};

void apply_patches(std::span<const std::byte> patches, Bytes& file) {
  const int64_t places = std::ssize(file) / std::ssize(Patch().bytes);
  for (; places > 0 && patches.size() >= sizeof(Patch); patches = patches.subspan(sizeof(Patch))) {
    Patch patch{};
    std::memcpy(&patch, patches.data(), sizeof patch);
    const int64_t place = (patch.position % places + places) % places;
    std::ranges::copy(patch.bytes, file.begin() + place * std::ssize(patch.bytes));
  }
}

// A file's digest is seeded with its name.
void renew_digest(const std::string& name, Bytes& file) {
  constexpr int kHexadecimal = 16, kDigits = 16;
  if (file.size() < sizeof(Digest)) return;
  const Digest seed{std::stoull(name.substr(0, kDigits), nullptr, kHexadecimal),
                    std::stoull(name.substr(kDigits, kDigits), nullptr, kHexadecimal)};
  const size_t size = file.size() - sizeof(Digest);
  const Digest digest = digest_of(std::span(file).first(size), seed);
  std::memcpy(file.data() + size, &digest, sizeof digest);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const Folder folder;
  Header header{};
  if (size < sizeof header) return 0;
  std::memcpy(&header, data, sizeof header);
  const std::span<const std::byte> patches = borrow(data, size).span().subspan(sizeof header);
  const CacheFile& clean = folder.files[header.file % folder.files.size()];

  const std::span<const std::byte> start =
      (header.flags & kPatchesAlone) != 0 ? patches : clean.contents.span();
  Bytes file(start.begin(), start.end());
  if ((header.flags & kResize) != 0) file.resize(std::max<int64_t>(0, std::ssize(file) + header.growth));
  apply_patches(patches, file);
  const bool forged = (header.flags & kRenewDigest) != 0;
  if (forged) renew_digest(clean.path.filename(), file);
  const std::span<const std::byte> pieces[] = {file};
  if (!write_file(clean.path, pieces)) std::abort();

  const bool same_answer = answer(clean.module, clean.path.parent_path()) == clean.answer;
  // A forgery of the right size is read as it is, or this fuzzer would reach nothing. Any other file is
  // rebuilt.
  const bool used = forged && file.size() == clean.contents.size();
  const SharedBytes left = *map_file(clean.path);
  const std::span<const std::byte> expected = used ? std::span<const std::byte>(file) : clean.contents.span();
  if (left.size() != expected.size() || std::memcmp(left.data(), expected.data(), left.size()) != 0)
    std::abort();
  if (!used && !same_answer) std::abort();
  return 0;
}

}  // namespace linnet::fuzz
