// Reads a safetensors file: the length of a header, the header in JSON, and the tensors' bytes.
#pragma once

#include "convert/language/checkpoint.h"

namespace linnet::language {

Status add_safetensors(const SharedBytes& file, Checkpoint& checkpoint);

}  // namespace linnet::language
