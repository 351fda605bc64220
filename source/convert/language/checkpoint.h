// A language model's tensors by name, as constants that lie where their files have them.
#pragma once

#include <map>

#include "base/status.h"
#include "graph/graph.h"

namespace linnet::language {

using Checkpoint = std::map<std::string, Value, std::less<>>;

// Fails if a model may not have so many.
Status check_tensor_count(uint64_t count);

// The same error, as `tensor "name": message`.
Error at_tensor(std::string_view name, const Error& error);

// Hands out the parts of a file that its tensors claim, each byte at most once. Tensors that overlapped would
// let a small file ask for any amount of memory.
class TensorData {
 public:
  explicit TensorData(SharedBytes bytes) : bytes_(std::move(bytes)) {}

  Result<SharedBytes> claim(uint64_t offset, uint64_t size);

 private:
  SharedBytes bytes_;
  // The end of each part, by its start.
  std::map<uint64_t, uint64_t> claimed_;
};

// Copies a tensor that is not aligned for its type. Fails if the checkpoint has one of that name.
Status add_tensor(Checkpoint& checkpoint, Value tensor);

}  // namespace linnet::language
