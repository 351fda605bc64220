#include "plan/lower.h"

#include <algorithm>

#include "base/tensor_checks.h"
#include "ops/signature.h"
#include "plan/fold.h"

namespace linnet {

void Lowering::add_constant(ValueId id) {
  const Value& value = graph_.values[id];
  views_[id] =
      list_.add_buffer(Buffer::Kind::kWeights, element_type(value.type), *value.shape, *value.constant);
}

Status Lowering::check_known_inputs(const Node& node, const OpDef& op) const {
  for (int index = 0; index < std::ssize(node.inputs); ++index) {
    if (node.inputs[index] == kNoValue) continue;
    const View& view = views_[node.inputs[index]];
    const bool usable = view.element_count() == 0 ||
                        (list_.is_constant(view) && view.element_count() <= OpContext::kMaxKnownElements);
    if (usable || input_use(op, index) != InputUse::kElements) continue;
    return fail(ErrorCode::kUnsupported, "{} decides a shape, so it cannot have more than {} elements",
                Quoted{graph_.values[node.inputs[index]].name}, OpContext::kMaxKnownElements);
  }
  return {};
}

Status Lowering::lower_unnamed(const Node& node, const Stage::Member& member) {
  LINNET_TRY(check_known_inputs(node, *member.op));
  for (const ValueId output : node.outputs) {
    if (output != kNoValue) views_[output] = {};
  }

  const ListPosition start = ListPosition::end_of(list_);
  OpContext context(graph_, node, views_, list_, options_.custom_operators);
  Status status = member.op->lower(context, list_);
  // The list's error came first, and may be the cause of the operator's.
  LINNET_TRY(list_.status());
  LINNET_TRY(std::move(status));
  for (const ValueId output : node.outputs) {
    if (output == kNoValue) continue;
    if (!views_[output].present()) {
      return fail(ErrorCode::kOperandCount, "has no result for {}", Quoted{graph_.values[output].name});
    }
    LINNET_TRY(tensor_bytes(views_[output].type.data, views_[output].shape));
  }

  const bool keep_float32 =
      std::ranges::find(options_.float32_nodes, node.name) != options_.float32_nodes.end();
  for (Command& command : std::span(list_.commands()).subspan(start.command)) {
    command.node = member.node;
    command.keep_float32 = keep_float32;
  }
  return fold_constants(list_, start, member.needed_to_plan, cache_);
}

Status Lowering::lower(const Node& node, const Stage::Member& member) {
  const Status status = lower_unnamed(node, member);
  return status ? status : at(describe(node), status.error());
}

Result<std::vector<View>> Lowering::lower(const Stage& stage, std::span<const TensorView> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto [id, needed_to_plan] = stage.inputs[i];
    const ElementType type = element_type(graph_.values[id].type);
    if (needed_to_plan) {
      LINNET_ASSIGN(const CommandList::NewConstant known, list_.constant(type, inputs[i].shape()));
      std::ranges::copy(inputs[i].bytes(), known.data);
      views_[id] = known.view;
    } else {
      views_[id] = list_.add_buffer(Buffer::Kind::kInput, type, inputs[i].shape());
    }
  }
  for (const ValueId constant : stage.constants) add_constant(constant);
  for (const Stage::Member& member : stage.members) LINNET_TRY(lower(graph_.nodes[member.node], member));

  std::vector<View> outputs;
  for (const ValueId id : stage.outputs) {
    outputs.push_back(list_.add_buffer(Buffer::Kind::kOutput, views_[id].type, views_[id].shape));
    list_.copy(views_[id], outputs.back());
  }
  LINNET_TRY(list_.status());
  return outputs;
}

}  // namespace linnet
