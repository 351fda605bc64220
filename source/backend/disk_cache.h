// Keeps prepared data in a folder between starts.
//
// A file is named after the digest of everything that its contents depend on, Linnet's version included,
// so a stale or foreign one is never found. It ends in a digest of that name and its contents, so a
// damaged or renamed one is noticed. The folder is only an aid: any failure reads as a miss.
#pragma once

#include <optional>
#include <string>

#include "base/digest.h"
#include "base/memory.h"

namespace linnet {

// The bytes are mapped, and aligned to a page.
std::optional<SharedBytes> read_cached(const std::string& folder, const Digest& key);
// Makes the folder if it is missing.
void write_cached(const std::string& folder, const Digest& key, std::span<const std::byte> bytes);

}  // namespace linnet
