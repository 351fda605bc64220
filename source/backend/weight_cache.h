// Weights as backends have packed them, made once for all of a model's sessions and plans.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "base/function_ref.h"
#include "geometry/command_list.h"

namespace linnet {

class WeightCache {
 public:
  // The `bytes` that `pack` makes, in zeroed memory, from the constant views in `sources` (some of which
  // may be absent). `variant` names everything else that the result depends on, such as the tile size.
  //
  // Sources that belong to the model are recognised by address and those made for a plan by contents. The
  // result lives while any plan holds it. Once packed, the sources' pages of a mapped file are given back.
  Result<SharedBytes> get(const CommandList& list, std::span<const View> sources, std::string_view variant,
                          size_t bytes, FunctionRef<void(std::byte* packed)> pack);

 private:
  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<const Allocation>> entries_;
};

}  // namespace linnet
