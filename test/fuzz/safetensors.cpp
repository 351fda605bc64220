// Fuzzes the readers of a Hugging Face folder. The input is config.json, a zero byte and a safetensors file.

#include "convert/language/safetensors.h"

#include <algorithm>

#include "convert/language/folder_config.h"
#include "fuzz/exercise.h"

namespace linnet::language {
namespace {

Result<Module> import_files(const SharedBytes& config_file, const SharedBytes& tensor_file) {
  Checkpoint checkpoint;
  const Status tensors = add_safetensors(tensor_file, checkpoint);
  LINNET_ASSIGN(Settings settings, settings_of_json(config_file.span()));
  LINNET_ASSIGN(const FolderConfig config, read_folder_config(std::move(settings)));
  LINNET_TRY(tensors);
  return build_decoder(config.decoder, std::move(checkpoint), WeightFormat::kAsGiven);
}

}  // namespace
}  // namespace linnet::language

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace linnet;
  const size_t config_size = std::find(data, data + size, 0) - data;
  const size_t rest = std::min(config_size + 1, size);
  fuzz::exercise_decoder(
      language::import_files(fuzz::borrow(data, config_size), fuzz::borrow(data + rest, size - rest)));
  return 0;
}
