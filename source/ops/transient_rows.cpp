#include "ops/transient_rows.h"

#include "base/data_types.h"
#include "base/file.h"

namespace linnet::ops {
namespace {

Status look_up(std::span<const TensorView> inputs, std::span<const MutableTensorView> outputs) {
  const TensorView& table = inputs[0];
  const TensorView& indices = inputs[1];
  const int64_t rows = table.shape()[0];
  const size_t row_bytes = byte_size(table.type(), table.shape()[1]);
  for (int64_t i = 0; i < indices.shape()[0]; ++i) {
    const int64_t index = load_integer(indices.type(), indices.bytes().data(), i);
    if (index < -rows || index >= rows)
      return fail(ErrorCode::kIndex, "index {} is out of range for an axis of size {}", index, rows);
    copy_bytes(table.bytes().subspan((index < 0 ? index + rows : index) * row_bytes, row_bytes),
               outputs[0].bytes().data() + i * row_bytes);
    release_mapped_pages(table.bytes());
  }
  return {};
}

}  // namespace

View gather_transient_rows(CommandList& commands, const View& table, const View& indices) {
  const View result = commands.temporary(table.type, {indices.size(0), table.size(1)});
  commands.add(Host{"look up rows", look_up}, {table, commands.dense(indices)}, {result});
  return result;
}

}  // namespace linnet::ops
