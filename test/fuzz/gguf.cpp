// Fuzzes the GGUF importer, and its compression of weights. The folder for other parts does not exist.

#include "convert/language/import_language.h"
#include "fuzz/exercise.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace linnet;
  for (const WeightFormat format : {WeightFormat::kAsGiven, WeightFormat::kInt4})
    fuzz::exercise_decoder(import_gguf(fuzz::borrow(data, size), "no such folder/model.gguf", format));
  return 0;
}
