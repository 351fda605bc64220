// A folder of samples, as people keep them: in subfolders, and among other files.
//
// A sample is a .npy file, a picture, or a folder of input_0.npy, input_1.npy and so on. One that lies in a
// subfolder with the name of a signature is for that signature. Any other is for each that it fits.
#pragma once

#include <linnet/quantize.h>

#include <filesystem>

#include "cli/input_flags.h"

namespace linnet::cli {

class SampleFolder {
 public:
  // The model and the flags must outlive it.
  static Result<SampleFolder> open(const std::string& path, const Model& model, const InputFlags& flags);

  // It borrows this object.
  CalibrationSet calibration_set();
  // The files that are no samples.
  const std::vector<std::string>& skipped() const { return skipped_; }

 private:
  using Path = std::filesystem::path;

  // A signature, or the model's own inputs.
  struct Target {
    std::string signature;
    std::vector<TensorInfo> inputs;
    // From --shape.
    std::vector<InputShape> shapes;
  };
  struct Sample {
    Path path;
    size_t target;
  };

  SampleFolder(const Model& model, const InputFlags& flags) : model_(model), flags_(flags) {}

  Status find_targets();
  Status search(const Path& folder, std::optional<size_t> target, std::set<Path>& visited);
  bool is_sample_folder(const Path& folder, std::span<const Path> entries) const;
  void add(const Path& sample, std::optional<size_t> target);
  Result<InputSet> read(const Sample& sample) const;

  const Model& model_;
  const InputFlags& flags_;
  // The model's own inputs come first.
  std::vector<Target> targets_;
  std::vector<Sample> samples_;
  std::vector<std::string> skipped_;
  InputSet current_;
};

}  // namespace linnet::cli
