#include "convert/quantize/samples.h"

#include <cmath>
#include <map>

namespace linnet {
namespace {

constexpr size_t kSamplesPerHeldOut = 4;
constexpr size_t kMostHeldOut = 32;
constexpr size_t kMostKeptBytes = size_t{256} << 20;

// For each of the ports' inputs, its position among the given ones, which are checked.
Result<std::vector<size_t>> match_inputs(const Ports& ports, std::span<const Input> inputs) {
  std::vector<size_t> sources(ports.inputs.size());
  LINNET_TRY(ports.match(inputs, std::span(sources)));
  for (size_t input = 0; input < sources.size(); ++input) {
    if (sources[input] == Ports::kNotGiven)
      return fail(ErrorCode::kOperandCount, "input {} is missing", Quoted{ports.inputs[input].name});
    LINNET_TRY(ports.check_tensor(input, inputs[sources[input]].tensor));
  }
  return sources;
}

}  // namespace

bool fit_exactly(const Ports& ports, std::span<const Input> inputs) {
  Ports strict = ports;
  strict.resizable = false;
  return static_cast<bool>(match_inputs(strict, inputs));
}

Result<Samples> Samples::create(const LoadedModel& model, const CalibrationSet& set, Progress& progress) {
  if (set.size == 0 || !set.sample) return fail(ErrorCode::kInvalidArgument, "the calibration set is empty");
  Samples samples(model, set, progress);
  LINNET_TRY(samples.find_entrances());
  for (size_t sample = 0; sample < set.size; ++sample) {
    LINNET_ASSIGN(const std::span<const Input> inputs, set.sample(sample));
    if (const Status status = samples.add_runs(sample, inputs); !status)
      return samples.about(sample, status.error());
    LINNET_TRY(samples.keep(sample, inputs));
    LINNET_TRY(progress.step());
  }
  samples.hold_out();
  return samples;
}

Status Samples::find_entrances() {
  std::vector<EntryPoint> entries = model_.module.entry_points;
  if (std::ranges::count(entries, 0, &EntryPoint::graph) == 0) entries.insert(entries.begin(), EntryPoint{});
  for (const EntryPoint& entry : entries) {
    LINNET_ASSIGN(Ports ports, Ports::create(model_, entry.name, {}));
    entrances_.push_back({entry.name, entry.graph, std::move(ports)});
  }
  return {};
}

Status Samples::add_runs(size_t sample, std::span<const Input> inputs) {
  const std::string signature = set_.signature ? set_.signature(sample) : "";
  const size_t runs_before = runs_.size();
  for (size_t entrance = 0; entrance < entrances_.size(); ++entrance) {
    const Entrance& way = entrances_[entrance];
    if (signature.empty() ? fit_exactly(way.ports, inputs) : way.name == signature)
      LINNET_TRY(add_run(sample, entrance, way.ports, inputs));
  }
  if (runs_.size() > runs_before) return {};

  // What is left has the names of the model's own inputs, resizes them, or is wrong.
  const Result<Ports> ports = Ports::create(model_, signature, {});
  if (!ports) return fail(ports.error().code(), "the model {}", ports.error().message());
  const auto first = std::ranges::find(entrances_, 0, &Entrance::graph);
  return add_run(sample, first - entrances_.begin(), *ports, inputs);
}

Status Samples::add_run(size_t sample, size_t entrance, const Ports& ports, std::span<const Input> inputs) {
  LINNET_ASSIGN(const std::vector<size_t> sources, match_inputs(ports, inputs));
  Run run{sample, entrance, std::vector<size_t>(sources.size())};
  for (size_t input = 0; input < sources.size(); ++input) {
    // One NaN would spread to every layer, and keep them all in float32.
    if (std::ranges::any_of(inputs[sources[input]].tensor.as<float>(), [](float x) { return std::isnan(x); }))
      return fail(ErrorCode::kInvalidArgument, "input {} holds NaN", Quoted{ports.inputs[input].name});
    run.sources[ports.input_positions[input]] = sources[input];
    run.contents = digest_of(inputs[sources[input]].tensor.bytes(), run.contents);
  }
  runs_.push_back(std::move(run));
  return {};
}

Status Samples::keep(size_t sample, std::span<const Input> inputs) {
  for (const Input& input : inputs) kept_bytes_ += input.tensor.bytes().size();
  kept_bytes_ = std::min(kept_bytes_, kMostKeptBytes);
  if (kept_bytes_ == kMostKeptBytes) return {};
  for (const Input& input : inputs) {
    LINNET_ASSIGN(Tensor copy, Tensor::copy_of(input.tensor));
    kept_[sample].push_back(std::move(copy));
  }
  return {};
}

// They are evenly spaced, since samples often come sorted by kind. Copies of a sample share its place,
// because one that has calibrated would flatter the measurement.
void Samples::hold_out() {
  std::vector<std::map<Digest, size_t>> places(entrances_.size());
  for (const Run& run : runs_) places[run.entrance].try_emplace(run.contents, places[run.entrance].size());
  for (Run& run : runs_) {
    Entrance& entrance = entrances_[run.entrance];
    const std::map<Digest, size_t>& distinct = places[run.entrance];
    const size_t spacing = std::max(kSamplesPerHeldOut, (distinct.size() + kMostHeldOut - 1) / kMostHeldOut);
    run.held_out = (distinct.at(run.contents) + 1) % spacing == 0;
    ++(run.held_out ? entrance.held_out_samples : entrance.calibration_samples);
  }
}

std::vector<const Samples::Run*> Samples::runs_of(Part part, size_t most) const {
  std::vector<const Run*> runs;
  std::vector<size_t> counts(entrances_.size());
  for (const Run& run : runs_) {
    const bool wants_held_out = part == Part::kMeasurement && entrances_[run.entrance].held_out_samples > 0;
    if (run.held_out == wants_held_out && counts[run.entrance]++ < most) runs.push_back(&run);
  }
  return runs;
}

size_t Samples::count(Part part, size_t most) const { return runs_of(part, most).size(); }

Status Samples::for_each(Part part, Visitor visit, size_t most) const {
  for (const Run* run : runs_of(part, most)) {
    std::vector<TensorView> tensors(kept_[run->sample].begin(), kept_[run->sample].end());
    if (tensors.empty()) {
      LINNET_ASSIGN(const std::span<const Input> given, set_.sample(run->sample));
      for (const Input& input : given) tensors.push_back(input.tensor);
    }
    if (tensors.size() != run->sources.size())
      return about(run->sample, fail(ErrorCode::kOperandCount, "its number of inputs has changed"));
    std::vector<Input> inputs;
    inputs.reserve(run->sources.size());
    for (const size_t source : run->sources) inputs.push_back({{}, tensors[source]});
    if (const Status status = visit(run->entrance, inputs); !status)
      return about(run->sample, status.error());
    LINNET_TRY(progress_.step());
  }
  return {};
}

Error Samples::about(size_t sample, const Error& error) const {
  return at(set_.name ? printable(set_.name(sample)) : message("calibration sample {}", sample), error);
}

}  // namespace linnet
