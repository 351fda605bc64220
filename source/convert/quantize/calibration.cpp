#include "convert/quantize/calibration.h"

#include "convert/quantize/channel_groups.h"
#include "convert/quantize/equalization.h"
#include "convert/quantize/gates.h"
#include "convert/quantize/shared_ranges.h"
#include "convert/quantize/weights.h"

namespace linnet {
namespace {

using enum QuantizedRole;
constexpr Samples::Part kCalibration = Samples::Part::kCalibration;

// The watched tensors of one run.
struct Tensors {
  const TensorView& operator[](ValueId id) const {
    return outputs[std::ranges::lower_bound(ids, id) - ids.begin()];
  }

  size_t graph;
  // In rising order.
  std::span<const ValueId> ids;
  const Outputs& outputs;
};

class Calibrator {
 public:
  Calibrator(Study& study, const Trials& trials, Watched watched, Probe probe)
      : study_(study), samples_(trials.samples), watched_(std::move(watched)), probe_(std::move(probe)) {}

  Status run(Progress& progress) {
    LINNET_TRY(find_shapes());
    for (size_t graph = 0; graph < study_.graphs.size(); ++graph) find_gates(study_, graph);
    LINNET_TRY(find_statistics());
    for (size_t graph = 0; graph < study_.graphs.size(); ++graph) leave_out_unknown_ranges(graph);
    study_.select();
    for (size_t graph = 0; graph < study_.graphs.size(); ++graph) leave_out_slow_layers(graph);
    study_.select();
    for (WeightSet& set : study_.sets) set.layout = common_layout(set);
    for (size_t graph = 0; graph < study_.graphs.size(); ++graph) allow_for_gates(study_, graph);
    equalize(study_);
    for (size_t graph = 0; graph < study_.graphs.size(); ++graph) set_types(graph);
    return round_weights(progress);
  }

 private:
  Status pass(FunctionRef<void(const Tensors&)> observe, size_t most = Samples::kAll) {
    probe_.reset_state();
    const auto visit = [&](size_t entrance, std::span<const Input> inputs) -> Status {
      LINNET_ASSIGN(const Outputs outputs, probe_.run(entrance, inputs));
      observe({static_cast<size_t>(samples_.entrances()[entrance].graph), watched_[entrance], outputs});
      return {};
    };
    return samples_.for_each(kCalibration, visit, most);
  }

  Status find_shapes() {
    const auto observe = [&](const Tensors& tensors) {
      for (const ValueId id : tensors.ids) study_.graphs[tensors.graph].shapes[id] = tensors[id].shape();
    };
    return pass(observe, 1);
  }

  Status find_statistics() {
    for (size_t graph = 0; graph < study_.graphs.size(); ++graph) {
      std::ranges::transform(find_channel_axes(study_, graph), study_.graphs[graph].statistics.begin(),
                             [](int axes) { return ChannelStatistics(axes); });
    }
    return pass([&](const Tensors& tensors) {
      for (const ValueId id : tensors.ids) study_.graphs[tensors.graph].statistics[id].add(tensors[id]);
    });
  }

  // Zeros, such as those of a stream's first state, say nothing of the range that other inputs need.
  void leave_out_unknown_ranges(size_t graph) {
    GraphStudy& facts = study_.graphs[graph];
    const auto is_finite = [&](ValueId id) { return facts.statistics[id].is_finite(); };
    const auto is_zero = [&](ValueId id) { return facts.statistics[id].range().width() == 0; };
    for (size_t index = 0; index < facts.roles.size(); ++index) {
      if (facts.roles[index] == kNone) continue;
      const Node& node = study_.node({graph, index});
      const std::span<const ValueId> inputs = activation_inputs(node, facts.roles[index]);
      if (!std::ranges::all_of(inputs, is_finite) || !std::ranges::all_of(node.outputs, is_finite)) {
        facts.reasons[index] = FloatReason::kNotFinite;
      } else if (std::ranges::any_of(inputs, is_zero)) {
        facts.reasons[index] = FloatReason::kNoSamples;
      }
    }
  }

