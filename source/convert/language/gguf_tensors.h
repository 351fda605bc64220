// The tensors of a GGUF file as constants. Their bytes stay as they are, and where they are.
#pragma once

#include "convert/language/checkpoint.h"
#include "convert/language/gguf_file.h"

namespace linnet::language {

Status add_gguf_tensors(const GgufFile& file, Checkpoint& checkpoint);

}  // namespace linnet::language
