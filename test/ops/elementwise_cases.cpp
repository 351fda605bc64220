#include <numbers>

#include "ops/cases.h"

namespace linnet::test {
namespace {

using enum DataType;

struct Unary {
  const char* name;
  double (*function)(double);
  Attributes attributes{};
};

double clamped(double x, double low, double high) { return x < low ? low : (x > high ? high : x); }

double gelu_tanh(double x) {
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

const std::vector<Unary> kUnary{
    {"Abs", std::fabs},
    {"Neg", [](double x) { return -x; }},
    {"Sign", [](double x) { return x < 0 ? -1 : (x > 0 ? 1 : x); }},
    {"Square", [](double x) { return x * x; }},
    {"Reciprocal", [](double x) { return 1 / x; }},
    {"Sqrt", std::sqrt},
    {"Rsqrt", [](double x) { return 1 / std::sqrt(x); }},
    {"Exp", std::exp},
    {"Log", std::log},
    {"Erf", std::erf},
    {"Sin", std::sin},
    {"Cos", std::cos},
    {"Tan", std::tan},
    {"Asin", std::asin},
    {"Acos", std::acos},
    {"Atan", std::atan},
    {"Sinh", std::sinh},
    {"Cosh", std::cosh},
    {"Asinh", std::asinh},
    {"Acosh", std::acosh},
    {"Atanh", std::atanh},
    {"Floor", std::floor},
    {"Ceil", std::ceil},
    {"Round", std::nearbyint},
    {"Linear", [](double x) { return 3 * x - 2; }, {{"alpha", 3.0}, {"beta", -2.0}}},
    {"Clamp/relu", [](double x) { return clamped(x, 0, kInf); }, {{"alpha", 0.0}}},
    {"Clamp", [](double x) { return clamped(x, -1, 2); }, {{"alpha", -1.0}, {"beta", 2.0}}},
    {"LeakyRelu", [](double x) { return x < 0 ? 0.01 * x : x; }},
    {"Elu", [](double x) { return x < 0 ? 2 * std::expm1(x) : x; }, {{"alpha", 2.0}}},
    {"Tanh", std::tanh},
    {"Tanh/scaled", [](double x) { return 2 * std::tanh(x / 2); }, {{"alpha", 2.0}, {"beta", 0.5}}},
    {"Swish", [](double x) { return x * sigmoid(x); }},
    {"HardSigmoid", [](double x) { return clamped(0.2 * x + 0.5, 0, 1); }},
    {"Sigmoid", sigmoid},
    {"Softplus", [](double x) { return std::log1p(std::exp(x)); }},
    {"HardSwish", [](double x) { return x * clamped(x / 6 + 0.5, 0, 1); }},
    {"Gelu", [](double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }},
    {"GeluTanh", gelu_tanh},
};

struct Binary {
  const char* name;
  double (*function)(double, double);
  DataType result = kFloat32;
};

const std::vector<Binary> kBinary{
    {"Add", [](double a, double b) { return a + b; }},
    {"Sub", [](double a, double b) { return a - b; }},
    {"Mul", [](double a, double b) { return a * b; }},
    {"Div", [](double a, double b) { return a / b; }},
    {"Mod", std::fmod},
    {"FloorDiv", [](double a, double b) { return std::floor(a / b); }},
    {"FloorMod", [](double a, double b) { return a - b * std::floor(a / b); }},
    {"Pow", std::pow},
    {"Min", std::fmin},
    {"Max", std::fmax},
    {"PRelu", [](double a, double b) { return a < 0 ? a * b : a; }},
    {"Atan2", std::atan2},
    {"Equal", [](double a, double b) -> double { return a == b; }, kBool},
    {"NotEqual", [](double a, double b) -> double { return a != b; }, kBool},
    {"Less", [](double a, double b) -> double { return a < b; }, kBool},
    {"LessEqual", [](double a, double b) -> double { return a <= b; }, kBool},
};

Array int32s(std::vector<double> values) {
  const Shape shape{std::ssize(values)};
  return array_of(kInt32, shape, std::move(values));
}

void add_functions(Cases& cases) {
  const Array x =
      floats({3, 5}, {-7, -2.5, -1.5, -0.75, -0.125, 0, 0.125, 0.5, 0.875, 1.25, 2.5, 3.5, 9, 20, kNan});
  for (const auto& [name, function, attributes] : kUnary)
    cases.push_back({name, {x}, attributes, {mapped(x, function)}});

  const Array a = floats({2, 1, 3}, {-3.5, -1, 0.5, 2, 3, 7.25});
  const Array b = floats({4, 1}, {-2, -1, 2, 3});
  for (const Binary& binary : kBinary) {
    const Array y = tabulate({2, 4, 3}, [&](const Index& i) { return binary.function(a[i], b[i]); });
    cases.push_back({binary.name, {a, b}, {}, {y.as({binary.result})}});
  }
}

void add_types(Cases& cases) {
  const Array x = noise({2, 9}, 1);
  for (const DataType type : {kFloat16, kBFloat16, kFloat64}) {
    cases.push_back({message("Exp/{}", type), {x.as({type})}, {}, {mapped(x, [](double v) {
                                                                     return std::exp(v);
                                                                   }).as({type})}});
  }
  const Array a = to_quantized(x, quantized(kInt8, 0.01F, 3));
  const Array b = to_quantized(noise({2, 9}, 2), quantized(kInt8, 0.02F, -20));
  const Array sum = tabulate(x.shape, [&](const Index& i) { return to_real(a)[i] + to_real(b)[i]; });
  cases.push_back({"Add/int8", {a, b}, {}, {to_quantized(sum, quantized(kInt8, 0.015F, 7))}});
  cases.push_back({"Sigmoid/int8",
                   {a},
                   {},
                   {to_quantized(mapped(to_real(a), sigmoid), quantized(kInt8, 1.0F / 256, -128))}});

  const Array deep = counting({2, 1, 2, 1, 2, 1, 2, 1});
  const Array other = counting({1, 2, 1, 2, 1, 2, 1, 2});
  cases.push_back({"Sub/rank 8", {deep, other}, {}, {tabulate({2, 2, 2, 2, 2, 2, 2, 2}, [&](const Index& i) {
                     return deep[i] - other[i];
                   })}});
}

}  // namespace

void add_elementwise_cases(Cases& cases) {
  add_functions(cases);
  add_types(cases);
  const Array p = int32s({7, -7, 7, -7, 5});
  const Array q = int32s({2, 2, -2, -2, 0});
  const Array yes_no = array_of(kBool, {3, 1}, {1, 0, 1});
  cases.insert(
      cases.end(),
      {
          {"Add/scalars", {floats({}, {2}), floats({}, {3})}, {}, {floats({}, {5})}},
          {"Add/empty", {floats({0, 3}, {}), floats({3}, {1, 2, 3})}, {}, {floats({0, 3}, {})}},
          {"Max/nan", {floats({2}, {kNan, 1}), floats({2}, {1, kNan})}, {}, {floats({2}, {kNan, kNan})}},
          {"Sigmoid/limits", {floats({2}, {8e30, -8e30})}, {}, {floats({2}, {1, 0})}},
          {"Div/int32", {p, q}, {}, {int32s({3, -3, -3, 3, 0})}},
          {"Mod/int32", {p, q}, {}, {int32s({1, -1, 1, -1, 0})}},
          {"FloorDiv/int32", {p, q}, {}, {int32s({3, -4, -4, 3, 0})}},
          {"FloorMod/int32", {p, q}, {}, {int32s({1, 1, -1, -1, 0})}},
          {"Add/int64", {int64s({1}, {0x1p52}), int64s({1}, {1})}, {}, {int64s({1}, {0x1p52 + 1})}},
          {"And", {int32s({12}), int32s({10})}, {}, {int32s({8})}},
          {"Or", {int32s({12}), int32s({10})}, {}, {int32s({14})}},
          {"Xor", {int32s({12}), int32s({10})}, {}, {int32s({6})}},
          {"ShiftLeft", {int32s({3}), int32s({4})}, {}, {int32s({48})}},
          {"ShiftRight", {int32s({-48}), int32s({4})}, {}, {int32s({-3})}},
          {"Not", {int32s({5})}, {}, {int32s({-6})}},
          {"Not/bool", {yes_no}, {}, {array_of(kBool, {3, 1}, {0, 1, 0})}},
          {"Select",
           {yes_no, floats({1, 3}, {1, 2, 3}), floats({}, {9})},
           {},
           {floats({3, 3}, {1, 2, 3, 9, 9, 9, 1, 2, 3})}},
          {"Cast", {floats({4}, {-1.9, 1.9, 300, kNan})}, {}, {array_of(kInt8, {4}, {-1, 1, 127, 0})}},
          {"Cast/to bool", {floats({3}, {0, -0.5, 2})}, {}, {array_of(kBool, {3}, {0, 1, 1})}},
          {"Cast/dequantize",
           {floats({2}, {0, 255}).as(quantized(kUInt8, 0.5F, 10))},
           {},
           {floats({2}, {-5, 122.5})}},
          {"Cast/dequantize the lowest int64",
           {floats({1}, {-0x1p63}).as(quantized(kInt64, 1, 1))},
           {},
           {floats({1}, {-0x1p63})}},
          {"Cast/to complex", {floats({2}, {1, 2})}, {}, {array_of(kComplex64, {2}, {1, 0, 2, 0})}},
          {"Cast/from complex", {array_of(kComplex64, {2}, {1, 5, 2, 6})}, {}, {floats({2}, {1, 2})}},
          {"Bitcast", {floats({1}, {1})}, {}, {int32s({0x3F800000})}},
          {"Bitcast/narrower",
           {array_of(kUInt16, {2, 1}, {0x0102, 0x0304})},
           {},
           {array_of(kUInt8, {2, 1, 2}, {2, 1, 4, 3})}},
          {"Bitcast/wider", {floats({2, 2}, {1, 2, 3, 4})}, {}, {array_of(kComplex64, {2}, {1, 2, 3, 4})}},
          {"ChannelAffine",
           {counting({1, 2, 2}), floats({2}, {2, -1}).fixed(), floats({2}, {1, 10}).fixed()},
           {{"axis", 1}},
           {floats({1, 2, 2}, {1, 3, 8, 7})}},
      });
}

}  // namespace linnet::test
