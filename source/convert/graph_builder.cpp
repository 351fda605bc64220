#include "convert/graph_builder.h"

#include "base/data_types.h"
#include "base/tensor_checks.h"
#include "ops/signature.h"

namespace linnet {

void GraphBuilder::set_error(Error error) {
  if (status_) status_ = std::move(error);
}

ValueId GraphBuilder::add_value(Value value) {
  graph_.values.push_back(std::move(value));
  return static_cast<ValueId>(graph_.values.size() - 1);
}

ValueId GraphBuilder::input(std::string name, ValueType type, std::optional<Shape> shape) {
  return graph_.inputs.emplace_back(
      add_value({.name = std::move(name), .type = std::move(type), .shape = shape}));
}

ValueId GraphBuilder::constant(ValueType type, const Shape& shape, SharedBytes data) {
  const auto checked = [&]() -> Result<SharedBytes> {
    LINNET_TRY(check_size({type.data, data.span(), shape}));
    return is_aligned(data.data(), type.data) ? data : SharedBytes::copy_of(data.span());
  }();
  if (checked) return add_value({.type = std::move(type), .shape = shape, .constant = *checked});
  set_error(checked.error());
  return add_value({});
}

ValueId GraphBuilder::constant(const TensorView& tensor) {
  const Result<SharedBytes> data = SharedBytes::copy_of(tensor.bytes());
  if (!data) set_error(data.error());
  return constant({tensor.type()}, tensor.shape(), data ? *data : SharedBytes());
}

ValueId GraphBuilder::scalar(DataType type, double value) {
  std::array<std::byte, sizeof(double)> bytes{};
  store_real(type, bytes.data(), 0, value);
  return constant({type, std::span(bytes).first(byte_size(type, 1)), {}});
}

ValueId GraphBuilder::integer(int64_t value) { return constant({std::span(&value, 1), {}}); }

ValueId GraphBuilder::integers(const std::vector<int64_t>& values) {
  return constant({std::span(values), {std::ssize(values)}});
}

ValueId GraphBuilder::op(std::string_view name, std::vector<ValueId> inputs, Attributes attributes,
                         std::optional<ValueType> type) {
  if (!type) return op_with_outputs(name, 1, std::move(inputs), std::move(attributes)).front();
  const ValueId output = add_value({.type = *std::move(type)});
  add_node(name, std::move(inputs), {output}, std::move(attributes));
  return output;
}

std::vector<ValueId> GraphBuilder::op_with_outputs(std::string_view name, int count,
                                                   std::vector<ValueId> inputs, Attributes attributes) {
  const OpDef* definition = find_op(name);
  std::vector<ValueId> outputs(count);
  for (int index = 0; index < count; ++index) {
    outputs[index] = add_value(
        {.type = definition ? default_output_type(*definition, graph_, inputs, index) : ValueType{}});
  }
  add_node(name, std::move(inputs), outputs, std::move(attributes));
  return outputs;
}

void GraphBuilder::add_node(std::string_view name, std::vector<ValueId> inputs, std::vector<ValueId> outputs,
                            Attributes attributes) {
  const OpDef* definition = find_op(name);
  if (definition == nullptr)
    return set_error(fail(ErrorCode::kUnsupported, "there is no operator {}", Quoted{name}));
  Node node{std::string(name), node_name_, std::move(inputs), std::move(outputs), std::move(attributes)};
  if (const Status status = check_node(*definition, graph_, node); !status) return set_error(status.error());
  graph_.nodes.push_back(std::move(node));
}

ValueId GraphBuilder::cast(ValueId id, const ValueType& type) {
  return id != kNoValue && value(id).type == type ? id : op("Cast", {id}, {}, type);
}

}  // namespace linnet
