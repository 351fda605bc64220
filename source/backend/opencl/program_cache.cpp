#include "backend/opencl/program_cache.h"

#include <filesystem>

#include "base/file.h"

namespace linnet::opencl {
namespace {

// 64-bit FNV-1a, as a decimal number.
std::string digest(std::string_view text) {
  constexpr uint64_t kOffsetBasis = 0xCBF29CE484222325;
  constexpr uint64_t kPrime = 0x100000001B3;
  uint64_t hash = kOffsetBasis;
  for (const char letter : text) hash = (hash ^ static_cast<uint8_t>(letter)) * kPrime;
  return std::to_string(hash);
}

std::string path_for(const std::string& folder, const std::string& key) {
  return folder + "/opencl-" + digest(key) + ".bin";
}

// A file is the key, the digest of the binary, and the binary, with a zero byte between them.
std::string header_for(const std::string& key, std::string_view binary) {
  return key + '\0' + digest(binary) + '\0';
}

}  // namespace

std::optional<std::string> read_cached_program(const std::string& folder, const std::string& key) {
  const Result<SharedBytes> file = map_file(path_for(folder, key));
  if (!file) return std::nullopt;
  const std::string_view contents(reinterpret_cast<const char*>(file->data()), file->size());
  const size_t header_end = contents.find('\0', key.size() + 1);
  if (header_end == std::string_view::npos) return std::nullopt;
  const std::string_view binary = contents.substr(header_end + 1);
  if (!contents.starts_with(header_for(key, binary))) return std::nullopt;
  return std::string(binary);
}

void write_cached_program(const std::string& folder, const std::string& key, const std::string& binary) {
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  const std::string header = header_for(key, binary);
  const std::span<const std::byte> pieces[] = {std::as_bytes(std::span(header)),
                                               std::as_bytes(std::span(binary))};
  static_cast<void>(write_file(path_for(folder, key), pieces));
}

}  // namespace linnet::opencl
