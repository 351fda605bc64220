// Reading files by mapping them, and writing them so that none is ever half written.
#pragma once

#include <span>
#include <string>

#include "base/memory.h"

namespace linnet {

// Maps a whole regular file, read-only. Errors name the path.
Result<SharedBytes> map_file(const std::string& path);
Result<SharedBytes> map_descriptor(int descriptor, uint64_t offset, uint64_t size);

// Lets the system take back the whole pages of `bytes`, if they lie in a mapping made here; any other
// memory is left alone. The bytes stay readable.
void release_mapped_pages(std::span<const std::byte> bytes);

// Writes the pieces to a temporary file beside `path`, then renames it into place.
Status write_file(const std::string& path, std::span<const std::span<const std::byte>> pieces);

// Makes a folder and those above it, where it can. Writing there reports any failure.
void make_folders(const std::string& path);

}  // namespace linnet
