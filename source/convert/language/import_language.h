// Imports a decoder, with its vocabulary and chat template as metadata.
//
// The graph is built in the form that runs best, so it needs no `simplify`.
#pragma once

#include <linnet/convert.h>

#include "graph/graph.h"

namespace linnet {

bool is_gguf(std::span<const std::byte> bytes);

// If the model is split into several files, `file` is the first, and the rest lie beside `path`.
Result<Module> import_gguf(const SharedBytes& file, const std::string& path, WeightFormat format);

// Reads a Hugging Face folder: config.json, safetensors files and, if there is one, tokenizer.json. Errors
// name the folder or a file in it.
Result<Module> import_folder(const std::string& path, WeightFormat format);

}  // namespace linnet
