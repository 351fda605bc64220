// Takes shape arithmetic out of graphs, so that planning for a new shape has less to do.

#include "convert/symbolic/shapes.h"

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

bool fold_fixed_sizes(Rewriter& rewriter, Node& node) {
  const symbolic::Shapes* shapes = rewriter.open_sizes();
  const ValueId output = node.outputs.size() == 1 ? node.outputs[0] : kNoValue;
  if (shapes == nullptr || output == kNoValue || rewriter.type(output) != ValueType{DataType::kInt64})
    return false;
  const std::optional<std::vector<int64_t>> numbers = shapes->numbers(output);
  if (!numbers || numbers->empty()) return false;
  Result<SharedBytes> elements = SharedBytes::copy_of(std::as_bytes(std::span(*numbers)));
  if (!elements) return false;
  rewriter.make_constant(output, shapes->sizes(output)->empty() ? Shape{} : Shape{std::ssize(*numbers)},
                         *std::move(elements));
  node.outputs.clear();
  return true;
}

bool drop_needless_broadcast(Rewriter& rewriter, Node& node) {
  const Node* broadcast = node.op == "Select" ? rewriter.producer(node.inputs[0], "Broadcast") : nullptr;
  const Node* shape = broadcast != nullptr ? rewriter.producer(broadcast->inputs[1], "Shape") : nullptr;
  if (shape == nullptr || shape->attributes.get_int("start") != 0 ||
      shape->attributes.get_int("end", kMaxRank) < kMaxRank ||
      (shape->inputs[0] != node.inputs[1] && shape->inputs[0] != node.inputs[2])) {
    return false;
  }
  node.inputs[0] = broadcast->inputs[0];
  return true;
}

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

bool drop_whole_slice(Rewriter& rewriter, Node& node) {
  constexpr size_t kSteps = 4;
  const symbolic::Shapes* shapes = rewriter.open_sizes();
  if (node.op != "Slice" || shapes == nullptr) return false;
  const ValueId steps = input_of(node, kSteps);
  const std::optional<symbolic::Sizes> sizes = shapes->sizes(node.inputs[0]);
  return sizes && sizes == shapes->sizes(node.outputs[0]) &&
         (steps == kNoValue || rewriter.scalar(steps) == 1) &&
         rewriter.type(node.inputs[0]) == rewriter.type(node.outputs[0]) &&
         become(node, "Identity", {node.inputs[0]});
}

bool drop_empty_parts(Rewriter& rewriter, Node& node) {
  const symbolic::Shapes* shapes = rewriter.open_sizes();
  if (node.op != "Concat" || shapes == nullptr || node.inputs.size() != 2) return false;
  const ValueId kept = node.inputs[0];
  const std::optional<symbolic::Sizes> sizes = shapes->sizes(node.inputs[1]);
  if (!sizes || rewriter.rank(kept) != std::ssize(*sizes) ||
      rewriter.type(kept) != rewriter.type(node.outputs[0]))
    return false;
  const int64_t axis = node.attributes.get_int("axis");
  const int64_t place = axis < 0 ? axis + std::ssize(*sizes) : axis;
  return place >= 0 && place < std::ssize(*sizes) && (*sizes)[place] == 0 && become(node, "Identity", {kept});
}

}  // namespace linnet::rules
