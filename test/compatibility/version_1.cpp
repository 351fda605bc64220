// A C++ program written for the first release. It must keep compiling and passing as it is: add to it, but
// change nothing.
#include <linnet/builder.h>
#include <linnet/eigen.h>
#include <linnet/image.h>
#include <linnet/linnet.h>
#include <linnet/quantize.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#define EXPECT(condition) expect(static_cast<bool>(condition), __LINE__)

namespace {

void expect(bool condition, int line) {
  if (condition) return;
  std::fprintf(stderr, "line %d failed\n", line);
  std::exit(EXIT_FAILURE);
}

template <typename T>
T value_of(linnet::Result<T> result) {
  if (!result) std::fprintf(stderr, "%s\n", result.error().message().c_str());
  EXPECT(result);
  return *std::move(result);
}

// The sum of each pixel's channels.
linnet::Model build() {
  const std::vector<float> ones(3, 1);
  linnet::Builder builder;
  const linnet::TensorId image = builder.input({.name = "image",
                                                .type = linnet::DataType::kFloat32,
                                                .shape = linnet::Shape{1, linnet::kAnySize, 2, 3}});
  const linnet::TensorId sums = builder.tensor({.name = "inner"});
  builder.node("Conv", {image, builder.constant({std::span(ones), {1, 1, 1, 3}}), linnet::TensorId::kAbsent},
               {sums}, {{"strides", {1, 1}}, {"padding", "same_upper"}});
  builder.output("sums", builder.op("Flatten", {sums}, {{"axis", 1}}));
  builder.metadata("labels", "left\nright");
  return value_of(builder.finish());
}

void describe(const linnet::Model& model) {
  const linnet::TensorInfo& info = model.inputs()[0];
  EXPECT(info.name == "image" && linnet::to_string(info.type) == "float32" && info.shape->rank() == 4);
  EXPECT(info.quantization.scales.empty() && info.quantization.zero_points.empty());
  EXPECT(model.outputs().size() == 1 && model.signatures().empty());
  EXPECT(model.metadata()[0].key == "labels" && model.metadata()[0].value == "left\nright");
  EXPECT(linnet::Model::from_memory({}).error().code() == linnet::ErrorCode::kInvalidModel);
  EXPECT(!linnet::Model::from_descriptor(-1, 0, 4));
}

void run(const linnet::Model& model, const linnet::TensorView& image) {
  linnet::Session session = value_of(
      linnet::Session::create(model, {.threads = 1,
                                      .backends = {linnet::Backend::cpu(), linnet::Backend::reference()},
                                      .fallback = false,
                                      .signature = "",
                                      .max_isa = "baseline",
                                      .precision = linnet::Precision::kFloat32,
                                      .float32_nodes = {},
                                      .memory_limit = 0,
                                      .extra_outputs = {"inner"},
                                      .cache_dir = "",
                                      .custom_operators = {},
                                      .profile = true}));
  const linnet::InputShape shapes[] = {{"image", image.shape()}};
  EXPECT(session.prepare(shapes) && session.prepare({{"image", image.shape()}}));
  float elements[2] = {};
  EXPECT(session.bind_output("sums", linnet::MutableTensorView(std::span(elements), {1, 2}).bytes()));
  linnet::Tensor bound = value_of(linnet::Tensor::zeros(linnet::kDataTypeOf<float>, {1, 2}));
  EXPECT(session.bind_output("sums", bound.bytes()));
  session.reset_state();
  session.cancel();

  const linnet::Outputs outputs = value_of(session.run({{"image", image}}));
  EXPECT(outputs.size() == 2 && outputs.find("inner") == &outputs[1] &&
         outputs[0].shape() == linnet::Shape({1, 2}));
  EXPECT(linnet::as_matrix<float>(bound) == Eigen::RowVector2f(6, 15));
  EXPECT(value_of(linnet::Tensor::copy_of(outputs[0])).as<float>()[1] == 15);

  const linnet::StepInfo step = session.steps().at(0);
  EXPECT(!step.backend.empty() && !step.kernel.empty() && !step.nodes.empty() && !step.commands.empty());
  EXPECT(step.depends_on.empty() && step.multiply_adds == 6 && step.calls == 1 && step.seconds >= 0);
  EXPECT(session.threads() == 1 && session.isa() == "baseline" && session.arena_bytes() < (1 << 20));
  EXPECT(session.inputs().size() == 1 && session.outputs().size() == 2);
}

}  // namespace

int main() {
  const std::string path = "version_1_cpp.lnn";
  EXPECT(linnet::save_model(build(), path));
  const linnet::Model model = value_of(linnet::Model::load(path));
  describe(model);
  describe(value_of(linnet::import_model(path, {.weights = linnet::WeightFormat::kAsGiven})));

  const uint8_t pixels[] = {1, 2, 3, 4, 5, 6};
  linnet::Tensor image = value_of(linnet::Tensor::zeros(linnet::DataType::kFloat32, {1, 1, 2, 3}));
  EXPECT(linnet::image_to_tensor(
      {.pixels = pixels, .format = linnet::PixelFormat::kRgb, .width = 2, .height = 1, .row_stride = 6},
      {.crop = {0, 0, 2, 1},
       .quarter_turns = 0,
       .channels_first = false,
       .bgr = true,
       .mean = {},
       .scale = {1, 1, 1}},
      image));
  run(model, image);

  const linnet::Input sample[] = {{"image", image}};
  const linnet::QuantizedModel quantized = value_of(linnet::quantize_model(
      model,
      {1, [&](size_t) -> linnet::Result<std::span<const linnet::Input>> { return std::span(sample); }}));
  EXPECT(!quantized.layers.empty() && quantized.model.inputs()[0].type == linnet::DataType::kFloat32);
  return std::remove(path.c_str());
}
