// Fuzzes the reader of .lnn files.

#include "format/lnn.h"

#include "fuzz/exercise.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace linnet;
  const SharedBytes file = fuzz::borrow(data, size);
  if (is_lnn(file.span())) fuzz::exercise(read_lnn(file), false);
  return 0;
}
