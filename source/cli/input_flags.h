// The flags that give a model its inputs: files, small values, or shapes to fill with seeded values.
#pragma once

#include <linnet/session.h>

#include <map>

#include "cli/io/picture.h"
#include "cli/support/flags.h"

namespace linnet::cli {

// A tensor for each of a session's inputs.
class InputSet {
 public:
  // The name must outlive the set.
  void add(std::string_view name, Tensor tensor);

  std::span<const Input> inputs() const { return inputs_; }
  std::vector<InputShape> shapes() const;

 private:
  std::vector<Tensor> tensors_;
  std::vector<Input> inputs_;
};

class InputFlags {
 public:
  // What becomes of an input that has no file.
  enum class Missing { kIsError, kIsSeeded };

  void declare(Flags& flags);
  // For a subcommand that finds its own files.
  void declare_all_but_files(Flags& flags);

  const PictureOptions& pictures() const { return pictures_; }
  bool has_files() const { return !files_.empty(); }
  Result<InputSet> load(std::span<const TensorInfo> inputs, Missing missing = Missing::kIsSeeded) const;
  // The shapes that --shape gives, by their inputs' names, and those that follow from the names of free
  // sizes.
  Result<std::vector<InputShape>> shapes(std::span<const TensorInfo> inputs) const;

 private:
  // The free sizes that are known, by the model's names for them.
  using NamedSizes = std::map<std::string, int64_t>;

  // The inputs, with the shapes that --shape gives them. `sizes` gains what that and --size say.
  Result<std::vector<TensorInfo>> shaped(std::span<const TensorInfo> inputs, NamedSizes& sizes) const;

  std::vector<std::string> files_;
  std::vector<std::string> shapes_;
  NamedSizes sizes_;
  PictureOptions pictures_;
};

}  // namespace linnet::cli
