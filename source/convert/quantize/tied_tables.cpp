#include "convert/quantize/tied_tables.h"

#include <cstring>
#include <set>

#include "base/data_types.h"
#include "convert/quantize/weights.h"

namespace linnet {
namespace {

// For two constant matrices.
bool is_transpose_of(const Value& matrix, const Value& table) {
  const int64_t rows = (*table.shape)[0];
  const int64_t columns = (*table.shape)[1];
  if (matrix.type != table.type || *matrix.shape != Shape{columns, rows}) return false;
  const auto size = static_cast<int64_t>(byte_size(table.type.data, 1));
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      if (std::memcmp(table.constant->data() + (row * columns + column) * size,
                      matrix.constant->data() + (column * rows + row) * size, size) != 0) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace

void tie_tables(Graph& graph) {
  std::set<ValueId> tables;
  for (const Node& node : graph.nodes) {
    if (!is_lookup(node) || weights_of(graph, node).empty()) continue;
    const ValueType& type = graph.values[node.inputs.front()].type;
    if (type == ValueType{} || type == ValueType{DataType::kFloat16}) tables.insert(node.inputs.front());
  }
  for (Node& node : graph.nodes) {
    if (node.op != "MatMul" || node.attributes.get_bool("transpose_b") || weights_of(graph, node).empty())
      continue;
    ValueId& matrix = node.inputs[kWeightsInput];
    const auto table = std::ranges::find_if(
        tables, [&](ValueId id) { return is_transpose_of(graph.values[matrix], graph.values[id]); });
    if (table == tables.end()) continue;
    matrix = *table;
    node.attributes.set({"transpose_b", int64_t{1}});
  }
}

}  // namespace linnet
