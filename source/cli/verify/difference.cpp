#include "cli/verify/difference.h"

#include <cmath>

#include "base/data_types.h"
#include "base/message.h"
#include "cli/io/tensors.h"
#include "cli/support/console.h"

namespace linnet::cli {
namespace {

// A tensor of smaller values than this may be all rounding noise, such as the mean of centred data.
constexpr double kSmallestMagnitude = 1e-3;

double two_steps(DataType type) {
  if (type == DataType::kFloat16) return 0x1p-9;
  return type == DataType::kBFloat16 ? 0x1p-6 : 0;
}

double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::fabs(a - b) : INFINITY;
}

// Doubles cannot tell large integers apart, so unequal ones count as at least 1 apart.
bool integers_differ(const TensorView& a, const TensorView& b, int64_t index) {
  return load_integer(a.type(), a.bytes().data(), index) != load_integer(b.type(), b.bytes().data(), index);
}

}  // namespace

bool Difference::overflows() const { return !std::isfinite(got) && std::isfinite(wanted); }

double Difference::severity() const {
  if (!mismatch.empty()) return INFINITY;
  return error == 0 ? 0 : error / allowed;
}

std::string Difference::describe() const {
  constexpr int kErrorDigits = 3;
  if (!mismatch.empty()) return mismatch;
  if (error == 0) return "equal";
  std::string size =
      message("error {} ({} allowed)", significant(error, kErrorDigits), significant(allowed, kErrorDigits));
  if (acceptable()) return size;
  return message("{}: element {} is {}, not {}", size, index, significant(got), significant(wanted));
}

Difference compare(const TensorView& got, const TensorView& wanted, const Quantization& quantization,
                   double tolerance) {
  const bool quantized = !quantization.scales.empty();
  const bool real = quantized || is_float(got.type()) || got.type() == DataType::kComplex64;
  const bool comparable =
      got.type() == wanted.type() ||
      (real ? is_float(wanted.type()) && got.type() != DataType::kComplex64 : is_integer(wanted.type()));
  if (!comparable || got.shape() != wanted.shape()) {
    return {.mismatch = message("{}{}, not {}{}", got.type(), got.shape(), wanted.type(), wanted.shape())};
  }

  const RealValues got_values(got, quantization);
  const RealValues wanted_values(wanted, is_float(wanted.type()) ? Quantization() : quantization);
  Difference worst;
  double largest = kSmallestMagnitude;
  for (int64_t i = 0; i < got_values.size(); ++i) {
    const double got_value = got_values[i];
    const double wanted_value = wanted_values[i];
    if (std::isfinite(wanted_value)) largest = std::fmax(largest, std::fabs(wanted_value));
    double error = distance(got_value, wanted_value);
    if (!real && error == 0 && integers_differ(got, wanted, i)) error = 1;
    if (error > worst.error) worst = {.error = error, .index = i, .got = got_value, .wanted = wanted_value};
  }
  if (real) worst.allowed = std::fmax(tolerance, two_steps(got.type())) * largest;
  // A little over one step, because steps are subtracted as real numbers.
  constexpr double kOneStep = 1.001;
  if (quantized) worst.allowed = std::fmax(worst.allowed, kOneStep * quantization.scales[0]);
  return worst;
}

}  // namespace linnet::cli
