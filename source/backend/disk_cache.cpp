#include "backend/disk_cache.h"

#include <linnet/version.h>

#include <cinttypes>
#include <cstdio>
#include <cstring>

#include "base/file.h"

namespace linnet {
namespace {

Digest versioned(const Digest& key) { return digest_of(std::as_bytes(std::span(LINNET_VERSION)), key); }

std::string path_of(const std::string& folder, const Digest& key) {
  const Digest name = versioned(key);
  char text[sizeof "/.cache" + 2 * sizeof name];
  std::snprintf(text, sizeof text, "/%016" PRIx64 "%016" PRIx64 ".cache", name[0], name[1]);
  return folder + text;
}

}  // namespace

std::optional<SharedBytes> read_cached(const std::string& folder, const Digest& key) {
  const Result<SharedBytes> file = map_file(path_of(folder, key));
  if (!file || file->size() < sizeof(Digest)) return std::nullopt;
  const std::span<const std::byte> contents = file->span().first(file->size() - sizeof(Digest));
  const Digest seal = digest_of(contents, versioned(key));
  if (std::memcmp(&seal, file->data() + contents.size(), sizeof seal) != 0) return std::nullopt;
  return file->share(contents);
}

void write_cached(const std::string& folder, const Digest& key, std::span<const std::byte> bytes) {
  const Digest seal = digest_of(bytes, versioned(key));
  const std::span<const std::byte> pieces[] = {bytes, std::as_bytes(std::span(seal))};
  make_folders(folder);
  static_cast<void>(write_file(path_of(folder, key), pieces));
}

}  // namespace linnet
