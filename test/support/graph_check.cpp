#include "support/graph_check.h"

#include <cmath>
#include <random>

#include "base/data_types.h"
#include "session/loaded_model.h"

namespace linnet::test {
namespace {

DataType part_type(DataType type) { return type == DataType::kComplex64 ? DataType::kFloat32 : type; }

std::vector<std::byte> stored_bytes(const Array& array) {
  const DataType type = part_type(array.type.data);
  std::vector<std::byte> bytes(byte_size(type, std::ssize(array.values)));
  for (int64_t i = 0; i < std::ssize(array.values); ++i) store_real(type, bytes.data(), i, array.values[i]);
  return bytes;
}

Array array_from(const TensorView& tensor) {
  Array array{{tensor.type()}, tensor.shape()};
  const int64_t parts = tensor.type() == DataType::kComplex64 ? 2 : 1;
  for (int64_t i = 0; i < parts * array.shape.element_count(); ++i) {
    array.values.push_back(load_real(part_type(tensor.type()), tensor.bytes().data(), i));
  }
  return array;
}

bool element_matches(const ValueType& type, double actual, double expected) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (type.quantized()) return std::abs(actual - expected) <= 1;
  if (std::isinf(expected) || !is_float(type.data)) return actual == expected;
  const double precision = type.data == DataType::kFloat64    ? 1e-12
                           : type.data == DataType::kFloat16  ? 2e-3
                           : type.data == DataType::kBFloat16 ? 1e-2
                                                              : 2e-5;
  return std::abs(actual - expected) <= precision * (1 + std::abs(expected));
}

}  // namespace

double Array::operator[](const Index& index) const {
  int64_t position = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    position = position * shape[axis] + (shape[axis] == 1 ? 0 : index[index.rank() - shape.rank() + axis]);
  }
  return values.at(position);
}

Array Array::as(ValueType other) const { return {std::move(other), shape, values, constant}; }

Array Array::fixed() const { return {type, shape, values, true}; }

Array array_of(DataType type, const Shape& shape, std::vector<double> values) {
  return {{type}, shape, std::move(values)};
}

Array floats(const Shape& shape, std::vector<double> values) {
  return array_of(DataType::kFloat32, shape, std::move(values));
}

Array int64s(const Shape& shape, std::vector<double> values) {
  return array_of(DataType::kInt64, shape, std::move(values));
}

Array list(std::vector<double> values) {
  const Shape shape{std::ssize(values)};
  return int64s(shape, std::move(values)).fixed();
}

ValueType quantized(DataType type, float scale, int32_t zero_point) {
  return {type, {{scale}, {zero_point}}};
}

void for_each_index(const Shape& shape, const std::function<void(const Index&)>& visit) {
  for (int64_t position = 0; position < shape.element_count(); ++position) {
    Index index = shape;
    int64_t rest = position;
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      index[axis] = rest % shape[axis];
      rest /= shape[axis];
    }
    visit(index);
  }
}

Array tabulate(const Shape& shape, const std::function<double(const Index&)>& element) {
  Array array{.shape = shape};
  for_each_index(shape, [&](const Index& index) { array.values.push_back(element(index)); });
  return array;
}

Array counting(const Shape& shape) {
  double next = 0;
  return tabulate(shape, [&](const Index&) { return next++; });
}

Array noise(const Shape& shape, uint32_t seed) {
  constexpr int kSteps = 64;
  std::mt19937 engine(seed);
  return tabulate(
      shape, [&](const Index&) { return static_cast<double>(engine() % (2 * kSteps + 1)) / kSteps - 1; });
}

Array permute(const Array& array, const Shape& order) {
  Shape shape;
  for (const int64_t axis : order) shape.push_back(array.shape[static_cast<int>(axis)]);
  Array result = tabulate(shape, [&](const Index& index) {
    Index source = index;
    for (int axis = 0; axis < order.rank(); ++axis) source[static_cast<int>(order[axis])] = index[axis];
    return array[source];
  });
  return {array.type, shape, std::move(result.values), array.constant};
}

ValueId add(GraphBuilder& builder, const Array& array, std::string name) {
  if (name.empty()) name = message("value{}", builder.graph().values.size());
  if (!array.constant) return builder.input(std::move(name), array.type, array.shape);
  const ValueId id = builder.constant(array.type, array.shape, *SharedBytes::copy_of(stored_bytes(array)));
  builder.value(id).name = std::move(name);
  return id;
}

Result<Model> build_model(const std::function<void(GraphBuilder&)>& build) {
  Module module;
  GraphBuilder builder(module.graphs.emplace_back());
  build(builder);
  LINNET_TRY(builder.status());
  return LoadedModel::create(std::move(module), "");
}

Result<std::vector<Array>> run_session(Session& session, const std::vector<Array>& inputs) {
  std::vector<std::vector<std::byte>> storage;
  std::vector<Input> given;
  for (const Array& array : inputs) {
    if (array.constant) continue;
    given.push_back({"", {array.type.data, storage.emplace_back(stored_bytes(array)), array.shape}});
  }
  LINNET_ASSIGN(const Outputs outputs, session.run(given));
  std::vector<Array> results;
  for (const TensorView& output : outputs) results.push_back(array_from(output));
  return results;
}

Result<std::vector<Array>> run_model(const Result<Model>& model, const std::vector<Array>& inputs,
                                     const SessionOptions& options) {
  if (!model) return model.error();
  LINNET_ASSIGN(Session session, Session::create(*model, options));
  return run_session(session, inputs);
}

::testing::AssertionResult arrays_match(const Result<std::vector<Array>>& actual,
                                        const std::vector<Array>& expected) {
  using ::testing::AssertionFailure;
  if (!actual) return AssertionFailure() << actual.error().message();
  if (actual->size() != expected.size())
    return AssertionFailure() << "there are " << actual->size() << " outputs";
  for (size_t output = 0; output < expected.size(); ++output) {
    const Array& got = (*actual)[output];
    const Array& wanted = expected[output];
    if (got.type.data != wanted.type.data || got.shape != wanted.shape ||
        got.values.size() != wanted.values.size()) {
      return AssertionFailure() << message("output {} is {}{}, not {}{} with {} values", output,
                                           got.type.data, got.shape, wanted.type.data, wanted.shape,
                                           wanted.values.size());
    }
    for (size_t i = 0; i < wanted.values.size(); ++i) {
      if (element_matches(wanted.type, got.values[i], wanted.values[i])) continue;
      return AssertionFailure() << message("element {} of output {} is {}, not {}", i, output, got.values[i],
                                           wanted.values[i]);
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace linnet::test
