#include "ops/block_rows.h"

#include "base/block_types.h"
#include "base/data_types.h"

namespace linnet::ops {

View rows_of_bytes(const View& matrix) {
  const auto bytes = static_cast<int64_t>(byte_size(matrix.type.data, matrix.size(1)));
  return View::dense(matrix.buffer, DataType::kUInt8, {matrix.size(0), bytes});
}

View decode_rows(CommandList& commands, const View& rows, const View& matrix) {
  const BlockType* type = &block_type(matrix.type.data);
  const auto decode = [type](std::span<const TensorView> inputs, std::span<const MutableTensorView> outputs) {
    const std::span<float> numbers = outputs[0].as<float>();
    type->decode(inputs[0].bytes().data(), std::ssize(numbers), numbers.data());
    return Status();
  };
  const View result = commands.temporary(DataType::kFloat32, {rows.size(0), matrix.size(1)});
  commands.add(Host{message("decode {}", type->name), decode}, {commands.dense(rows)}, {result});
  return result;
}

}  // namespace linnet::ops
