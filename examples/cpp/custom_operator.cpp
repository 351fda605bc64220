// Supplies an operator that Linnet lacks: the median of each three neighbours in a vector.
//
// A TFLite or ONNX model with a custom node of that name would run the same way as the one built here.
#include <linnet/builder.h>
#include <linnet/linnet.h>

#include <algorithm>
#include <cstdio>

namespace {

linnet::Status median_shapes(std::span<const std::byte> /*options*/, std::span<const linnet::Shape> inputs,
                             std::span<linnet::Shape> outputs) {
  if (inputs.size() != 1 || outputs.size() != 1 || inputs[0].rank() != 1 || inputs[0][0] < 2) {
    return linnet::Error(linnet::ErrorCode::kShape, "Median3 takes one vector of two or more elements");
  }
  outputs[0] = {inputs[0][0] - 2};
  return {};
}

linnet::Status median_run(std::span<const std::byte> /*options*/, std::span<const linnet::TensorView> inputs,
                          std::span<const linnet::MutableTensorView> outputs) {
  const std::span<const float> x = inputs[0].as<float>();
  const std::span<float> y = outputs[0].as<float>();
  if (x.size() != y.size() + 2) return linnet::Error(linnet::ErrorCode::kType, "Median3 needs float32");
  for (size_t i = 0; i < y.size(); ++i) {
    y[i] = std::clamp(x[i + 2], std::min(x[i], x[i + 1]), std::max(x[i], x[i + 1]));
  }
  return {};
}

int report(const linnet::Error& error) {
  std::fprintf(stderr, "%s\n", error.message().c_str());
  return 1;
}

}  // namespace

int main() {
  linnet::Builder builder;
  const auto x = builder.input({.name = "x", .shape = linnet::Shape{linnet::kAnySize}});
  const auto y = builder.tensor({.type = linnet::DataType::kFloat32});
  builder.node("Custom", {x}, {y}, {{"name", "example.Median3"}});
  builder.output("y", y);
  auto model = builder.finish();
  if (!model) return report(model.error());

  auto session =
      linnet::Session::create(*model, {.custom_operators = {{"example.Median3", median_shapes, median_run}}});
  if (!session) return report(session.error());

  const float samples[] = {0, 1, 2, 9, 5, 4, 3, -7};
  auto outputs = session->run({{"x", {std::span(samples), {std::ssize(samples)}}}});
  if (!outputs) return report(outputs.error());
  for (const float median : (*outputs)[0].as<float>()) std::printf("%g ", median);
  std::printf("\n");
}
