// A language model often multiplies by the transpose of its embedding table. Exporters and the folding of
// constants both turn that into a second copy, which would be quantized and stored by itself.
#pragma once

#include "graph/graph.h"

namespace linnet {

// Makes each such product read the table instead. Values keep their ids, so the copies stay, unused.
void tie_tables(Graph& graph);

}  // namespace linnet
