#include "graph/graph.h"

#include "base/message.h"

namespace linnet {

std::string describe(const Node& node) {
  return message("node {} ({})", Quoted{node.name}, printable(node.op));
}

}  // namespace linnet
