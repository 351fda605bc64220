// Runs a module on samples, and returns any of its values in place of its outputs.
#pragma once

#include "convert/quantize/samples.h"

namespace linnet {

// For each entrance, some values of its graph.
using Watched = std::vector<std::vector<ValueId>>;

// What every run of the quantizer needs.
struct Trials {
  const LoadedModel& model;
  const Samples& samples;
  const QuantizeOptions& options;
};

class Probe {
 public:
  // The module is the model's own, or one that was made from it and has kept its values' ids.
  static Result<Probe> create(const Trials& trials, Module module, const Watched& watched);

  // Takes what Samples gives to a visitor.
  Result<Outputs> run(size_t entrance, std::span<const Input> inputs);
  void reset_state() { session_.reset_state(); }

 private:
  explicit Probe(Session session) : session_(std::move(session)) {}

  Session session_;
};

}  // namespace linnet
