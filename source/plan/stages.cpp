#include "plan/stages.h"

#include <algorithm>

#include "ops/signature.h"
#include "plan/caches.h"
#include "trim/kept.h"

namespace linnet {
namespace {

constexpr int kNoStage = -1;

class StageCutter {
 public:
  StageCutter(const Graph& graph, std::span<const Change> changes)
      : graph_(graph),
        changes_(changes),
        is_cache_(find_caches(graph)),
        repeated_(graph.values.size()),
        made_in_(graph.values.size(), kNoStage),
        known_(graph.values.size()),
        listed_in_(graph.values.size(), kNoStage),
        needed_in_(graph.values.size(), kNoStage),
        leaves_(graph.values.size()) {
    for (size_t id = 0; id < graph.values.size(); ++id) known_[id] = graph.values[id].constant.has_value();
  }

  std::vector<Stage> cut(std::span<const ValueId> outputs) && {
    const bool is_decoder = trim::keeps_operator("Attention") && std::ranges::count(is_cache_, true) > 0;
    if (is_decoder) find_repeated(outputs);
    for (int32_t node = 0; node < std::ssize(graph_.nodes); ++node) add(node);
    for (const ValueId output : outputs) leaves_[output] = true;
    for (int stage = last_stage(); stage >= 0; --stage) {
      stages_[stage].of_decoder = is_decoder;
      mark_needed(stage);
      list_operands(stage);
    }
    return std::move(stages_);
  }

 private:
  // How a value is made again: by which node, with how many nodes in all, and whether from constants alone.
  struct Repeated {
    int32_t maker;
    int nodes;
    bool is_fixed;
  };

  int last_stage() const { return static_cast<int>(stages_.size()) - 1; }

  template <typename Visitor>
  void for_each_input(const Stage::Member& member, const Visitor& visit) const {
    const std::vector<ValueId>& inputs = graph_.nodes[member.node].inputs;
    for (int index = 0; index < std::ssize(inputs); ++index) {
      if (inputs[index] != kNoValue) visit(inputs[index], input_use(*member.op, index));
    }
  }

  Stage::Kind kind_of(const Stage::Member& member) const {
    using enum Stage::Kind;
    return member.op->lower == nullptr                      ? kControl
           : is_direct(graph_.nodes[member.node], changes_) ? kDirect
                                                            : kPlanned;
  }

  // What crosses a cut is written out, and is no constant to the next stage. So in a decoder, with its many
  // cuts, a few nodes that work on constants or broadcast are repeated in each stage that reads their result.
  void find_repeated(std::span<const ValueId> outputs) {
    constexpr int kMostRepeatedNodes = 16;
    std::vector<bool> must_cross(graph_.values.size());
    for (const ValueId output : outputs) must_cross[output] = true;
    for (int32_t node = 0; node < std::ssize(graph_.nodes); ++node) {
      const Stage::Member member(node, graph_.nodes[node]);
      for_each_input(member, [&](ValueId input, InputUse use) {
        if (use == InputUse::kElements || kind_of(member) != Stage::Kind::kPlanned) must_cross[input] = true;
      });
    }
    for (int32_t position = 0; position < std::ssize(graph_.nodes); ++position) {
      const Node& node = graph_.nodes[position];
      const Stage::Member member(position, node);
      if (node.outputs.size() != 1 || node.outputs[0] == kNoValue || must_cross[node.outputs[0]] ||
          kind_of(member) != Stage::Kind::kPlanned || member.op->has(kImpure | kHasEffect)) {
        continue;
      }
      Repeated result{position, 1, true};
      for_each_input(member, [&](ValueId input, InputUse) {
        result.nodes = std::min(result.nodes + repeated_[input].nodes, kMostRepeatedNodes + 1);
        result.is_fixed &= repeated_[input].is_fixed || graph_.values[input].constant;
      });
      const bool broadcasts = member.op->has(kRepeatsElements) ||
                              (member.op->has(kMovesElements) && repeated_[node.inputs[0]].nodes > 0);
      if ((result.is_fixed || broadcasts) && result.nodes <= kMostRepeatedNodes)
        repeated_[node.outputs[0]] = result;
    }
  }

  bool is_repeated(ValueId id) const { return id != kNoValue && repeated_[id].nodes > 0; }

