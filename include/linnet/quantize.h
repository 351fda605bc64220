// Post-training quantization to int8. This is in the library linnet::convert.
//
// The function keeps no state, so any thread may call it at any time. It calls the functions that it is given
// only from that thread, and they must not throw. It borrows its arguments only for the call.
//
// Later releases may append fields to these structs, so set them by name.
#pragma once

#include <linnet/session.h>

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace linnet {

// Inputs like those that the model will meet. Every fourth is held out of calibration, to measure the result.
struct CalibrationSet {
  size_t size = 0;
  // The inputs of one run, which must stay valid until the next call. Each is asked for several times.
  std::function<Result<std::span<const Input>>(size_t index)> sample{};
  // The one of Model::signatures that the sample just given is for. Without one, it serves all that it fits.
  std::function<std::string(size_t index)> signature{};
  // What errors call a sample, such as the name of its file.
  std::function<std::string(size_t index)> name{};
};

struct QuantizeOptions {
  // Nodes that stay in float32.
  std::vector<std::string> float32_nodes{};
  // Called often, with the part of the work that is done, from 0 to 1.
  std::function<void(double done)> progress{};
  // The target: the signal-to-noise ratio that every output should reach, in decibels.
  double min_snr_db = 15;
  // As in SessionOptions, for calibrating and for measuring speed.
  int threads = 0;
  // If set, it is called often, and the work fails with kCancelled if it returns true.
  std::function<bool()> should_cancel{};
};

// Why a layer computes in float32. Later releases may add reasons.
enum class FloatReason {
  kNone = 0,         // It computes in int8.
  kRequested = 1,    // It is among QuantizeOptions::float32_nodes.
  kAccuracy = 2,     // The outputs were too noisy with it in int8.
  kNotFinite = 3,    // Its weights or its activations hold an infinity or a NaN.
  kNoFaster = 4,     // It would be no faster in int8.
  kNoSamples = 5,    // The samples gave it only zeros, fit another signature, or it is in an If or Loop.
  kUnsupported = 6,  // There is no int8 form of it.
};

// A word for it, such as "accuracy" or "not_finite".
LINNET_API std::string_view to_string(FloatReason reason);

struct LayerReport {
  std::string node{};
  std::string op{};
  // Whether it computes in int8.
  bool quantized = false;
  // Of the layer's result against the float model's, on the samples that were measured. It includes the noise
  // from earlier layers. It is NaN if no sample reached the layer.
  double signal_to_noise_db = 0;
  // Whether it has weights in int8, as a layer that computes in float32 may.
  bool int8_weights = false;
  FloatReason reason = FloatReason::kNone;
  // Empty if the model has no signatures.
  std::string signature{};
};

// How one output compares with the float model's.
struct OutputReport {
  std::string name{};
  double signal_to_noise_db = 0;
  // If the output holds choices, such as classes or the boxes that survive suppression, the ratio is that of
  // the numbers that they were chosen by. This is then the node that chose.
  std::string measured_before{};
  // For a row of scores or a tensor of classes: the share of best classes that agree, from 0 to 1.
  std::optional<double> agreement{};
};

struct SignatureReport {
  // Empty if the model has no signatures.
  std::string name{};
  size_t calibration_samples = 0;
  // If there were too few samples to hold any out, this is 0, and those of calibration were measured.
  size_t held_out_samples = 0;
  // Without samples, there are no outputs and no times.
  std::vector<OutputReport> outputs{};
  // The fastest of a few runs of one sample, on this computer.
  double float_seconds = 0;
  double quantized_seconds = 0;
};

struct Verdict {
  // Whether every output that was measured reaches QuantizeOptions::min_snr_db.
  bool meets_target = false;
  // That of the worst output.
  double signal_to_noise_db = 0;
  // The same before any layer was left in float32 for accuracy.
  double initial_signal_to_noise_db = 0;
  // The bytes of the two models' constants, which are nearly all of a file.
  uint64_t float_bytes = 0;
  uint64_t quantized_bytes = 0;
  std::vector<SignatureReport> signatures{};
};

struct QuantizedModel {
  // It takes and returns the same types as the float model, and keeps alive what it shares with it.
  Model model;
  // In the order in which they run.
  std::vector<LayerReport> layers{};
  Verdict verdict{};
};

// Missing the target is no error. The result is then the most accurate model that was found, so check
// `verdict.meets_target`.
LINNET_API Result<QuantizedModel> quantize_model(const Model& model, const CalibrationSet& calibration,
                                                 const QuantizeOptions& options = {});

}  // namespace linnet
