// Recurrent layers, whose state is in variable tensors.
//
// They compute in float32, whatever the types of their weights and state.

#include <cmath>
#include <functional>

#include "convert/tflite/rules.h"

namespace linnet::tflite {
namespace {

constexpr int kAbsent = 1 << 20;
constexpr double kLayerNormEpsilon = 1e-8;

// Where one direction's operands start among the node's inputs.
struct Direction {
  int weights;
  int state;
  // Weights for a second input, which is as if it were joined to the first.
  int second_weights = kAbsent;
  bool reverse = false;
};

// Takes and returns [time, batch, features].
using Layer = ValueId (*)(SourceNode& node, ValueId x, const Direction& direction);

ValueId real_input(SourceNode& node, int index) { return node.cast(node.input(index), DataType::kFloat32); }

ValueId state(SourceNode& node, int index, ValueId x) {
  return node.reshape_to(real_input(node, index), {node.size(x, 1), node.integers({-1})});
}

struct Function {
  std::string name;
  double alpha;
  double beta;
};

Function cell_function(SourceNode& node) {
  switch (node.options().activation) {
    case Activation::kNone: return {"Linear", 1, 0};
    case Activation::kRelu: return {"Clamp", 0, INFINITY};
    case Activation::kReluMinus1To1: return {"Clamp", -1, 1};
    case Activation::kRelu6: return {"Clamp", 0, 6};
    // The others have no limits, and those that are not supported are refused there.
    default: return {std::string(node.activation_attributes().get_string("activation")), 1, 1};
  }
}

ValueId rnn_layer(SourceNode& node, ValueId x, const Direction& direction) {
  ValueId weights = real_input(node, direction.weights);
  if (node.has_input(direction.second_weights))
    weights = node.concat({weights, node.input(direction.second_weights)}, 1);
  const Function function = cell_function(node);
  const std::vector<ValueId> results =
      node.builder().op_with_outputs("Rnn", 2,
                                     {x, weights, real_input(node, direction.weights + 1),
                                      node.input(direction.weights + 2), state(node, direction.state, x)},
                                     {{"reverse", direction.reverse},
                                      {"activations", function.name},
                                      {"alphas", std::vector{function.alpha}},
                                      {"betas", std::vector{function.beta}}});
  node.set_state(direction.state, results[1]);
  return results[0];
}

class Lstm {
 public:
  Lstm(SourceNode& node, const Direction& direction)
      : node_(node),
        direction_(direction),
        first_(direction.weights),
        coupled_(!node.has_input(first_ + kInputWeights)),
        function_(cell_function(node)) {
    // Only the one-way operators have layer norms, and they come last.
    if (node.input_count() == kOneWayInputsWithNorms && node.has_input(kNorms + kForget)) norms_ = kNorms;
  }

  ValueId run(ValueId x) {
    const ValueId hidden = state(node_, direction_.state, x);
    const ValueId cell = state(node_, direction_.state + 1, x);
    const bool plain = norms_ == kAbsent && !node_.has_input(first_ + kProjection);
    const std::vector<ValueId> results = plain ? as_one_node(x, hidden, cell) : as_loop(x, hidden, cell);
    node_.set_state(direction_.state, results[1]);
    node_.set_state(direction_.state + 1, results[2]);
    return results[0];
  }

 private:
  enum Gate { kInput, kForget, kCell, kOutput, kGateCount };
  // Counted from the direction's first operand. There is no peephole for kCell.
  enum Group {
    kInputWeights = 0,
    kRecurrence = 4,
    kPeepholes = 8,
    kBiases = 11,
    kProjection = 15,
    kProjectionBias = 16
  };
  static constexpr int kNorms = 20;
  static constexpr int kOneWayInputsWithNorms = 24;
  static constexpr int kPeepholeCount = 3;

  // Operands of consecutive gates, joined. A coupled input gate is 1 - sigmoid(forget), which is
  // sigmoid(-forget): it takes the forget gate's operands, negated if `negate`.
  ValueId gates(int first, int count = kGateCount, bool negate = true, bool diagonal = false) {
    std::vector<ValueId> parts;
    for (int gate = 0; gate < count; ++gate) {
      const bool borrowed = coupled_ && gate == kInput;
      ValueId part = real_input(node_, first + (borrowed ? kForget : gate));
      if (borrowed && negate) part = node_.op("Neg", {part});
      parts.push_back(diagonal ? node_.diagonal_matrix(part) : part);
    }
    return node_.concat(parts);
  }

  ValueId input_weights() {
    const ValueId weights = gates(first_ + kInputWeights);
    if (!node_.has_input(direction_.second_weights + kForget)) return weights;
    return node_.concat({weights, gates(direction_.second_weights)}, 1);
  }

