// Attention is often written as two Einsums. As MatMuls, they can be recognised.

#include <algorithm>

#include "convert/simplify/rules.h"
#include "convert/symbolic/shapes.h"

namespace linnet::rules {
namespace {

bool has(std::string_view letters, char letter) { return letters.find(letter) != std::string_view::npos; }

bool are_distinct_letters(std::string_view letters) {
  return letters.size() <= kMaxRank && std::ranges::all_of(letters, [&](char letter) {
           return ((letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z')) &&
                  std::ranges::count(letters, letter) == 1;
         });
}

// The letters of `all` that are, or are not, in each of the others.
std::string letters_of(std::string_view all, std::string_view first, bool in_first, std::string_view second,
                       bool in_second) {
  std::string found;
  std::ranges::copy_if(all, std::back_inserter(found), [&](char letter) {
    return has(first, letter) == in_first && has(second, letter) == in_second;
  });
  return found;
}

ValueId order_for(Rewriter& rewriter, std::string_view from, std::string_view to) {
  std::vector<int64_t> order;
  for (const char letter : to) order.push_back(static_cast<int64_t>(from.find(letter)));
  return rewriter.add_integers(order);
}

ValueId arranged(Rewriter& rewriter, ValueId id, std::string_view from, std::string_view to) {
  return from == to ? id : rewriter.add_node("Transpose", {id, order_for(rewriter, from, to)});
}

}  // namespace

bool recognise_matrix_product(Rewriter& rewriter, Node& node) {
  const symbolic::Shapes* shapes = rewriter.open_sizes();
  const auto is_computed_float = [&](ValueId id) {
    return id != kNoValue && rewriter.is_float(id) && !rewriter.is_constant(id);
  };
  if (node.op != "Einsum" || shapes == nullptr || node.inputs.size() != 2 ||
      !std::ranges::all_of(node.inputs, is_computed_float))
    return false;
  std::string equation(node.attributes.get_string("equation"));
  std::erase(equation, ' ');
  const size_t comma = equation.find(',');
  const size_t arrow = equation.find("->");
  if (arrow == std::string::npos || comma > arrow) return false;
  const std::string a = equation.substr(0, comma);
  const std::string b = equation.substr(comma + 1, arrow - comma - 1);
  const std::string y = equation.substr(arrow + 2);
  if (!are_distinct_letters(a) || !are_distinct_letters(b) || !are_distinct_letters(y)) return false;

  const std::string batch = letters_of(y, a, true, b, true);
  const std::string row = letters_of(y, a, true, b, false);
  const std::string column = letters_of(y, a, false, b, true);
  const std::string depth = letters_of(a, b, true, y, false);
  const size_t rank = batch.size() + 2;
  if (row.size() != 1 || column.size() != 1 || depth.size() != 1 || a.size() != rank || b.size() != rank ||
      y.size() != rank)
    return false;
  // An Einsum would broadcast a summed axis of size 1, but the weights of a softmax are one for each value.
  const std::optional<symbolic::Sizes> left = shapes->sizes(node.inputs[0]);
  const std::optional<symbolic::Sizes> right = shapes->sizes(node.inputs[1]);
  if (!left || !right || left->size() != rank || right->size() != rank) return false;
  if ((*left)[a.find(depth)] != (*right)[b.find(depth)] &&
      rewriter.producer(node.inputs[0], "Softmax") == nullptr)
    return false;

  const std::vector<ValueId> operands{arranged(rewriter, node.inputs[0], a, batch + row + depth),
                                      arranged(rewriter, node.inputs[1], b, batch + depth + column)};
  if (y == batch + row + column) return become(node, "MatMul", operands);
  const ValueId product = rewriter.add_node("MatMul", operands, {}, rewriter.type(node.outputs[0]));
  return become(node, "Transpose", {product, order_for(rewriter, batch + row + column, y)});
}

}  // namespace linnet::rules
