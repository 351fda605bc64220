// Reading and writing .lnn files. docs/format.md describes the layout.
#pragma once

#include <string>

#include "graph/graph.h"

namespace linnet {

// Whether the bytes start as a .lnn file does.
bool is_lnn(std::span<const std::byte> bytes);

// Checks the container and builds the module, whose constants share `file`. What the graphs say is
// checked by `validate`.
Result<Module> read_lnn(const SharedBytes& file);

Status write_lnn(const Module& module, const std::string& path);

}  // namespace linnet
