// Weights as backends have packed them, made once for all of a model's sessions and plans.
#pragma once

#include <memory>
#include <string>

#include "base/function_ref.h"
#include "geometry/command_list.h"

namespace linnet {

class WeightCache {
 public:
  WeightCache();

  // A handle to the same entries that also keeps the large ones in `folder`, unless that is empty.
  WeightCache with_folder(std::string folder) const;

  // The `bytes` that `pack` makes, in zeroed memory, from the constant views in `sources` (some of which
  // may be absent). `variant` names everything else that the result depends on, such as the tile size.
  //
  // What is made from whole weights of the model lasts as long as the model, and their pages of a mapped
  // file are given back. Anything else may depend on shapes, and lasts only while a plan holds it.
  Result<SharedBytes> get(const CommandList& list, std::span<const View> sources, std::string_view variant,
                          size_t bytes, FunctionRef<void(std::byte* packed)> pack);

 private:
  struct Entries;

  std::shared_ptr<Entries> entries_;
  std::string folder_;
};

}  // namespace linnet
