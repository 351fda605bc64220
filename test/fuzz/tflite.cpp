// Fuzzes the TFLite importer.

#include "convert/tflite/import_tflite.h"
#include "fuzz/exercise.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace linnet;
  const SharedBytes file = fuzz::borrow(data, size);
  if (is_tflite(file.span())) fuzz::exercise(import_tflite(file), true);
  return 0;
}
