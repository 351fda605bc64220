// Compiled programs on disk, one to a file.
//
// A file holds its whole key and a checksum, so that no driver is handed a damaged binary or another's.
// The cache only saves time: a file that cannot be read or written is as good as none.
#pragma once

#include <optional>
#include <string>

namespace linnet::opencl {

std::optional<std::string> read_cached_program(const std::string& folder, const std::string& key);
void write_cached_program(const std::string& folder, const std::string& key, const std::string& binary);

}  // namespace linnet::opencl
