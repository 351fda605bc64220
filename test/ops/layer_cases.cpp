// Matrix products, norms, attention, recurrent layers and the Fourier transform.
#include <bit>
#include <complex>
#include <numbers>

#include "geometry/shapes.h"
#include "ops/cases.h"

namespace linnet::test {
namespace {

using enum DataType;

constexpr double kEpsilon = 0.01;

Array product(const Array& a, const Array& b, const Shape& shape) {
  const int last = shape.rank() - 1;
  return tabulate(shape, [&](const Index& i) {
    return sum_over({a.shape[a.shape.rank() - 1]}, [&](const Index& k) {
      return a[with_size(i, last, k[0])] * b[with_size(i, last - 1, k[0])];
    });
  });
}

Array softmax(const Array& x, int axis) {
  return tabulate(x.shape, [&](const Index& i) {
    return std::exp(x[i]) /
           sum_over({x.shape[axis]}, [&](const Index& k) { return std::exp(x[with_size(i, axis, k[0])]); });
  });
}

// Normalizes each run of `width` consecutive elements.
Array normalize(Array x, size_t width, bool centered) {
  for (size_t first = 0; first < x.values.size(); first += width) {
    const std::span<double> run = std::span(x.values).subspan(first, width);
    double mean = 0;
    double variance = 0;
    for (const double value : run) mean += centered ? value / static_cast<double>(width) : 0;
    for (const double value : run) variance += (value - mean) * (value - mean) / static_cast<double>(width);
    for (double& value : run) value = (value - mean) / std::sqrt(variance + kEpsilon);
  }
  return x;
}

Array affine(const Array& x, const Array& scale, const Array& shift) {
  return tabulate(x.shape, [&](const Index& i) { return x[i] * scale[i] + shift[i]; });
}

void add_products(Cases& cases) {
  const Array a = noise({2, 3, 20}, 1);
  const Array b = noise({20, 7}, 2);
  const Array bias = noise({7}, 3);
  const Array stack = noise({4, 1, 20, 5}, 4);
  const Array y = product(a, b, {2, 3, 7});
  const Array biased = affine(y, floats({}, {1}), bias);
  const Array small = floats({2, 2}, {1, 2, 3, 4});
  const Array steps = mapped(b, [](double v) { return std::round(v * 7); });
  Quantization lists{.axis = 0, .block_size = 8};
  for (int index = 0; index < 3 * 7; ++index) {
    lists.scales.push_back(static_cast<float>(index + 1) / 16);
    lists.zero_points.push_back(index % 2);
  }
  const ValueType blockwise = *type_from_lists(kInt4, lists);
  const Array unpacked = tabulate(b.shape, [&](const Index& i) {
    const int64_t block = i[0] / 8 * 7 + i[1];
    return (steps[i] - lists.zero_points[block]) * lists.scales[block];
  });
  const Array bytes = to_quantized(a, quantized(kInt8, 1.0F / 64, 11));
  cases.insert(
      cases.end(),
      {
          {"MatMul", {a, b.fixed(), bias.fixed()}, {}, {biased}},
          {"MatMul/fused",
           {a, permute(b, {1, 0}).fixed(), bias},
           {{"transpose_b", 1}, {"activation", "Sigmoid"}},
           {mapped(biased, sigmoid)}},
          {"MatMul/transposed", {permute(a, {0, 2, 1}), b}, {{"transpose_a", 1}}, {y}},
          {"MatMul/batches", {a, stack}, {}, {product(a, stack, {4, 2, 3, 5})}},
          {"MatMul/row", {floats({2}, {1, 10}), small}, {}, {floats({2}, {31, 42})}},
          {"MatMul/column", {small, floats({2}, {1, 10})}, {}, {floats({2}, {21, 43})}},
          {"MatMul/dot", {floats({2}, {1, 10}), floats({2}, {2, 3})}, {}, {floats({}, {32})}},
          {"MatMul/no depth",
           {counting({1, 0}), counting({0, 2}), floats({2}, {5, 6})},
           {},
           {floats({1, 2}, {5, 6})}},
          {"MatMul/int32",
           {small.as({kInt32}), small.as({kInt32})},
           {},
           {array_of(kInt32, {2, 2}, {7, 10, 15, 22})}},
          {"MatMul/float64", {a.as({kFloat64}), b.as({kFloat64})}, {}, {y.as({kFloat64})}},
          {"MatMul/int8",
           {bytes, to_quantized(b, quantized(kInt8, 1.0F / 64)).fixed(), bias.fixed()},
           {},
           {to_quantized(biased, quantized(kInt8, 0.04F, -3))}},
          {"MatMul/int4 blocks", {a, steps.as(blockwise).fixed()}, {}, {product(a, unpacked, y.shape)}},
          {"MatMul/scale per column",
           {small, small.as({kInt8, {{1, 0.5F}, {0, 0}, 1}}).fixed()},
           {},
           {floats({2, 2}, {7, 5, 15, 11})}},
          {"MatMul/scale per row",
           {small, small.as({kInt8, {{1, 0.5F}, {0, 0}, 0}}).fixed()},
           {},
           {floats({2, 2}, {4, 6, 9, 14})}},
      });
}

void add_norms(Cases& cases) {
  const Array x = noise({2, 4, 3, 5}, 1);
  const Array scale = noise({3, 5}, 2).fixed();
  const Array shift = noise({5}, 3).fixed();
  const Array per_channel = noise({4}, 4).fixed();
  const Array spread = floats({4, 1, 1}, per_channel.values);
  const Array doubled = mapped(x, [](double v) { return 2 * v; });
  cases.insert(
      cases.end(),
      {
          {"Softmax", {x}, {{"axis", -1}}, {softmax(x, 3)}},
          {"Softmax/channels", {x}, {{"axis", 1}, {"scale", 2.0}}, {softmax(doubled, 1)}},
          {"Softmax/large", {floats({3}, {1e30, -kInf, 1e30})}, {{"axis", 0}}, {floats({3}, {0.5, 0, 0.5})}},
          {"LogSoftmax", {x}, {{"axis", 2}}, {mapped(softmax(x, 2), [](double v) { return std::log(v); })}},
          {"LayerNorm",
           {x, scale, shift},
           {{"axis", 2}, {"epsilon", kEpsilon}},
           {affine(normalize(x, 15, true), scale, shift)}},
          {"RmsNorm", {x}, {{"axis", -1}, {"epsilon", kEpsilon}}, {normalize(x, 5, false)}},
          {"GroupNorm",
           {x, per_channel, per_channel},
           {{"groups", 2}, {"epsilon", kEpsilon}},
           {affine(normalize(x, 30, true), spread, spread)}},
          {"GroupNorm/instance", {x}, {{"epsilon", kEpsilon}}, {normalize(x, 15, true)}},
      });
}

void add_attention(Cases& cases) {
  const Array query = noise({2, 3, 4, 6}, 1);
  const Array key = noise({2, 1, 6, 5}, 2);
  const Array value = noise({2, 1, 5, 7}, 3);
  const Array mask = floats({5}, {0, -1, 0, -kInf, 2});
  const Array scores = product(query, key, {2, 3, 4, 5});
  cases.push_back({"Attention",
                   {query, permute(key, {0, 1, 3, 2}), value, mask},
                   {{"scale", 0.5}},
                   {product(softmax(affine(scores, floats({}, {0.5}), mask), 3), value, {2, 3, 4, 7})}});
  cases.push_back({"Attention/transposed key",
                   {query, key, value},
                   {{"transposed_key", 1}},
                   {product(softmax(scores, 3), value, {2, 3, 4, 7})}});

  // Six heads in two groups, on sequences of which four and all five keys count.
  const Array heads = noise({2, 6, 3, 6}, 4);
  const Array keys = noise({2, 2, 6, 5}, 5);
  const Array values = noise({2, 2, 5, 7}, 6);
  const auto add_limited = [&](const std::string& name, std::optional<Array> position, Attributes attributes,
                               bool (*sees)(int64_t length, int64_t s, int64_t t)) {
    const auto for_each_head = [](const Array& x) {
      return tabulate(with_size(x.shape, 1, 6), [&](const Index& i) { return x[with_size(i, 1, i[1] / 3)]; });
    };
    const Array hidden = tabulate({2, 1, 3, 5}, [&](const Index& i) {
      return i[3] < 4 + i[0] && sees(4 + i[0], i[2], i[3]) ? 0 : -kInf;
    });
    const Array weights =
        softmax(affine(product(heads, for_each_head(keys), {2, 6, 3, 5}), floats({}, {1}), hidden), 3);
    const Array weights_or_zeros = mapped(weights, [](double w) { return std::isnan(w) ? 0 : w; });
    attributes.set({"transposed_key", 1});
    cases.push_back({name,
                     {heads, keys, values, kLeftOut, int64s({2, 1}, {4, 9}), std::move(position)},
                     attributes,
                     {product(weights_or_zeros, for_each_head(values), {2, 6, 3, 7})}});
  };
  add_limited("Attention/length", kLeftOut, {}, [](int64_t, int64_t, int64_t) { return true; });
  add_limited("Attention/causal", kLeftOut, {{"causal", 1}},
              [](int64_t length, int64_t s, int64_t t) { return t <= length - 3 + s; });
  add_limited("Attention/window", array_of(kInt32, {}, {2}), {{"causal", 1}, {"window", 2}},
              [](int64_t, int64_t s, int64_t t) { return t == s + 1 || t == s + 2; });
  add_limited("Attention/query that sees nothing", int64s({}, {-1}), {{"causal", 1}},
              [](int64_t, int64_t s, int64_t t) { return t < s; });
}

// A recurrent layer on two sequences, the second of which is one step shorter.
void add_recurrent(Cases& cases, const std::string& op, int64_t gates, bool reverse) {
  constexpr int64_t kSteps = 3;
  constexpr int64_t kHidden = 4;
  const Array x = noise({kSteps, 2, 5}, 1);
  const Array weights = noise({gates * kHidden, 5}, 2).fixed();
  const Array recurrence = noise({gates * kHidden, kHidden}, 3).fixed();
  const Array bias = noise({gates * kHidden}, 4).fixed();
  const Array initial = noise({2, kHidden}, 5);
  const Array given =
      affine(product(x, permute(weights, {1, 0}), {kSteps, 2, gates * kHidden}), floats({}, {1}), bias);

  Array hidden = initial;
  Array cell = initial;
  Array sequence = tabulate({kSteps, 2, kHidden}, [](const Index&) { return 0; });
  for (int64_t count = 0; count < kSteps; ++count) {
    const int64_t step = reverse ? kSteps - 1 - count : count;
    const Array fed_back = product(hidden, permute(recurrence, {1, 0}), {2, gates * kHidden});
    for_each_index({step == kSteps - 1 ? 1 : 2, kHidden}, [&](const Index& i) {
      const auto in = [&](int64_t gate) { return given[{step, i[0], gate * kHidden + i[1]}]; };
      const auto back = [&](int64_t gate) { return fed_back[{i[0], gate * kHidden + i[1]}]; };
      const auto open = [&](int64_t gate) { return sigmoid(in(gate) + back(gate)); };
      double& h = hidden.values[i[0] * kHidden + i[1]];
      double& c = cell.values[i[0] * kHidden + i[1]];
      if (op == "Rnn") h = std::fmax(in(0) + back(0), 0);
      if (op == "Gru") h = (1 - open(0)) * std::tanh(in(2) + open(1) * back(2)) + open(0) * h;
      if (op == "Lstm") c = open(1) * c + open(0) * std::tanh(in(2) + back(2));
      if (op == "Lstm") h = open(3) * std::tanh(c);
      sequence.values[(step * 2 + i[0]) * kHidden + i[1]] = h;
    });
  }

  OperatorCase test{op,
                    {x, weights, recurrence, bias, initial, int64s({2}, {kSteps, kSteps - 1})},
                    {{"reverse", reverse}, {"reset_after", 1}},
                    {sequence, hidden}};
  if (op == "Rnn")
    test.attributes = {{"reverse", reverse}, {"activations", "Clamp"}, {"alphas", std::vector{0.0}}};
  if (op == "Lstm") {
    test.inputs.emplace_back(initial);
    test.outputs.push_back(cell);
  }
  cases.push_back(test);
}

// The first `bins` bins of the transform along axis 0 of x [n, rows, parts], cut or padded to `length`.
Array spectrum(const Array& x, int64_t length, int64_t bins) {
  return tabulate({bins, x.shape[1], 2}, [&](const Index& i) {
    return sum_over({std::min(length, x.shape[0])}, [&](const Index& n) {
      const std::complex sample(x[{n[0], i[1], 0}], x.shape[2] == 2 ? x[{n[0], i[1], 1}] : 0);
      const double turns = static_cast<double>(i[0] * n[0]) / static_cast<double>(length);
      const std::complex term = sample * std::polar(1.0, -2 * std::numbers::pi * turns);
      return i[2] == 0 ? term.real() : term.imag();
    });
  });
}

void add_transforms(Cases& cases) {
  for (const int64_t n : {1, 2, 7, 16, 60}) {
    const Array complex = noise({n, 2, 2}, 1);
    const Array real = noise({n, 2, 1}, 2);
    const Array half = spectrum(real, n, n / 2 + 1);
    const Array axis = list({0});
    cases.push_back({"Dft", {complex, kLeftOut, axis}, {}, {spectrum(complex, n, n)}});
    cases.push_back({"Dft/of length 12", {complex, list({12}), axis}, {}, {spectrum(complex, 12, 12)}});
    cases.push_back({"Dft/inverse", {spectrum(complex, n, n), kLeftOut, axis}, {{"inverse", 1}}, {complex}});
    cases.push_back({"Dft/one-sided", {real, kLeftOut, axis}, {{"one_sided", 1}}, {half}});
    cases.push_back({"Dft/real, of length 12", {real, list({12}), axis}, {}, {spectrum(real, 12, 12)}});
    cases.push_back({"Dft/to real",
                     {half, list({static_cast<double>(n)}), axis},
                     {{"inverse", 1}, {"one_sided", 1}},
                     {real}});
  }
}

void add_rare_layers(Cases& cases) {
  const Array square = floats({2, 2}, {1, 2, 3, 4});
  // One tree asks whether the second feature lies in [4, 4], and the other is a leaf.
  const double four = std::bit_cast<int32_t>(4.0F);
  std::vector<std::optional<Array>> trees{
      square,
      array_of(DataType::kInt32, {4, 4}, {four, four, 1, 2, four, 0, 0, 0, four, 0, 0, 0, four, 0, 0, 0}),
      array_of(DataType::kInt32, {4, 2}, {0, 0, 0, 1, 1, 2, 2, 4}),
      array_of(DataType::kInt32, {4}, {1, 0, 0, 1}), floats({4}, {5, 10, 20, 7})};
  for (std::optional<Array>& table : std::span(trees).subspan(1)) table->constant = true;
  cases.insert(
      cases.end(),
      {
          {"Det", {square}, {}, {floats({}, {-2})}},
          {"Inverse", {square}, {}, {floats({2, 2}, {-2, 1, 1.5, -0.5})}},
          {"Trees", trees, {{"trees", 2}, {"width", 2}}, {floats({2, 2}, {10, 5, 20, 12})}},
          {"Trees/least",
           trees,
           {{"trees", 2}, {"width", 2}, {"least", 1}},
           {floats({2, 2}, {10, 5, 20, 5})}},
          {"Einsum", {square, square}, {{"equation", "ij,kj->ki"}}, {floats({2, 2}, {5, 11, 11, 25})}},
          {"Sample",
           {floats({1, 1, 3}, {0, 10, 30}), floats({1, 2, 1}, {0.5, 1.25})},
           {},
           {floats({1, 1, 2}, {5, 15})}},
          {"RoiAlign",
           {counting({1, 1, 3, 3}), floats({1, 4}, {0, 0, 2, 2}), int64s({1}, {0})},
           {{"size", Ints{1, 1}}},
           {floats({1, 1, 1, 1}, {4})}},
      });
}

}  // namespace

void add_layer_cases(Cases& cases) {
  add_rare_layers(cases);
  add_products(cases);
  add_norms(cases);
  add_attention(cases);
  for (const bool reverse : {false, true}) {
    add_recurrent(cases, "Rnn", 1, reverse);
    add_recurrent(cases, "Gru", 3, reverse);
    add_recurrent(cases, "Lstm", 4, reverse);
  }
  add_transforms(cases);
}

}  // namespace linnet::test
