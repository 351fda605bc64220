// Reads the header of a GGUF file: its metadata, and where its tensors lie.
#pragma once

#include "base/memory.h"
#include "convert/language/settings.h"

namespace linnet::language {

struct GgufFile {
  struct Tensor {
    std::string name{};
    // Outermost axis first, which is the reverse of the file's order.
    Shape shape{};
    uint32_t type = 0;
    // In `data`. It has not been checked.
    uint64_t offset = 0;
  };

  Settings settings{};
  std::vector<Tensor> tensors{};
  SharedBytes data{};
};

Result<GgufFile> read_gguf(const SharedBytes& file);

}  // namespace linnet::language
