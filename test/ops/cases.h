// The table of operator tests, which every backend must pass. Each case is one node.
//
// Expected values are written out by hand or worked out here from an operator's definition.
#pragma once

#include <cmath>
#include <limits>
#include <optional>

#include "support/graph_check.h"

namespace linnet::test {

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
inline constexpr std::nullopt_t kLeftOut = std::nullopt;

using Ints = std::vector<int64_t>;

struct OperatorCase {
  // The operator, then after a slash what sets the case apart.
  std::string name;
  std::vector<std::optional<Array>> inputs;
  Attributes attributes;
  std::vector<Array> outputs;

  std::string op() const { return name.substr(0, name.find('/')); }
};

using Cases = std::vector<OperatorCase>;

void add_elementwise_cases(Cases& cases);
void add_movement_cases(Cases& cases);
void add_indexing_cases(Cases& cases);
void add_window_cases(Cases& cases);
void add_layer_cases(Cases& cases);

// `function` of each element, as float32.
inline Array mapped(const Array& x, const std::function<double(double)>& function) {
  return tabulate(x.shape, [&](const Index& index) { return function(x[index]); });
}

// Real numbers as the nearest elements of a type with one scale, and back.
inline Array to_quantized(const Array& x, const ValueType& type) {
  const double lowest = type.data == DataType::kInt8 ? -128 : 0;
  const Quantization& q = type.quantization;
  const auto stored = [&](double real) {
    return std::fmin(std::fmax(std::nearbyint(real / q.scales[0]) + q.zero_points[0], lowest), lowest + 255);
  };
  return mapped(x, stored).as(type);
}

inline Array to_real(const Array& x) {
  const Quantization& q = x.type.quantization;
  return mapped(x, [&](double stored) { return (stored - q.zero_points[0]) * q.scales[0]; });
}

inline double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// The sum of `term` over every index of `shape`.
inline double sum_over(const Shape& shape, const std::function<double(const Index&)>& term) {
  double sum = 0;
  for_each_index(shape, [&](const Index& index) { sum += term(index); });
  return sum;
}

// How the first input reaches the node.
enum class Feed { kDense, kTransposed, kConstant };

// The model of a case, and the arrays to run it on. Input i is named "in<i>".
std::pair<Result<Model>, std::vector<Array>> build_case(const OperatorCase& test, Feed feed = Feed::kDense);

}  // namespace linnet::test