  void leave_out_slow_layers(size_t graph) {
    GraphStudy& facts = study_.graphs[graph];
    std::vector<bool> made_in_int8(facts.shapes.size());
    std::vector<bool> read_in_int8(facts.shapes.size());
    for (size_t index = 0; index < facts.roles.size(); ++index) {
      if (facts.roles[index] == kNone) continue;
      const Node& node = study_.node({graph, index});
      for (const ValueId id : activation_inputs(node, facts.roles[index])) read_in_int8[id] = true;
      for (const ValueId id : node.outputs) made_in_int8[id] = true;
    }
    for (size_t index = 0; index < facts.roles.size(); ++index) {
      if (facts.roles[index] != kWeighted) continue;
      const Node& layer = study_.node({graph, index});
      const bool has_neighbour = made_in_int8[layer.inputs.front()] || read_in_int8[layer.outputs.front()];
      if (!pays_in_integers(layer, layout_of({graph, index}), has_neighbour))
        facts.reasons[index] = FloatReason::kNoFaster;
    }
  }

  FilterLayout layout_of(const NodePlace& place) const {
    const Node& layer = study_.node(place);
    return FilterLayout::of(study_.module.graphs[place.graph], layer,
                            study_.graphs[place.graph].shapes[layer.inputs.front()]);
  }

  std::optional<FilterLayout> common_layout(const WeightSet& set) const {
    if (study_.weights(set).type.quantized()) return std::nullopt;
    for (const NodePlace& reader : set.readers) {
      if (study_.graphs[reader.graph].roles[reader.node] != kWeighted ||
          layout_of(reader) != layout_of(set.readers.front())) {
        return std::nullopt;
      }
    }
    return layout_of(set.readers.front());
  }

  void set_types(size_t graph) {
    GraphStudy& facts = study_.graphs[graph];
    const std::vector<ValueId> activations = study_.activations(graph);
    std::vector<Range> ranges(facts.shapes.size());
    for (const ValueId id : activations)
      ranges[id] = facts.statistics[id].expected_range(facts.encodings[id].gains);
    ranges = share_ranges(study_.module.graphs[graph], facts.roles, std::move(ranges));
    for (const ValueId id : activations) facts.encodings[id].type = ranges[id].int8_type();
  }

  Result<std::vector<std::optional<Moments>>> find_moments() {
    std::vector<size_t> runs(study_.graphs.size());
    for (const Entrance& entrance : samples_.entrances())
      runs[entrance.graph] += entrance.calibration_samples;
    std::vector<std::optional<Moments>> moments;
    for (const WeightSet& set : study_.sets) {
      size_t calls = 0;
      for (const NodePlace& reader : set.readers) calls += runs[reader.graph];
      moments.push_back(set.layout ? std::optional(Moments(*set.layout, calls)) : std::nullopt);
    }
    LINNET_TRY(pass([&](const Tensors& tensors) {
      const Graph& graph = study_.module.graphs[tensors.graph];
      for (size_t index = 0; index < graph.nodes.size(); ++index) {
        const std::optional<size_t> set = study_.graphs[tensors.graph].sets[index];
        if (!set || !moments[*set]) continue;
        const Node& layer = graph.nodes[index];
        moments[*set]->add(graph, layer, tensors[layer.inputs.front()],
                           tensors[layer.outputs.front()].shape(),
                           study_.input_encoding({tensors.graph, index}));
      }
    }));
    return moments;
  }

  Status round_weights(Progress& progress) {
    LINNET_ASSIGN(const std::vector<std::optional<Moments>> moments, find_moments());
    for (size_t index = 0; index < moments.size(); ++index) {
      LINNET_TRY(progress.step());
      if (!moments[index]) continue;
      WeightSet& set = study_.sets[index];
      const NodePlace& reader = set.readers.front();
      const int axis =
          weights_of(study_.module.graphs[reader.graph], study_.node(reader)).front().channel_axis;
      LINNET_ASSIGN(set.rounded, round_filters(study_.weights(set), axis, *set.layout,
                                               study_.input_encoding(reader).gains, *moments[index]));
    }
    return {};
  }

  Study& study_;
  const Samples& samples_;
  Watched watched_;
  Probe probe_;
};

}  // namespace

size_t calibration_steps(const Study& study, const Samples& samples) {
  constexpr size_t kPasses = 2;
  return samples.count(kCalibration, 1) + kPasses * samples.count(kCalibration) + study.sets.size();
}

Status calibrate(Study& study, const Trials& trials, Progress& progress) {
  Watched watched;
  for (const Entrance& entrance : trials.samples.entrances())
    watched.push_back(study.activations(entrance.graph));
  LINNET_ASSIGN(Probe probe, Probe::create(trials, study.module, watched));
  return Calibrator(study, trials, std::move(watched), std::move(probe)).run(progress);
}

}  // namespace linnet
