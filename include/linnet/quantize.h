// Post-training quantization to int8. This is in the library linnet::convert.
//
// The function keeps no state, so any thread may call it at any time. It calls the functions that it is given
// only from that thread, and they must not throw. It borrows its arguments only for the call.
#pragma once

#include <linnet/session.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace linnet {

// Inputs like those that the model will meet.
struct CalibrationSet {
  size_t size = 0;
  // The inputs of one run, which must stay valid until the next call. Each is asked for several times.
  std::function<Result<std::span<const Input>>(size_t index)> sample{};
};

// Later releases may append fields, so set them by name.
struct QuantizeOptions {
  // Nodes that stay in float32.
  std::vector<std::string> float32_nodes{};
  // Called after each sample, with the part of the work that is done, from 0 to 1.
  std::function<void(double done)> progress{};
};

struct LayerReport {
  std::string node{};
  std::string op{};
  // False for a layer with weights that stays in float32.
  bool quantized = false;
  // Of the layer's result against the float model's, over the calibration set. It includes the noise from
  // earlier layers.
  double signal_to_noise_db = 0;
};

struct QuantizedModel {
  // It takes and returns the same types as the float model, and keeps alive what it shares with it.
  Model model;
  // In the order in which they run.
  std::vector<LayerReport> layers{};
};

LINNET_API Result<QuantizedModel> quantize_model(const Model& model, const CalibrationSet& calibration,
                                                 const QuantizeOptions& options = {});

}  // namespace linnet
