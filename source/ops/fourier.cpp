// The discrete Fourier transform.
//
// It is Stockham's form of the FFT, with one pass for each prime factor of the length, in float64. So
// powers of two and lengths such as 400 are quick, and a large prime is slow but right.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/families.h"
#include "ops/layout.h"
#include "ops/operands.h"

namespace linnet::ops {
namespace {

// std::complex would test each product for NaN.
struct Complex {
  Complex operator+(Complex other) const { return {real + other.real, imaginary + other.imaginary}; }
  Complex operator-(Complex other) const { return {real - other.real, imaginary - other.imaginary}; }
  Complex operator*(Complex other) const {
    return {real * other.real - imaginary * other.imaginary, real * other.imaginary + imaginary * other.real};
  }

  double real;
  double imaginary;
};

// Splits `stride` interleaved transforms into `radix` times as many, each that much shorter. `roots` holds
// the roots of unity for the whole length.
void split(const Complex* from, Complex* to, std::span<const Complex> roots, int64_t stride, int64_t radix) {
  const int64_t length = std::ssize(roots);
  const int64_t apart = length / radix;
  for (int64_t start = 0; start < apart; start += stride, to += radix * stride) {
    for (int64_t lane = 0; lane < stride; ++lane) {
      const Complex* terms = from + start + lane;
      if (radix == 2) {
        to[lane] = terms[0] + terms[apart];
        to[lane + stride] = (terms[0] - terms[apart]) * roots[start];
        continue;
      }
      for (int64_t part = 0; part < radix; ++part) {
        Complex sum{};
        for (int64_t term = 0, root = 0; term < radix; ++term) {
          sum = sum + terms[term * apart] * roots[root];
          root += part * apart;
          if (root >= length) root -= length;
        }
        to[lane + part * stride] = sum * roots[start * part];
      }
    }
  }
}

// Returns whichever of the two arrays ends up with the result.
const Complex* transform(Complex* signal, Complex* spare, std::span<const Complex> roots) {
  for (int64_t stride = 1, rest = std::ssize(roots), radix = 2; rest > 1; stride *= radix, rest /= radix) {
    while (rest % radix != 0) ++radix;
    split(signal, spare, roots, stride, radix);
    std::swap(signal, spare);
  }
  return signal;
}

// x [rows, given, parts] and the roots [length, 2] -> y [rows, bins, parts], and scratch [2, length, 2].
struct Transform {
  Status operator()(std::span<const TensorView> inputs, std::span<const MutableTensorView> outputs) const {
    const int64_t length = inputs[1].shape()[0];
    const std::span roots(reinterpret_cast<const Complex*>(inputs[1].bytes().data()), length);
    auto* signal = reinterpret_cast<Complex*>(outputs[1].bytes().data());
    const Shape& from = inputs[0].shape();
    const Shape& to = outputs[0].shape();
    const double scale = inverse ? 1 / static_cast<double>(length) : 1;
    // Converting here saves float32 signals two passes through memory.
    const bool wide = inputs[0].type() == DataType::kFloat64;
    const double* doubles = inputs[0].as<double>().data();
    const float* floats = inputs[0].as<float>().data();
    const auto write = [wide, to_doubles = outputs[0].as<double>().data(),
                        to_floats = outputs[0].as<float>().data()](int64_t index, double value) {
      if (wide) to_doubles[index] = value;
      if (!wide) to_floats[index] = static_cast<float>(value);
    };
    for (int64_t row = 0, written = 0; row < from[0]; ++row) {
      const int64_t first = row * from[1] * from[2];
      wide ? load(doubles + first, from, {signal, signal + length})
           : load(floats + first, from, {signal, signal + length});
      for (const Complex& bin : std::span(transform(signal, signal + length, roots), to[1])) {
        write(written++, bin.real * scale);
        if (to[2] == 2) write(written++, bin.imaginary * scale);
      }
    }
    return {};
  }

  // Cuts a row to the length or pads it with zeros. Half a spectrum is completed by its mirror image.
  template <typename Real>
  void load(const Real* row, const Shape& shape, std::span<Complex> signal) const {
    const int64_t length = std::ssize(signal);
    for (int64_t cell = 0; cell < length; ++cell) {
      const bool mirrored = inverse && one_sided && cell > length / 2;
      const int64_t index = mirrored ? length - cell : cell;
      const bool given = index < shape[1];
      const double imaginary = given && shape[2] == 2 ? row[2 * index + 1] : 0;
      signal[cell] = {given ? row[index * shape[2]] : 0, mirrored ? -imaginary : imaginary};
    }
  }

  bool inverse;
  bool one_sided;
};

Result<View> roots_of_unity(CommandList& commands, int64_t length, bool inverse) {
  LINNET_ASSIGN(const auto table, commands.constant(DataType::kFloat64, {length, 2}));
  const double turn = (inverse ? 2 : -2) * std::numbers::pi / static_cast<double>(length);
  for (int64_t index = 0; index < length; ++index) {
    const double angle = turn * static_cast<double>(index);
    reinterpret_cast<Complex*>(table.data)[index] = {std::cos(angle), std::sin(angle)};
  }
  return table.view;
}

Status lower_dft(OpContext& op, CommandList& commands) {
  enum Input { kX, kLength, kAxis };
  const View x = op.input(kX);
  LINNET_ASSIGN(const int64_t given_axis, single_integer(op, kAxis));
  LINNET_ASSIGN(const int axis, resolve_axis(given_axis, x.rank()));
  const int inner = x.rank() - 2;
  if (axis > inner || (x.size(-1) != 1 && x.size(-1) != 2)) {
    return fail(ErrorCode::kShape, "{} is {}, but needs a last axis of 1 or 2 parts after axis {}",
                op.input_name(kX), x.shape, axis);
  }
  const Transform kind{op.attributes().get_bool("inverse"), op.attributes().get_bool("one_sided")};
  const bool to_real = kind.inverse && kind.one_sided;
  int64_t length = to_real ? 2 * (x.size(axis) - 1) : x.size(axis);
  if (op.has_input(kLength)) {
    LINNET_ASSIGN(length, single_integer(op, kLength));
  }
  if (length < 1) return fail(ErrorCode::kShape, "the length is {}, but must be positive", length);
  // One complex number is its own transform, as along the short side of a two-dimensional one.
  if (length == 1 && x.size(axis) == 1 && x.size(-1) == 2 && !to_real) return op.set_output(x);

  const DataType type = x.type.compute_type();
  const View signals = commands.dense(commands.cast(x.with_axis_moved(axis, inner), type));
  const Shape per_row{kind.one_sided && !kind.inverse ? length / 2 + 1 : length, to_real ? 1 : 2};
  const Shape shape = joined(subshape(signals.shape, 0, inner), per_row);
  LINNET_TRY(check_result_shape(shape));
  LINNET_ASSIGN(const View roots, roots_of_unity(commands, length, kind.inverse));
  const int64_t rows = size_of_axes(shape, 0, inner);
  const View result = commands.temporary(type, joined({rows}, per_row));
  commands.add(Host{"Dft", kind}, {commands.reshape(signals, {rows, x.size(axis), x.size(-1)}), roots},
               {result, commands.temporary(DataType::kFloat64, {2, length, 2})});
  return op.set_output(commands.reshape(result, shape).with_axis_moved(inner, axis));
}

constexpr OpDef kOps[] = {
    {"Dft", "x:R length:index!? axis:index! -> y:R; inverse:int? one_sided:int?", lower_dft},
};

}  // namespace

std::span<const OpDef> fourier_ops() { return kOps; }

}  // namespace linnet::ops
