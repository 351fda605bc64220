// Builds the module that gives each weight set a chosen form.
#pragma once

#include "convert/quantize/probe.h"
#include "convert/quantize/study.h"
#include "convert/quantize/weights.h"

namespace linnet {

// Values keep their ids in these modules, and those that are watched still hold their numbers in float32.
class Candidates {
 public:
  Candidates(const Study& study, const Samples& samples) : study_(study), samples_(samples) {}

  Result<Module> build(std::span<const Form> forms, const Watched& watched);
  // The float model, with just those roundings that leaving this one set in float32 would do away with.
  Result<Module> build_alone(size_t set, const Watched& watched);

 private:
  using Roles = std::vector<QuantizedRole>;

  Result<Module> build(std::span<const Form> forms, FunctionRef<Roles(size_t graph)> roles_of,
                       const Watched& watched);
  Status replace_weights(Graph& graph, const GraphStudy& facts, std::span<const Form> forms);

  const Study& study_;
  const Samples& samples_;
  // For the weights that are not fitted to their inputs.
  WeightStore store_{WeightFormat::kInt8};
};

}  // namespace linnet
