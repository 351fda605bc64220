// Builds small models and runs them on arrays that a test writes out or works out.
//
//   const Array x = floats({2}, {-1, 4});
//   const Result<Model> model = build_model([&](GraphBuilder& b) { b.output(b.op("Abs", {add(b, x)})); });
//   EXPECT_TRUE(arrays_match(run_model(model, {x}), {floats({2}, {1, 4})}));
#pragma once

#include <gtest/gtest.h>
#include <linnet/session.h>

#include <functional>

#include "convert/graph_builder.h"

namespace linnet::test {

// A position in an array, one number per axis.
using Index = Shape;

// A tensor whose stored elements are held as doubles. A complex one holds two for each.
struct Array {
  // The element at `index`, which is broadcast as in NumPy.
  double operator[](const Index& index) const;
  // The same elements, stored as another type.
  Array as(ValueType other) const;
  // Marks an array that `add` makes a constant rather than an input.
  Array fixed() const;

  ValueType type{};
  Shape shape{};
  std::vector<double> values{};
  bool constant = false;
};

Array array_of(DataType type, const Shape& shape, std::vector<double> values);
Array floats(const Shape& shape, std::vector<double> values);
Array int64s(const Shape& shape, std::vector<double> values);
// A constant int64 vector, such as a shape or a list of axes.
Array list(std::vector<double> values);
ValueType quantized(DataType type, float scale, int32_t zero_point = 0);

void for_each_index(const Shape& shape, const std::function<void(const Index&)>& visit);
// These are float32.
Array tabulate(const Shape& shape, const std::function<double(const Index&)>& element);
// 0, 1, 2 and so on.
Array counting(const Shape& shape);
// Multiples of 1/64 in [-1, 1], which every float type holds exactly.
Array noise(const Shape& shape, uint32_t seed);
// Axis i of the result is axis order[i] of `array`.
Array permute(const Array& array, const Shape& order);

// Adds `array` to the graph: as a constant if it is marked so, else as the next input.
ValueId add(GraphBuilder& builder, const Array& array, std::string name = {});
// A model of one graph, as it is built: nothing is simplified.
Result<Model> build_model(const std::function<void(GraphBuilder&)>& build);

// Runs on those of `inputs` that are not constants. The results carry no quantization.
Result<std::vector<Array>> run_session(Session& session, const std::vector<Array>& inputs);
Result<std::vector<Array>> run_model(const Result<Model>& model, const std::vector<Array>& inputs,
                                     const SessionOptions& options = {});

// Floats may differ by what their type's precision explains, and quantized elements by one step.
::testing::AssertionResult arrays_match(const Result<std::vector<Array>>& actual,
                                        const std::vector<Array>& expected);

}  // namespace linnet::test
