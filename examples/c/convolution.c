// Builds a convolution in C99 and runs it: a Sobel filter with a fused ReLU, which finds rising edges.
#include <linnet/c_convert.h>
#include <stdio.h>
#include <stdlib.h>

enum { kHeight = 4, kWidth = 6 };

static void check(linnet_status status) {
  if (status == LINNET_OK) return;
  fprintf(stderr, "%s\n", linnet_last_error());
  exit(EXIT_FAILURE);
}

static linnet_model* build_model(const linnet_shape* image_shape) {
  // Weights are [output channels, height, width, input channels].
  const float sobel[] = {-1, 0, 1, -2, 0, 2, -1, 0, 1};
  const linnet_shape sobel_shape = {4, {1, 3, 3, 1}};

  linnet_builder* builder;
  linnet_tensor_id inputs[2];
  linnet_tensor_id output;
  check(linnet_builder_create(&builder));
  check(linnet_builder_add_tensor(builder, LINNET_FLOAT32, image_shape, &inputs[0]));
  check(linnet_builder_add_tensor(builder, LINNET_FLOAT32, &sobel_shape, &inputs[1]));
  check(linnet_builder_set_constant(builder, inputs[1], sobel, sizeof sobel));
  check(linnet_builder_add_tensor(builder, LINNET_FLOAT32, NULL, &output));

  const int64_t strides[] = {1, 1};
  const int64_t pads[] = {0, 0, 0, 0};
  const double lowest = 0;
  const linnet_attribute attributes[] = {
      {"strides", LINNET_ATTRIBUTE_INTS, strides, 2},
      {"pads", LINNET_ATTRIBUTE_INTS, pads, 4},
      {"activation", LINNET_ATTRIBUTE_STRING, "Clamp", 5},
      {"alpha", LINNET_ATTRIBUTE_FLOAT, &lowest, 1},
  };
  const linnet_operator convolution = {
      .size = sizeof convolution,
      .op = "Conv",
      .inputs = inputs,
      .input_count = 2,
      .outputs = &output,
      .output_count = 1,
      .attributes = attributes,
      .attribute_count = sizeof attributes / sizeof attributes[0],
  };
  check(linnet_builder_add_operator(builder, &convolution));
  check(linnet_builder_add_input(builder, inputs[0], "image"));
  check(linnet_builder_add_output(builder, output, "edges"));

  linnet_model* model;
  check(linnet_builder_finish(builder, &model));
  linnet_builder_free(builder);
  return model;
}

int main(void) {
  const float pixels[kHeight][kWidth] = {
      {0, 0, 0, 1, 1, 0}, {0, 0, 0, 1, 1, 0}, {0, 0, 0, 1, 1, 0}, {0, 0, 0, 1, 1, 0}};
  const linnet_input input = {"image", {LINNET_FLOAT32, {4, {1, kHeight, kWidth, 1}}, pixels, sizeof pixels}};
  linnet_model* model = build_model(&input.tensor.shape);

  linnet_session_options options = LINNET_INIT(linnet_session_options);
  options.threads = 1;
  linnet_session* session;
  check(linnet_session_create(model, &options, &session));
  check(linnet_session_run(session, &input, 1));

  linnet_tensor edges;
  check(linnet_session_output(session, 0, &edges));
  const float* value = edges.data;
  for (int64_t row = 0; row < edges.shape.sizes[1]; ++row) {
    for (int64_t column = 0; column < edges.shape.sizes[2]; ++column) printf("%g ", *value++);
    printf("\n");
  }
  linnet_session_free(session);
  linnet_model_free(model);
  return 0;
}
