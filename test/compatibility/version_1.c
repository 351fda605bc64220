// A C99 program written for the first release. It must keep compiling and passing as it is: add to it, but
// change nothing. It calls every function of c_api.h and c_convert.h.
#define _POSIX_C_SOURCE 200809L
#include <linnet/c_convert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) expect(condition, __LINE__)
#define OK(call) EXPECT((call) == LINNET_OK)

static void expect(bool condition, int line) {
  if (condition) return;
  fprintf(stderr, "line %d failed; the last error was: %s\n", line, linnet_last_error());
  exit(EXIT_FAILURE);
}

static const linnet_shape kPair = {1, {2}};

// Programs that are already compiled depend on these.
static void check_layout(void) {
  EXPECT(LINNET_INVALID_ARGUMENT == 1 && LINNET_WRONG_SHAPE == 5 && LINNET_CANCELLED == 12);
  EXPECT(LINNET_ALREADY_FINISHED == 1000 && LINNET_INT8 == 4 && LINNET_INT64 == 10 && LINNET_COMPLEX64 == 15);
  EXPECT(sizeof(linnet_shape) == 72 && sizeof(linnet_tensor) == 96 && sizeof(linnet_mutable_tensor) == 96);
  EXPECT(sizeof(linnet_input) == 104 && sizeof(linnet_attribute) == 32);
  EXPECT(offsetof(linnet_tensor_info, zero_point) == 100 && offsetof(linnet_step_info, refusals) == 32);
  EXPECT(offsetof(linnet_session_options, custom_operator_count) == 96);
  EXPECT(offsetof(linnet_custom_operator, run) == 32 && offsetof(linnet_quantization, block_size) == 40);
  EXPECT(offsetof(linnet_operator, attribute_count) == 64);
}

static linnet_status same_shape(void* user_data, const void* options, size_t options_bytes,
                                const linnet_shape* inputs, size_t input_count, linnet_shape* outputs,
                                size_t output_count) {
  (void)user_data, (void)options, (void)options_bytes;
  if (input_count != 1 || output_count != 1) return LINNET_WRONG_OPERAND_COUNT;
  outputs[0] = inputs[0];
  return LINNET_OK;
}

static linnet_status multiply(void* factor, const void* options, size_t options_bytes,
                              const linnet_tensor* inputs, size_t input_count,
                              const linnet_mutable_tensor* outputs, size_t output_count) {
  (void)options, (void)options_bytes, (void)input_count, (void)output_count;
  if (*(float*)factor == 0) return LINNET_DEVICE_ERROR;
  for (size_t i = 0; i < inputs[0].bytes / sizeof(float); ++i) {
    ((float*)outputs[0].data)[i] = ((const float*)inputs[0].data)[i] * *(float*)factor;
  }
  return LINNET_OK;
}

// Adds an operator with one float32 result and at most one attribute.
static linnet_tensor_id apply(linnet_builder* builder, const char* name, const linnet_tensor_id* inputs,
                              size_t input_count, const linnet_attribute* attribute) {
  linnet_tensor_id result;
  OK(linnet_builder_add_tensor(builder, LINNET_FLOAT32, &kPair, &result));
  linnet_operator op = LINNET_INIT(linnet_operator);
  op.op = op.name = name;
  op.inputs = inputs;
  op.input_count = input_count;
  op.outputs = &result;
  op.output_count = 1;
  op.attributes = attribute;
  op.attribute_count = attribute != NULL;
  OK(linnet_builder_add_operator(builder, &op));
  return result;
}

// Saves y = Times(x + [1, 2]), whose constant is quantized.
static void build_and_save(const char* path) {
  linnet_builder* builder;
  linnet_tensor_id operands[2];
  const int8_t stored[] = {2, 4};
  const float scale = 0.5F;
  const linnet_quantization quantization = {.size = sizeof quantization, .count = 1, .scales = &scale};
  OK(linnet_builder_create(&builder));
  OK(linnet_builder_add_tensor(builder, LINNET_FLOAT32, &kPair, &operands[0]));
  OK(linnet_builder_add_tensor(builder, LINNET_INT8, &kPair, &operands[1]));
  OK(linnet_builder_set_constant(builder, operands[1], stored, sizeof stored));
  OK(linnet_builder_set_quantization(builder, operands[1], &quantization));
  const linnet_tensor_id sum = apply(builder, "Add", operands, 2, NULL);
  const linnet_attribute name = {"name", LINNET_ATTRIBUTE_STRING, "Times", 5};
  OK(linnet_builder_add_input(builder, operands[0], "x"));
  OK(linnet_builder_add_output(builder, apply(builder, "Custom", &sum, 1, &name), "y"));
  linnet_model* model;
  OK(linnet_builder_finish(builder, &model));
  OK(linnet_model_save(model, path));
  linnet_builder_free(builder);

  int64_t graph = 0;
  OK(linnet_builder_create(&builder));
  OK(linnet_builder_add_graph(builder, model, &graph));
  EXPECT(graph == 1);
  linnet_builder_free(builder);
  linnet_model_free(model);
}

