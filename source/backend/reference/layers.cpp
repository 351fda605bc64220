// The commands that normalise rows of real numbers.
#include <algorithm>
#include <cmath>
#include <limits>

#include "backend/reference/commands.h"
#include "base/function_ref.h"
#include "geometry/shapes.h"

namespace linnet::reference {
namespace {

// Visits each element of `shape` whose coordinates before `first_axis` are those of `index`.
void for_each_inner(const Shape& shape, int first_axis, Index index, FunctionRef<void(const Index&)> visit) {
  const Shape inner = subshape(shape, first_axis, shape.rank());
  Index within{};
  do {
    std::copy_n(within.begin(), inner.rank(), index.begin() + first_axis);
    visit(index);
  } while (advance(within, inner));
}

// Replaces the numbers with the logarithms of their softmax.
void log_softmax(std::span<double> row) {
  double largest = -std::numeric_limits<double>::infinity();
  for (const double x : row) largest = std::max(largest, x);
  // The largest number's power, 1, is left out of the sum, where it would swamp a small rest.
  double rest = 0;
  double ties = 0;
  for (const double x : row) (x == largest ? ties : rest) += std::exp(x - largest);
  const double log_sum = std::log1p(ties - 1 + rest);
  for (double& x : row) x = x - largest - log_sum;
}

}  // namespace

Status run(const Softmax& softmax, const Operands& operands) {
  const Operand input = operands.input();
  const Operand output = operands.output();
  const Shape& shape = output.view().shape;
  const int last = shape.rank() - 1;
  const Shape rows = subshape(shape, 0, last);
  const std::span row(operands.scratch_as<double>(), shape[last]);
  Index outer{};
  do {
    for_each_inner(shape, last, outer, [&](const Index& i) { row[i[last]] = softmax.scale * input.real(i); });
    log_softmax(row);
    for_each_inner(shape, last, outer, [&](const Index& i) {
      output.store(i, softmax.logarithm ? row[i[last]] : std::exp(row[i[last]]));
    });
  } while (advance(outer, rows));
  return {};
}

Status run(const Norm& norm, const Operands& operands) {
  const Operand input = operands.input(Norm::kData);
  const Operand scale = operands.input(Norm::kScale);
  const Operand shift = operands.input(Norm::kShift);
  const Operand output = operands.output();
  const Shape& shape = output.view().shape;
  const int first_axis = shape.rank() - norm.axes;
  const Shape rows = subshape(shape, 0, first_axis);
  const auto count = static_cast<double>(subshape(shape, first_axis, shape.rank()).element_count());
  Index outer{};
  do {
    double sum = 0;
    for_each_inner(shape, first_axis, outer, [&](const Index& i) { sum += input.real(i); });
    const double mean = norm.centered ? sum / count : 0;
    double squares = 0;
    for_each_inner(shape, first_axis, outer, [&](const Index& i) {
      const double difference = input.real(i) - mean;
      squares += difference * difference;
    });
    const double deviation = std::sqrt(squares / count + norm.epsilon);
    for_each_inner(shape, first_axis, outer, [&](const Index& i) {
      output.store(i, (input.real(i) - mean) / deviation * scale.real_or(i, 1) + shift.real_or(i, 0));
    });
  } while (advance(outer, rows));
  return {};
}

Status run(const Attention& attention, const Operands& operands) {
  const Operand query = operands.input(Attention::kQuery);
  const Operand key = operands.input(Attention::kKey);
  const Operand value = operands.input(Attention::kValue);
  const Operand mask = operands.input(Attention::kMask);
  const Operand output = operands.output();
  const int last = output.view().rank() - 1;
  const Shape rows = subshape(output.view().shape, 0, last);
  const auto integer_or = [&](Attention::Input input, const Index& index, int64_t otherwise) {
    const Operand operand = operands.input(input);
    return operand.present() ? operand.integer_at(operand.position(index)) : otherwise;
  };
  // Masking relies on rounding: in float32, -1e9 swallows any score, so a row masked whole has equal weights.
  const auto rounded = [&](double score) { return Scalar::of_real(score).to(output.compute_type()).real; };
  Index outer{};
  do {
    const int64_t s = outer[last - 1];
    const auto cell = [&](int64_t row, int64_t column) {
      Index index = outer;
      index[last - 1] = row;
      index[last] = column;
      return index;
    };
    const int64_t length =
        std::clamp<int64_t>(integer_or(Attention::kLength, outer, key.size(-2)), 0, key.size(-2));
    const int64_t place = s + std::clamp(integer_or(Attention::kPosition, outer, length - query.size(-2)),
                                         -Attention::kFar, Attention::kFar);
    const int64_t end = attention.causal ? std::clamp<int64_t>(place + 1, 0, length) : length;
    const int64_t first =
        attention.window > 0 ? std::clamp<int64_t>(place + 1 - attention.window, 0, end) : 0;
    const std::span weights(operands.scratch_as<double>(), end - first);
    for (int64_t t = first; t < end; ++t) {
      double score = 0;
      for (int64_t d = 0; d < key.size(-1); ++d) score += query.real(cell(s, d)) * key.real(cell(t, d));
      const double added = mask.real_or(cell(s, t), 0);
      const bool hidden = attention.mask_hides && added <= Attention::kHiding;
      weights[t - first] = hidden ? added : rounded(rounded(attention.scale * score) + added);
    }
    log_softmax(weights);
    for (double& weight : weights) weight = std::exp(weight);
    for (int64_t e = 0; e < output.size(-1); ++e) {
      double sum = 0;
      for (int64_t t = first; t < end; ++t) sum += weights[t - first] * value.real(cell(t, e));
      output.store(cell(s, e), sum);
    }
  } while (advance(outer, rows));
  return {};
}

}  // namespace linnet::reference
