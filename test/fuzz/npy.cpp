// Fuzzes the command line's reader of .npy files.

#include "cli/io/npy.h"

#include "fuzz/exercise.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace linnet;
  const SharedBytes file = fuzz::borrow(data, size);
  if (cli::is_npy(file.span())) static_cast<void>(cli::parse_npy(file.span()));
  return 0;
}