static void ask_which_operators(const linnet_backend* backend) {
  const float zeros[] = {0, 0};
  const linnet_tensor initial = {LINNET_FLOAT32, kPair, zeros, sizeof zeros};
  linnet_builder* builder;
  int64_t variable;
  OK(linnet_builder_create(&builder));
  OK(linnet_builder_add_variable(builder, &initial, &variable));
  const linnet_attribute which = {"variable", LINNET_ATTRIBUTE_INT, &variable, 1};
  const linnet_tensor_id state = apply(builder, "ReadVariable", NULL, 0, &which);
  OK(linnet_builder_add_output(builder, apply(builder, "Exp", &state, 1, NULL), "y"));
  bool supported[2] = {false, false};
  OK(linnet_builder_supported_operators(builder, backend, supported, 2));
  EXPECT(supported[0] && supported[1]);
  linnet_builder_free(builder);
}

static void describe(const linnet_model* model) {
  size_t count = 0;
  const char* text = "";
  linnet_tensor_info info = LINNET_INIT(linnet_tensor_info);
  EXPECT(linnet_model_input_count(model, &count) == LINNET_OK && count == 1);
  EXPECT(linnet_model_output_count(model, &count) == LINNET_OK && count == 1);
  EXPECT(linnet_model_signature_count(model, &count) == LINNET_OK && count == 0);
  EXPECT(linnet_model_signature_name(model, 0, &text) == LINNET_INVALID_ARGUMENT);
  EXPECT(linnet_model_metadata(model, "labels", &text, &count) == LINNET_OK && text == NULL);
  EXPECT(linnet_model_output_info(model, 0, &info) == LINNET_OK && strcmp(info.name, "y") == 0);
  OK(linnet_model_input_info(model, 0, &info));
  EXPECT(info.type == LINNET_FLOAT32 && info.shape.rank == 1 && info.shape.sizes[0] == 2 && info.scale == 0);
}

static void run(const linnet_model* model, const linnet_backend* backend) {
  float factor = 10;
  const linnet_custom_operator times = {
      .size = sizeof times, .name = "Times", .user_data = &factor, .shapes = same_shape, .run = multiply};
  const linnet_custom_operator* customs[] = {&times};
  const linnet_session_options options = {.size = sizeof options,
                                          .threads = 1,
                                          .precision = LINNET_PRECISION_FLOAT32,
                                          .backends = &backend,
                                          .backend_count = 1,
                                          .max_isa = "baseline",
                                          .custom_operators = customs,
                                          .custom_operator_count = 1};
  linnet_session* session;
  size_t count = 0;
  linnet_tensor_info info = LINNET_INIT(linnet_tensor_info);
  OK(linnet_session_create(model, &options, &session));
  EXPECT(linnet_session_input_count(session, &count) == LINNET_OK && count == 1);
  EXPECT(linnet_session_output_count(session, &count) == LINNET_OK && count == 1);
  EXPECT(linnet_session_input_info(session, 0, &info) == LINNET_OK && strcmp(info.name, "x") == 0);
  EXPECT(linnet_session_output_info(session, 0, &info) == LINNET_OK && strcmp(info.name, "y") == 0);

  linnet_step_info step = LINNET_INIT(linnet_step_info);
  OK(linnet_session_prepare(session, &kPair, 1));
  OK(linnet_session_step_count(session, &count));
  EXPECT(linnet_session_step_info(session, count - 1, &step) == LINNET_OK &&
         strcmp(step.nodes, "Custom") == 0);

  const float x[] = {3, 4};
  float y[2];
  const linnet_input input = {"x", {LINNET_FLOAT32, kPair, x, sizeof x}};
  linnet_tensor output;
  OK(linnet_session_bind_output(session, "y", y, sizeof y));
  OK(linnet_session_reset_state(session));
  OK(linnet_session_cancel(session));
  OK(linnet_session_run(session, &input, 1));
  OK(linnet_session_output(session, 0, &output));
  EXPECT(output.data == y && y[0] == 40 && y[1] == 60);
  factor = 0;
  EXPECT(linnet_session_run(session, &input, 1) == LINNET_DEVICE_ERROR);
  linnet_session_free(session);
}

int main(void) {
  const char* path = "version_1_c.lnn";
  EXPECT(LINNET_VERSION_NUMBER >= 100 && strcmp(linnet_version(), LINNET_VERSION) == 0);
  check_layout();
  build_and_save(path);

  static uint64_t memory[512];
  FILE* file = fopen(path, "rb");
  EXPECT(file != NULL);
  const size_t bytes = fread(memory, 1, sizeof memory, file);
  linnet_model* models[4];
  OK(linnet_model_load(path, &models[0]));
  OK(linnet_model_import(path, &models[1]));
  OK(linnet_model_from_memory(memory, bytes, &models[2]));
  OK(linnet_model_from_descriptor(fileno(file), 0, bytes, &models[3]));
  fclose(file);

  linnet_backend* backends[2];
  OK(linnet_backend_cpu(&backends[0]));
  OK(linnet_backend_reference(&backends[1]));
  for (int i = 0; i < 4; ++i) {
    describe(models[i]);
    run(models[i], backends[i % 2]);
    linnet_model_free(models[i]);
  }
  ask_which_operators(backends[1]);
  linnet_backend_free(backends[0]);
  linnet_backend_free(backends[1]);
  return remove(path);
}
