// What the config.json of a Hugging Face folder means, as transformers 4 and 5 write it.
#pragma once

#include "convert/language/decoder.h"
#include "convert/language/settings.h"

namespace linnet::language {

struct FolderConfig {
  Decoder decoder{};
  // Whether the embedding may stand in for the output matrix.
  bool ties_embedding = false;
};

Result<FolderConfig> read_folder_config(Settings settings);

}  // namespace linnet::language