  // Adds a member to the last stage, after those that have to be repeated for it.
  void place(const Stage::Member& member) {
    for (const ValueId input : graph_.nodes[member.node].inputs) {
      if (is_repeated(input) && made_in_[input] != last_stage())
        place({repeated_[input].maker, graph_.nodes[repeated_[input].maker]});
    }
    stages_.back().members.push_back(member);
    for (const ValueId output : graph_.nodes[member.node].outputs) {
      if (output != kNoValue) made_in_[output] = last_stage();
    }
  }

  void add(int32_t position) {
    const Node& node = graph_.nodes[position];
    const Stage::Member member(position, node);
    using enum Stage::Kind;
    const Stage::Kind kind = kind_of(member);
    bool reads_cache = false;
    bool results_known = kind == kPlanned && !member.op->has(kImpure);
    for_each_input(member, [&](ValueId input, InputUse use) {
      if (use == InputUse::kElements && kind == kPlanned) {
        must_cut_ |= !known_[input] && made_in_[input] == last_stage();
        known_[input] = true;
      }
      results_known &= use == InputUse::kShape || known_[input];
      reads_cache |= is_cache_[input];
    });
    for (const ValueId output : node.outputs) {
      if (output != kNoValue) known_[output] = results_known;
    }
    if (!node.outputs.empty() && is_repeated(node.outputs[0])) return;

    const bool has_fixed_weights = member.op->has(kHasWeights) && known_[node.inputs[1]];
    const bool follows_cache = reads_cache || (follows_cache_ && !has_fixed_weights);
    must_cut_ |= std::exchange(follows_cache_, follows_cache) != follows_cache || kind != kPlanned;
    if (must_cut_) stages_.emplace_back().kind = kind;
    must_cut_ = kind != kPlanned;
    place(member);
  }

  void mark_needed(int stage) {
    std::vector<Stage::Member>& members = stages_[stage].members;
    for (auto member = members.rbegin(); member != members.rend(); ++member) {
      for (const ValueId output : graph_.nodes[member->node].outputs) {
        member->needed_to_plan |= output != kNoValue && needed_in_[output] == stage;
      }
      for_each_input(*member, [&](ValueId input, InputUse use) {
        if (use == InputUse::kElements || (use == InputUse::kData && member->needed_to_plan)) {
          needed_in_[input] = stage;
        }
      });
    }
  }

  // Later stages must have been listed, so that it is known which values leave this one.
  void list_operands(int position) {
    Stage& stage = stages_[position];
    for (const Stage::Member& member : stage.members) {
      for_each_input(member, [&](ValueId input, InputUse) {
        if (made_in_[input] == position || is_repeated(input)) return;
        if (std::exchange(listed_in_[input], position) == position) {
          if (stage.kind != Stage::Kind::kPlanned) std::erase(stage.spent, input);
          return;
        }
        if (graph_.values[input].constant) return stage.constants.push_back(input);
        stage.inputs.push_back({input, needed_in_[input] == position});
        if (!leaves_[input]) stage.spent.push_back(input);
        leaves_[input] = true;
      });
      for (const ValueId output : graph_.nodes[member.node].outputs) {
        if (output != kNoValue && leaves_[output]) stage.outputs.push_back(output);
      }
    }
  }

  const Graph& graph_;
  std::span<const Change> changes_;
  std::vector<bool> is_cache_;
  std::vector<Repeated> repeated_;
  // Whether the next node must begin a stage.
  bool must_cut_ = true;
  // Whether a cache has been read since the last layer with weights.
  bool follows_cache_ = false;
  std::vector<Stage> stages_;
  // For each value: the stage that makes it, whether planning can know its elements, the latest stage
  // seen to read it or to need its elements, and whether anything outside its stage reads it.
  std::vector<int> made_in_;
  std::vector<bool> known_;
  std::vector<int> listed_in_;
  std::vector<int> needed_in_;
  std::vector<bool> leaves_;
};

}  // namespace

Stage::Member::Member(int32_t position, const Node& source) : node(position), op(find_op(source.op)) {
  for (int index = 0; index < std::ssize(source.inputs); ++index) {
    if (source.inputs[index] != kNoValue && input_use(*op, index) == InputUse::kElements)
      known_inputs.push_back(source.inputs[index]);
  }
}

std::vector<Stage> cut_into_stages(const Graph& graph, std::span<const ValueId> outputs,
                                   std::span<const Change> changes) {
  return StageCutter(graph, changes).cut(outputs);
}

}  // namespace linnet
