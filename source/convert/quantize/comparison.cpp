#include "convert/quantize/comparison.h"

#include <algorithm>
#include <cmath>

#include "base/data_types.h"
#include "ops/op.h"

namespace linnet {
namespace {

std::vector<double> numbers_in(const TensorView& tensor, const ValueType& type) {
  if (tensor.type() == DataType::kFloat32) return {tensor.as<float>().begin(), tensor.as<float>().end()};
  if (tensor.type() == DataType::kComplex64) {
    const auto* parts = reinterpret_cast<const float*>(tensor.bytes().data());
    return {parts, parts + 2 * tensor.shape().element_count()};
  }
  const ElementType element = element_type(type);
  std::vector<double> numbers(tensor.shape().element_count());
  for (int64_t index = 0; index < std::ssize(numbers); ++index) {
    numbers[index] = load_real(tensor.type(), tensor.bytes().data(), index);
    if (element.quantized()) numbers[index] = (numbers[index] - element.zero_point) * element.scale;
  }
  return numbers;
}

// The number of classes, if the shape is that of a row of scores for each of a batch, and otherwise 0.
int64_t classes_in(const Shape& shape) {
  if (shape.rank() == 0 || shape.element_count() == 0) return 0;
  const int64_t row = shape.rank() == 1 ? shape[0] : shape.element_count() / shape[0];
  return row > 1 && std::ranges::count(shape, row) > 0 ? row : 0;
}

}  // namespace

void Comparison::add(const TensorView& expected, const TensorView& actual, const ValueType& type) {
  std::vector<double> wanted = numbers_in(expected, type);
  std::vector<double> got = numbers_in(actual, type);
  // Where shapes depend on data, the two models may disagree on them. What one of them lacks counts as zeros.
  const size_t count = std::max(wanted.size(), got.size());
  wanted.resize(count);
  got.resize(count);

  Powers powers;
  int64_t equal = 0;
  for (size_t index = 0; index < count; ++index) {
    if (std::isfinite(wanted[index])) powers.signal += wanted[index] * wanted[index];
    if (got[index] == wanted[index] || (std::isnan(got[index]) && std::isnan(wanted[index]))) {
      ++equal;
    } else {
      const double error = got[index] - wanted[index];
      powers.error += std::isnan(error) ? INFINITY : error * error;
    }
  }
  samples_.push_back(powers);

  if (!is_real(type)) {
    choices_ += std::ssize(wanted);
    agreeing_choices_ += equal;
  } else if (const int64_t classes = classes_in(expected.shape()); classes > 0) {
    for (int64_t first = 0; first < expected.shape().element_count(); first += classes, ++choices_) {
      const auto best = [&](std::span<const double> all) {
        return std::ranges::max_element(all.subspan(first, classes)) - all.begin();
      };
      if (best(wanted) == best(got)) ++agreeing_choices_;
    }
  }
}

Comparison::Powers Comparison::total() const {
  Powers sum;
  for (const Powers& sample : samples_) sum = {sum.signal + sample.signal, sum.error + sample.error};
  return sum;
}

double Comparison::noise() const {
  const auto [signal, error] = total();
  return error == 0 ? 0 : error / signal;
}

double Comparison::cautious_noise() const {
  constexpr double kDeviations = 6;
  constexpr double kMostCaution = 5;
  const double share = noise();
  if (samples_.size() < 2 || share == 0 || !std::isfinite(share)) return share;
  double squares = 0;
  for (const auto& [signal, error] : samples_) squares += (error - share * signal) * (error - share * signal);
  const auto count = static_cast<double>(samples_.size());
  const double deviation = std::sqrt(squares / (count - 1)) / (total().signal / count);
  return std::min(share + kDeviations * deviation, kMostCaution * share);
}

std::optional<double> Comparison::agreement() const {
  if (choices_ == 0) return std::nullopt;
  return static_cast<double>(agreeing_choices_) / static_cast<double>(choices_);
}

double decibels(double noise) { return -10 * std::log10(noise); }

bool is_real(const ValueType& type) {
  return type.quantized() || is_float(type.data) || type.data == DataType::kComplex64;
}

}  // namespace linnet
