// A run of claimed nodes, which TFLite sees as one and a Session computes.
//
// The session reads TFLite's inputs and writes its outputs where they lie. Only outputs whose shapes depend
// on data are copied, because TFLite cannot make room for them until they are known.
#pragma once

#include "delegate/interpreter_graph.h"
#include "delegate/settings.h"

namespace linnet::delegate {

class Partition {
 public:
  static Result<Partition> create(const abi::Context& context, const InterpreterGraph& graph,
                                  const abi::PartitionParameters& parameters, const Settings& settings);

  // Sizes the outputs and plans, for the shapes that the inputs have now.
  Status prepare(abi::Context& context);
  Status invoke(abi::Context& context);

 private:
  Partition(Model model, Session session, const Settings& settings)
      : model_(std::move(model)), session_(std::move(session)), settings_(settings) {}

  Status bind(size_t output, std::span<std::byte> buffer);
  void log_steps() const;

  Model model_;
  Session session_;
  Settings settings_;
  std::vector<int> input_tensors_;
  std::vector<int> output_tensors_;
  std::vector<Input> inputs_;
  std::vector<std::span<std::byte>> bound_;
  // The shapes that were last prepared for, and the outputs' shapes if those decide them.
  std::optional<std::vector<Shape>> input_shapes_;
  std::vector<Shape> output_shapes_;
};

}  // namespace linnet::delegate
