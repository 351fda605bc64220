// The vocabulary and chat template of a GGUF file, as the metadata that linnet::text reads.
#pragma once

#include <linnet/model.h>

#include "convert/language/settings.h"

namespace linnet::language {

// There are no entries if the file has no vocabulary.
Result<std::vector<MetadataEntry>> read_gguf_vocabulary(Settings& settings);

}  // namespace linnet::language
