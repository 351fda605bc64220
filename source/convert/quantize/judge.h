// Measures a candidate's outputs against the float model's, on samples that calibration did not use.
//
// Some outputs are choices: a class, or the boxes that survive suppression. The least noise can swap two of
// those, so their signal-to-noise ratio is taken from the numbers that they were chosen by.
#pragma once

#include "convert/quantize/comparison.h"
#include "convert/quantize/probe.h"

namespace linnet {

struct Score {
  // As in Comparison, for the worst output.
  double noise = 0;
  double cautious_noise = 0;
  // For each entrance.
  std::vector<std::vector<OutputReport>> outputs{};
};

class Judge {
 public:
  // Runs the float model, and keeps its results.
  static Result<Judge> create(const Trials& trials);

  // What a candidate must be built to show.
  const Watched& watched() const { return watched_; }
  // On the first `most` samples of each entrance.
  Result<Score> measure(Module candidate, size_t most = Samples::kAll) const;

 private:
  struct Output {
    std::string chooser{};
    // Positions among the watched values: the output itself, and those whose noise counts.
    size_t own = 0;
    std::vector<size_t> judged{};
  };

  explicit Judge(const Trials& trials) : trials_(trials) {}
  void add_entrance(const Ports& ports);

  Trials trials_;
  // These are by entrance, and then by output or by sample.
  Watched watched_;
  std::vector<std::vector<Output>> outputs_;
  std::vector<std::vector<Outputs>> expected_;
};

}  // namespace linnet