  ValueId recurrence() {
    return gates(first_ + kRecurrence, kGateCount, true, node_.options().diagonal_recurrence);
  }

  ValueId peepholes() {
    if (!node_.has_input(first_ + kPeepholes + kForget)) return kNoValue;
    return node_.reshape(gates(first_ + kPeepholes, kPeepholeCount), {kPeepholeCount, -1});
  }

  // These two return the sequence, and the last hidden and cell states.
  std::vector<ValueId> as_one_node(ValueId x, ValueId hidden, ValueId cell) {
    return node_.builder().op_with_outputs(
        "Lstm", 3,
        {x, input_weights(), recurrence(), gates(first_ + kBiases), hidden, kNoValue, cell, peepholes()},
        {{"reverse", direction_.reverse},
         {"cell_clip", node_.options().cell_clip},
         {"activations", message("Sigmoid,{},{}", function_.name, function_.name)},
         {"alphas", std::vector{1.0, function_.alpha, function_.alpha}},
         {"betas", std::vector{1.0, function_.beta, function_.beta}}});
  }

  enum Argument {
    kHidden,
    kCellState,
    kProducts,
    kOrder,
    kMatrix,
    kBias,
    kPeeps,
    kScale,
    kProject,
    kProjectBias
  };

  std::vector<ValueId> as_loop(ValueId x, ValueId hidden, ValueId cell) {
    const ValueId steps = node_.size(x, 0);
    ValueId order = node_.range(steps);
    if (direction_.reverse) order = node_.op("Sub", {node_.integer(-1), order});
    const std::vector<ValueId> arguments = {
        hidden,
        cell,
        node_.dense(x, input_weights()),
        order,
        recurrence(),
        node_.reshape(gates(first_ + kBiases), {kGateCount, -1}),
        peepholes(),
        norms_ == kAbsent ? kNoValue : node_.reshape(gates(norms_, kGateCount, false), {kGateCount, -1}),
        node_.optional_input(first_ + kProjection),
        node_.optional_input(first_ + kProjectionBias)};

    const std::vector<ValueId> outputs =
        node_.repeat(steps, arguments, kProducts, std::bind_front(&Lstm::step, this));
    return {direction_.reverse ? node_.gather(outputs[2], order) : outputs[2], outputs[0], outputs[1]};
  }

  std::vector<ValueId> step(Formula& f, ValueId iteration, std::span<const ValueId> given) const {
    const ValueId products = f.gather(given[kProducts], f.gather(given[kOrder], iteration));
    const std::vector<ValueId> sums =
        f.split(f.op("Add", {products, f.dense(given[kHidden], given[kMatrix])}), 1, kGateCount);
    const auto argument = [&](Gate gate, ValueId cell) {
      ValueId sum = sums[gate];
      if (given[kPeeps] != kNoValue && gate != kCell) {
        sum =
            f.op("Add", {sum, f.op("Mul", {cell, f.pick(given[kPeeps], 0, gate == kOutput ? kCell : gate)})});
      }
      const ValueId bias = f.pick(given[kBias], 0, gate);
      if (given[kScale] == kNoValue) return f.op("Add", {sum, bias});
      return f.op("LayerNorm", {sum, f.pick(given[kScale], 0, gate), bias},
                  {{"axis", -1}, {"epsilon", kLayerNormEpsilon}});
    };
    const auto gated = [&](Gate gate, ValueId cell, ValueId x) {
      return f.op("Mul", {f.op("Sigmoid", {argument(gate, cell)}), x});
    };
    const auto activated = [&](ValueId x) {
      return f.op(function_.name, {x}, {{"alpha", function_.alpha}, {"beta", function_.beta}});
    };
    const auto clipped = [&](ValueId x, float limit) { return limit > 0 ? f.clamp(x, -limit, limit) : x; };

    const ValueId old = given[kCellState];
    const ValueId cell =
        clipped(f.op("Add", {gated(kForget, old, old), gated(kInput, old, activated(argument(kCell, old)))}),
                node_.options().cell_clip);
    ValueId hidden = gated(kOutput, cell, activated(cell));
    if (given[kProject] != kNoValue) {
      hidden =
          clipped(f.dense(hidden, given[kProject], given[kProjectBias]), node_.options().projection_clip);
    }
    return {hidden, cell, hidden};
  }

