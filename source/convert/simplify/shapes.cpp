// Takes shape arithmetic out of graphs, so that planning for a new shape has less to do.

#include "base/data_types.h"
#include "convert/simplify/rules.h"

namespace linnet::rules {
namespace {

// Whether `id` is a list that holds only the size of that axis of `x`.
bool is_size_of(Rewriter& rewriter, ValueId id, ValueId x, int64_t axis) {
  if (const Node* shape = rewriter.producer(id, "Shape")) {
    return shape->inputs[0] == x && rewriter.rank(x) > axis && shape->attributes.get_int("start") == axis &&
           shape->attributes.get_int("end") == axis + 1;
  }
  const Node* list = rewriter.producer(id, "Unsqueeze");
  const Node* pick = rewriter.producer(list != nullptr ? list->inputs[0] : id, "Gather");
  const Node* shape = pick != nullptr ? rewriter.producer(pick->inputs[0], "Shape") : nullptr;
  return shape != nullptr && shape->inputs[0] == x && shape->attributes.get_int("start") == 0 &&
         rewriter.scalar(pick->inputs[1]) == axis;
}

}  // namespace

bool keep_sizes_in_reshape(Rewriter& rewriter, Node& node) {
  const Node* list = node.op == "Reshape" ? rewriter.producer(node.inputs[1], "Concat") : nullptr;
  if (list == nullptr || list->inputs.size() > kMaxRank) return false;
  std::vector<int64_t> sizes;
  for (const ValueId part : list->inputs) {
    if (is_size_of(rewriter, part, node.inputs[0], std::ssize(sizes))) {
      sizes.push_back(0);
      continue;
    }
    const Value& value = rewriter.value(part);
    if (!value.constant || value.shape->rank() != 1 || (*value.shape)[0] > kMaxRank) return false;
    for (int64_t i = 0; i < (*value.shape)[0]; ++i) {
      sizes.push_back(load_integer(value.type.data, value.constant->data(), i));
      if (sizes.back() == 0 && !node.attributes.get_bool("copy_zeros")) return false;
    }
  }
  return become(node, "Reshape", {node.inputs[0], rewriter.add_integers(sizes)}, {{"copy_zeros", true}});
}

}  // namespace linnet::rules
