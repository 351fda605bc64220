// What the fuzzers do with a module once it is parsed. Any error is fine; a crash or a hang is a finding.
#pragma once

#include <linnet/tensor.h>

#include "graph/graph.h"

namespace linnet::fuzz {

// The fuzzer's input, in memory of exactly its size, so that the sanitizer sees a read past its end.
SharedBytes borrow(const uint8_t* data, size_t size);

// Small numbers, which make sense as sizes, axes and indices too. Nothing if the input is large.
std::optional<Tensor> make_input(const TensorInfo& info);

// Validates the module, plans it and runs it once on each built-in backend, under limits of memory and time.
void exercise(Result<Module> module, bool simplify_first);

// Validates a decoder that an importer has built, and runs it on a few tokens.
void exercise_decoder(Result<Module> module);

}  // namespace linnet::fuzz
