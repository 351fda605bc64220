// Rewrites the Einsums that attention is often written with.

#include <algorithm>

#include "convert/simplify/pointwise.h"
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

// The letters of an Einsum of two operands, a and b, if it names its result y and repeats no letter in any.
struct Equation {
  std::string a;
  std::string b;
  std::string y;
};

std::optional<Equation> equation_of(const Node& node) {
  if (node.op != "Einsum" || node.inputs.size() != 2) return std::nullopt;
  std::string text(node.attributes.get_string("equation"));
  std::erase(text, ' ');
  const size_t comma = text.find(',');
  const size_t arrow = text.find("->");
  if (arrow == std::string::npos || comma > arrow) return std::nullopt;
  Equation equation{text.substr(0, comma), text.substr(comma + 1, arrow - comma - 1), text.substr(arrow + 2)};
  if (!are_distinct_letters(equation.a) || !are_distinct_letters(equation.b) ||
      !are_distinct_letters(equation.y))
    return std::nullopt;
  return equation;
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
  const std::optional<Equation> equation = equation_of(node);
  if (!equation || shapes == nullptr || !std::ranges::all_of(node.inputs, is_computed_float)) return false;
  const auto& [a, b, y] = *equation;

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

bool multiply_before_gathering(Rewriter& rewriter, Node& node) {
  // A longer table would cost a short sequence more than its own rows do.
  constexpr int64_t kMostRows = 256;
  const std::optional<Equation> equation = equation_of(node);
  if (!equation) return false;
  // The rows may be given a scale and then widened. That is done to the table instead.
  std::vector<const Node*> conversions;
  ValueId rows = node.inputs[1];
  for (const char* op : {"Cast", "Bitcast"}) {
    const Node* conversion = rewriter.producer(rows, op);
    if (conversion == nullptr) continue;
    conversions.insert(conversions.begin(), conversion);
    rows = conversion->inputs[0];
  }
  const Node* gather = rewriter.producer(rows, "Gather");
  if (gather == nullptr || gather->attributes.get_int("axis", 0) != 0 ||
      gather->attributes.get_int("batch_axes", 0) != 0 || equation->b.size() != 3) {
    return false;
  }
  ValueId table = gather->inputs[0];
  const auto is_plain = [&](ValueId id) { return is_plain_float32(rewriter, id); };
  if (!rewriter.is_constant(table) || rewriter.rank(table) != 2 || rewriter.rank(rows) != 3 ||
      rewriter.rank(node.inputs[1]) != 3 || (*rewriter.value(table).shape)[0] > kMostRows ||
      rewriter.type(table) != rewriter.type(gather->outputs[0]) || !is_plain(node.outputs[0]) ||
      !std::ranges::all_of(node.inputs, is_plain)) {
    return false;
  }
  const auto& [a, b, y] = *equation;
  const std::string places = b.substr(0, 2);
  const std::string depth = b.substr(2);
  const std::string row = letters_of(places, a, true, y, true);
  const std::string column = letters_of(places, a, false, y, true);
  const std::string letters = row + letters_of(a, b, false, y, true) + column;
  if (row.size() != 1 || column.size() != 1 || letters_of(a, b, true, y, false) != depth ||
      letters.size() != a.size() || letters.size() != y.size()) {
    return false;
  }

  for (const Node* conversion : conversions)
    table = rewriter.add_node(conversion->op, {table}, conversion->attributes,
                              rewriter.type(conversion->outputs[0]));
  const ValueId indices = arranged(rewriter, gather->inputs[1], places, row + column);
  const ValueId products = rewriter.add_node("Einsum", {node.inputs[0], table},
                                             {{"equation", a + "," + column + depth + "->" + letters}});
  // Either may have one row for all of the other's.
  const auto with_rows_of = [&](ValueId other, std::string_view axes, ValueId id, size_t rank) {
    const auto axis = static_cast<int64_t>(axes.find(row));
    const ValueId count = rewriter.add_node("Shape", {other}, {{"start", axis}, {"end", axis + 1}});
    const ValueId ones = rewriter.add_integers(std::vector<int64_t>(rank - 1, 1));
    return rewriter.add_node("Broadcast", {id, rewriter.add_node("Concat", {count, ones}, {{"axis", 0}})});
  };
  const ValueId picked = rewriter.add_node("Gather",
                                           {with_rows_of(gather->inputs[1], places, products, letters.size()),
                                            with_rows_of(node.inputs[0], a, indices, 2)},
                                           {{"axis", -1}, {"batch_axes", 1}});
  return become(node, "Transpose", {picked, order_for(rewriter, letters, y)});
}

}  // namespace linnet::rules
