// Weights as backends have packed them, made once for all of a model's sessions and plans.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "geometry/command_list.h"

namespace linnet {

class SourceFiles;

class WeightCache {
 public:
  WeightCache();

  // A handle to the same entries that also keeps the large ones in `folder`, unless that is empty. Nothing is
  // kept once the model's `files`, which must outlive the handle, have changed.
  WeightCache with_folder(std::string folder, const SourceFiles& files) const;

  // The `bytes` that `pack` makes, in zeroed memory, from the constant views in `sources` (some of which
  // may be absent). `variant` names everything else that the result depends on, such as the tile size.
  //
  // What is made from whole weights of the model lasts as long as the model, and their pages of a mapped
  // file are given back. Anything else may depend on shapes, and lasts only while a plan holds it.
  Result<SharedBytes> get(const CommandList& list, std::span<const View> sources, std::string_view variant,
                          uint64_t bytes, FunctionRef<void(std::byte* packed)> pack);

  // What follows concerns the one plan that is being made through this handle.

  // Forgets the plan before.
  void begin_plan();
  // The memory that `get` has handed out since, or has kept for the sake of that, and that is still held.
  // What lasts as long as the model is left out.
  std::vector<std::span<const std::byte>> held_for_plan() const;

  bool has_folder() const { return !folder_.empty(); }
  // Says that the inputs' shapes decide what a constant holds, or which part of it is read. There is no end
  // to what can be made from such a one, so none of it goes to the folder.
  void mark_varying(BufferId buffer);
  bool varies(BufferId buffer) const;

 private:
  struct Entries;
  struct Packed;

  std::shared_ptr<Entries> entries_;
  std::string folder_;
  const SourceFiles* files_ = nullptr;
  std::vector<uint8_t> varying_;
  std::vector<std::weak_ptr<const Packed>> handed_out_;
};

}  // namespace linnet