  SourceNode& node_;
  Direction direction_;
  int first_;
  bool coupled_;
  Function function_;
  int norms_ = kAbsent;
};

ValueId lstm_layer(SourceNode& node, ValueId x, const Direction& direction) {
  return Lstm(node, direction).run(x);
}

// Its own inverse.
ValueId time_first(SourceNode& node, ValueId x) {
  return node.options().time_major ? x : node.transpose(x, {1, 0, 2});
}

template <Layer kLayer, int kState>
void one_step(SourceNode& node, std::string_view) {
  node.set_output(node.squeeze(kLayer(node, node.unsqueeze(real_input(node, 0), 0), {1, kState}), 0));
}

template <Layer kLayer, int kState>
void one_way(SourceNode& node, std::string_view) {
  node.set_output(time_first(node, kLayer(node, time_first(node, real_input(node, 0)), {1, kState})));
}

// A second input without weights of its own is what the backward layer reads instead of the first.
void both_ways(SourceNode& node, Layer layer, const Direction& forward, const Direction& backward,
               int second_input) {
  ValueId forward_x = time_first(node, real_input(node, 0));
  ValueId backward_x = forward_x;
  if (node.has_input(second_input)) {
    backward_x = time_first(node, real_input(node, second_input));
    // The position before the backward weights is the last of the forward ones, which is never left out.
    if (node.has_input(backward.second_weights - 1))
      forward_x = backward_x = node.concat({forward_x, backward_x}, 2);
  }
  const ValueId forward_y = time_first(node, layer(node, forward_x, forward));
  const ValueId backward_y = time_first(node, layer(node, backward_x, backward));
  if (node.options().merge_outputs) return node.set_output(node.concat({forward_y, backward_y}, 2));
  node.set_output(forward_y, 0);
  node.set_output(backward_y, 1);
}

void bidirectional_rnn(SourceNode& node, std::string_view) {
  both_ways(node, rnn_layer, {.weights = 1, .state = 4, .second_weights = 10},
            {.weights = 5, .state = 8, .second_weights = 11, .reverse = true}, 9);
}

void bidirectional_lstm(SourceNode& node, std::string_view) {
  both_ways(node, lstm_layer, {.weights = 1, .state = 35, .second_weights = 40},
            {.weights = 18, .state = 37, .second_weights = 44, .reverse = true}, 39);
}

// One matrix serves the input and the hidden state together. The last two outputs are scratch space.
void basic_lstm(SourceNode& node) {
  enum { kData, kHidden, kWeights, kBias, kCell };
  enum { kInputGate, kCellGate, kForgetGate, kOutputGate, kGateCount };
  const ValueId joined = node.concat({node.input(kData), node.input(kHidden)}, -1);
  const ValueId sums = node.dense(joined, node.weights(kWeights), node.input(kBias));
  const std::vector<ValueId> gates = node.split(sums, -1, kGateCount);
  const auto gated = [&](int gate, ValueId x) {
    return node.op("Mul", {node.op("Sigmoid", {gates[gate]}), x});
  };
  const ValueId cell = node.op(
      "Add", {gated(kForgetGate, node.input(kCell)), gated(kInputGate, node.op("Tanh", {gates[kCellGate]}))});
  const ValueId hidden = gated(kOutputGate, node.op("Tanh", {cell}));
  node.set_state(kHidden, hidden);
  node.set_state(kCell, cell);
  int index = 0;
  for (const ValueId output : {hidden, cell, joined, sums}) node.set_output(output, index++);
}

constexpr int kRnnState = 4;
constexpr int kLstmState = 18;

void lstm(SourceNode& node, std::string_view target) {
  if (node.options().basic_kernel) return basic_lstm(node);
  one_step<lstm_layer, kLstmState>(node, target);
}

// Each filter remembers its last responses and weighs them over time; `rank` filters add up to one output.
void svdf(SourceNode& node, std::string_view) {
  enum { kData, kFeatureWeights, kTimeWeights, kBias, kState };
  const ValueId batch = node.size(node.input(kData), 0);
  const ValueId past = node.reshape_to(node.input(kState), {batch, node.shape(node.input(kTimeWeights))});
  const ValueId response = node.dense(node.input(kData), node.weights(kFeatureWeights));
  const ValueId memory = node.concat({node.slice(past, 2, 1, kPastEnd), node.unsqueeze(response, 2)}, 2);
  node.set_state(kState, memory);

  const ValueId filtered = node.sum(node.op("Mul", {memory, node.input(kTimeWeights)}), 2);
  ValueId y = node.sum(node.reshape_to(filtered, {batch, node.integers({-1, node.options().size})}), 2);
  if (node.has_input(kBias)) y = node.op("Add", {y, node.input(kBias)});
  node.set_output(node.activate(y));
}

constexpr Rule kRules[] = {
    {"BIDIRECTIONAL_SEQUENCE_LSTM", bidirectional_lstm},
    {"BIDIRECTIONAL_SEQUENCE_RNN", bidirectional_rnn},
    {"LSTM", lstm},
    {"RNN", one_step<rnn_layer, kRnnState>},
    {"SVDF", svdf},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", one_way<lstm_layer, kLstmState>},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", one_way<rnn_layer, kRnnState>},
};

}  // namespace

std::span<const Rule> recurrent_rules() { return kRules; }

}  // namespace linnet::tflite
