#include "convert/tflite/labels.h"

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <string_view>

// Only the inflater, private to this file.
#define STB_IMAGE_STATIC
#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_ZLIB
#define STBI_SUPPORT_ZLIB
#define STBI_NO_STDIO
#define STBI_ASSERT(condition)
#include <stb/stb_image.h>

namespace linnet::tflite {
namespace {

constexpr size_t kMaxLabelBytes = size_t{1} << 24;

// The records of a zip archive: their signatures, their fixed sizes, and where their fields lie.
constexpr std::string_view kEndSignature = "PK\5\6";
constexpr size_t kEndSize = 22, kDirectorySizeAt = 12, kDirectoryOffsetAt = 16, kMaxCommentSize = 0xffff;
constexpr std::string_view kEntrySignature = "PK\1\2";
constexpr size_t kEntrySize = 46, kMethodAt = 10, kPackedSizeAt = 20, kSizeAt = 24, kNameSizeAt = 28,
                 kExtraSizeAt = 30, kCommentSizeAt = 32, kHeaderOffsetAt = 42;
constexpr std::string_view kHeaderSignature = "PK\3\4";
constexpr size_t kHeaderSize = 30, kHeaderNameSizeAt = 26, kHeaderExtraSizeAt = 28;
constexpr size_t kStored = 0, kDeflated = 8;

// As much of that range as there is.
std::string_view part(std::string_view bytes, size_t offset, size_t size = std::string_view::npos) {
  return bytes.substr(std::min(offset, bytes.size()), size);
}

template <typename T>
size_t field(std::string_view record, size_t offset) {
  T number = 0;
  part(record, offset).copy(reinterpret_cast<char*>(&number), sizeof(T));
  return number;
}

std::optional<std::string> extract(std::string_view archive, std::string_view entry) {
  const std::string_view header = part(archive, field<uint32_t>(entry, kHeaderOffsetAt));
  const size_t start =
      kHeaderSize + field<uint16_t>(header, kHeaderNameSizeAt) + field<uint16_t>(header, kHeaderExtraSizeAt);
  const size_t size = field<uint32_t>(entry, kSizeAt);
  const size_t method = field<uint16_t>(entry, kMethodAt);
  if (!header.starts_with(kHeaderSignature) || size > kMaxLabelBytes) return std::nullopt;
  if (method == kStored && part(header, start, size).size() == size)
    return std::string(part(header, start, size));
  if (method != kDeflated) return std::nullopt;

  // The inflater reads ahead of the last code, into the directory that follows.
  const size_t packed_size = std::min(field<uint32_t>(entry, kPackedSizeAt), kMaxLabelBytes) + kEndSize;
  const std::string_view packed = part(header, start, packed_size);
  std::string text(size, '\0');
  const int written = stbi_zlib_decode_noheader_buffer(text.data(), static_cast<int>(size), packed.data(),
                                                       static_cast<int>(packed.size()));
  if (written != static_cast<int>(size)) return std::nullopt;
  return text;
}

}  // namespace

std::optional<std::string> appended_labels(std::span<const std::byte> file) {
  const std::string_view bytes(reinterpret_cast<const char*>(file.data()), file.size());
  const size_t tail = bytes.size() - std::min(bytes.size(), kEndSize + kMaxCommentSize);
  const size_t found = bytes.substr(tail).rfind(kEndSignature);
  if (found == std::string_view::npos) return std::nullopt;

  // Offsets count from the start of the file or of the archive, depending on how it was appended.
  const size_t end = tail + found;
  const size_t directory_size = field<uint32_t>(bytes, end + kDirectorySizeAt);
  const size_t directory_offset = field<uint32_t>(bytes, end + kDirectoryOffsetAt);
  if (directory_size + directory_offset > end) return std::nullopt;
  const std::string_view archive = bytes.substr(end - directory_size - directory_offset);

  std::string_view fallback;
  for (std::string_view entry = archive.substr(directory_offset); entry.starts_with(kEntrySignature);) {
    std::string name(part(entry, kEntrySize, field<uint16_t>(entry, kNameSizeAt)));
    for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    if (name.find("label") != std::string::npos) return extract(archive, entry);
    if (fallback.empty() && name.ends_with(".txt") && name.find("vocab") == std::string::npos)
      fallback = entry;
    entry = part(entry, kEntrySize + name.size() + field<uint16_t>(entry, kExtraSizeAt) +
                            field<uint16_t>(entry, kCommentSizeAt));
  }
  return fallback.empty() ? std::nullopt : extract(archive, fallback);
}

}  // namespace linnet::tflite
