// The caller's samples: which signatures each one serves, and whether it calibrates or measures.
#pragma once

#include "base/digest.h"
#include "base/function_ref.h"
#include "convert/quantize/progress.h"
#include "session/ports.h"

namespace linnet {

// A way into the model: one of its signatures, or its first graph if that has none.
struct Entrance {
  std::string name;
  int32_t graph = 0;
  Ports ports;
  size_t calibration_samples = 0;
  size_t held_out_samples = 0;
};

// Whether the inputs have the types and the very shapes that these ports state.
bool fit_exactly(const Ports& ports, std::span<const Input> inputs);

class Samples {
 public:
  // Where an entrance has too few samples to hold any out, those of calibration also measure.
  enum class Part { kCalibration, kMeasurement };
  // Takes a position in `entrances`, and inputs in the order of that entrance's graph.
  using Visitor = FunctionRef<Status(size_t entrance, std::span<const Input> inputs)>;
  static constexpr size_t kAll = SIZE_MAX;

  // Reads and checks every sample. The arguments must outlive the result.
  static Result<Samples> create(const LoadedModel& model, const CalibrationSet& set, Progress& progress);

  std::span<const Entrance> entrances() const { return entrances_; }

  // Visits the first `most` samples of each entrance, in the caller's order. Each is a step of progress.
  Status for_each(Part part, Visitor visit, size_t most = kAll) const;
  size_t count(Part part, size_t most = kAll) const;

 private:
  // A sample at one entrance.
  struct Run {
    size_t sample = 0;
    size_t entrance = 0;
    // For each input of the graph, its position in the sample.
    std::vector<size_t> sources;
    Digest contents{};
    bool held_out = false;
  };

  Samples(const LoadedModel& model, const CalibrationSet& set, Progress& progress)
      : model_(model), set_(set), progress_(progress), kept_(set.size) {}

  Status find_entrances();
  Status add_runs(size_t sample, std::span<const Input> inputs);
  Status add_run(size_t sample, size_t entrance, const Ports& ports, std::span<const Input> inputs);
  Status keep(size_t sample, std::span<const Input> inputs);
  void hold_out();
  std::vector<const Run*> runs_of(Part part, size_t most) const;
  Error about(size_t sample, const Error& error) const;

  const LoadedModel& model_;
  const CalibrationSet& set_;
  Progress& progress_;
  std::vector<Entrance> entrances_;
  std::vector<Run> runs_;
  // Copies of the first samples, which saves decoding them for each pass.
  std::vector<std::vector<Tensor>> kept_;
  size_t kept_bytes_ = 0;
};

}  // namespace linnet
