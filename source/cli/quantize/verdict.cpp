#include "cli/quantize/verdict.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/message.h"
#include "cli/support/console.h"

namespace linnet::cli {
namespace {

constexpr double kMillisecondsPerSecond = 1000;

// JSON has no infinity, so a result without any noise gets a figure beyond what float32 could show.
constexpr double kExactDecibels = 999;

// It is rounded down, so that it is a target that the model meets.
std::string decibel_figure(double decibels) { return fixed(std::floor(decibels * 10) / 10, 1); }

std::string decibel_text(double decibels) {
  if (std::isnan(decibels)) return "not measured";
  return decibel_figure(decibels) + " dB";
}

Json decibel_json(double decibels) {
  return std::isnan(decibels) ? Json() : Json(std::clamp(decibels, -kExactDecibels, kExactDecibels));
}

std::string counted(size_t count, std::string_view noun) {
  return message("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string name_of(const LayerReport& layer, const Verdict& verdict) {
  const bool has_several = verdict.signatures.size() > 1 && !layer.signature.empty();
  return printable((has_several ? layer.signature + ":" : "") + (layer.node.empty() ? layer.op : layer.node));
}

const char* explanation(FloatReason reason) {
  switch (reason) {
    case FloatReason::kRequested: return "--keep-fp32 says so";
    case FloatReason::kAccuracy: return "the outputs were too noisy otherwise";
    case FloatReason::kNotFinite: return "int8 cannot hold an infinity or a NaN";
    case FloatReason::kNoFaster: return "int8 would be no faster";
    case FloatReason::kNoSamples:
      return "the samples showed it only zeros, or nothing, as inside an If or a Loop";
    default: return "there is no int8 form";
  }
}

bool is_left_in_float(const LayerReport& layer) { return layer.reason != FloatReason::kNone; }

void print_layers(const QuantizedModel& quantized) {
  Table table("<<<>");
  table.add_row({"node", "operator", "type", "signal/noise"});
  for (const LayerReport& layer : quantized.layers) {
    table.add_row({name_of(layer, quantized.verdict), layer.op, layer.quantized ? "int8" : "float32",
                   decibel_text(layer.signal_to_noise_db)});
  }
  table.print();
}

void print_float_layers(const QuantizedModel& quantized) {
  // By reason, and by whether their weights are int8.
  std::map<std::pair<FloatReason, bool>, std::vector<std::string>> names;
  for (const LayerReport& layer : quantized.layers) {
    if (is_left_in_float(layer))
      names[{layer.reason, layer.int8_weights}].push_back(name_of(layer, quantized.verdict));
  }
  if (names.empty()) print_line("Every layer with weights is in int8.");
  for (const auto& [kind, layers] : names) {
    print_line(message("{} stayed in float32{}, because {}:", counted(layers.size(), "layer"),
                       kind.second ? " with int8 weights" : "", explanation(kind.first)));
    for (const std::string& name : layers) print_line("  " + name);
  }
}

std::string describe_accuracy(const OutputReport& output) {
  std::string text = decibel_text(output.signal_to_noise_db);
  if (std::isfinite(output.signal_to_noise_db)) text += " of signal over noise";
  if (!output.measured_before.empty()) text += message(" before node {}", Quoted{output.measured_before});
  if (output.agreement)
    text += message("; the best class agrees in {}% of cases", fixed(100 * *output.agreement, 0));
  return text;
}

void print_signature(const SignatureReport& signature, bool has_several) {
  const std::string subject =
      has_several ? message("Signature {} was", Quoted{signature.name}) : "The model was";
  if (signature.calibration_samples == 0) {
    return print_line(message(
        "{} not measured, because no sample fits it. Put some in a subfolder of that name.", subject));
  }
  print_line(message("{} calibrated on {} and measured on {}:", subject,
                     counted(signature.calibration_samples, "sample"),
                     signature.held_out_samples > 0
                         ? counted(signature.held_out_samples, "other")
                         : "the same, as there are too few to hold any out. Other inputs may fare worse"));
  Table table("<<");
  for (const OutputReport& output : signature.outputs)
    table.add_row({message("output {}", Quoted{output.name}), describe_accuracy(output)});
  table.add_row({"speed", message("{}x that of the float model on this computer: {} ms against {} ms",
                                  fixed(signature.float_seconds / signature.quantized_seconds, 2),
                                  significant(signature.quantized_seconds * kMillisecondsPerSecond, 3),
                                  significant(signature.float_seconds * kMillisecondsPerSecond, 3))});
  table.print();
  if (signature.quantized_seconds > signature.float_seconds)
    print_line("That is slower. If only the size matters, `linnet convert --weights int8` adds less noise.");
}

double size_ratio(const Verdict& verdict) {
  return static_cast<double>(verdict.quantized_bytes) / static_cast<double>(verdict.float_bytes);
}

Json output_json(const OutputReport& output) {
  return Json::object(
      {{"name", output.name},
       {"snr_db", decibel_json(output.signal_to_noise_db)},
       {"measured_before", output.measured_before.empty() ? Json() : Json(output.measured_before)},
       {"agreement", output.agreement ? Json(*output.agreement) : Json()}});
}

Json signature_json(const SignatureReport& signature) {
  const auto if_measured = [&](double number) {
    return signature.calibration_samples > 0 ? Json(number) : Json();
  };
  return Json::object({{"name", signature.name},
                       {"calibration_samples", signature.calibration_samples},
                       {"held_out_samples", signature.held_out_samples},
                       {"outputs", Json::array_of(signature.outputs, output_json)},
                       {"float_ms", if_measured(signature.float_seconds * kMillisecondsPerSecond)},
                       {"quantized_ms", if_measured(signature.quantized_seconds * kMillisecondsPerSecond)},
                       {"speedup", if_measured(signature.float_seconds / signature.quantized_seconds)}});
}

Json layer_json(const LayerReport& layer) {
  return Json::object({{"node", layer.node},
                       {"op", layer.op},
                       {"signature", layer.signature},
                       {"quantized", layer.quantized},
                       {"int8_weights", layer.int8_weights},
                       {"reason", is_left_in_float(layer) ? Json(to_string(layer.reason)) : Json()},
                       {"snr_db", decibel_json(layer.signal_to_noise_db)}});
}

}  // namespace

void print_verdict(const QuantizedModel& quantized, double target_db) {
  const Verdict& verdict = quantized.verdict;
  print_layers(quantized);
  print_line();
  print_float_layers(quantized);
  for (const SignatureReport& signature : verdict.signatures)
    print_signature(signature, verdict.signatures.size() > 1);
  print_line(message("Its size is {}x that of the float model: {} against {}.", fixed(size_ratio(verdict), 2),
                     byte_text(verdict.quantized_bytes), byte_text(verdict.float_bytes)));
  print_line(
      message("The target of {} dB is {}.", significant(target_db), verdict.meets_target ? "met" : "missed"));
}

Json verdict_json(const QuantizedModel& quantized, double target_db) {
  const Verdict& verdict = quantized.verdict;
  return Json::object({{"meets_target", verdict.meets_target},
                       {"min_snr_db", target_db},
                       {"snr_db", decibel_json(verdict.signal_to_noise_db)},
                       {"initial_snr_db", decibel_json(verdict.initial_signal_to_noise_db)},
                       {"float_bytes", verdict.float_bytes},
                       {"quantized_bytes", verdict.quantized_bytes},
                       {"size_ratio", size_ratio(verdict)},
                       {"signatures", Json::array_of(verdict.signatures, signature_json)},
                       {"layers", Json::array_of(quantized.layers, layer_json)}});
}

std::string describe_miss(const Verdict& verdict, double target_db) {
  if (!std::isfinite(verdict.signal_to_noise_db)) {
    return "every quantized model gives other numbers where the float one gives only zeros or an infinity, "
           "so "
           "nothing was written; try other samples";
  }
  const std::string best = decibel_figure(verdict.signal_to_noise_db);
  std::string text = message(
      "the best quantized model reaches {} dB, short of the target of {} dB, so nothing was "
      "written; --min-snr {} accepts it",
      best, significant(target_db), best);
  const std::string initial = decibel_figure(verdict.initial_signal_to_noise_db);
  if (initial != best && std::isfinite(verdict.initial_signal_to_noise_db))
    text += message(", and --min-snr {} accepts the smallest and fastest one", initial);
  return text;
}

}  // namespace linnet::cli
