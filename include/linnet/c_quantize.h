// Post-training quantization to int8, from C. These functions are in the library linnet::convert.
//
// The rules of c_api.h hold here too, and quantize.h says what each field means. The functions that a call is
// given are called only from its own thread, with `context`.
#pragma once

#include <linnet/c_api.h>

#ifdef __cplusplus
extern "C" {
#endif

// The inputs of one run.
typedef struct linnet_sample {
  const linnet_input* inputs;
  size_t input_count;
  // If it is null, the sample serves every signature that it fits.
  const char* signature;
} linnet_sample;

typedef struct linnet_quantize_options {
  size_t size;
  size_t sample_count;
  // Fills in a sample, which must stay valid until the next call. Each may be asked for several times. Any
  // status but LINNET_OK ends the work.
  linnet_status (*sample)(void* context, size_t index, linnet_sample* sample);
  void* context;
  // The target in decibels, or null for the default of 15.
  const double* min_snr_db;
  const char* const* float32_nodes;
  size_t float32_node_count;
  int32_t threads;
  // It may be null. It gets the part of the work that is done, from 0 to 1, and returns whether to go on.
  bool (*progress)(void* context, double done);
} linnet_quantize_options;

// What quantizing found. The texts in the structs below live as long as it does.
typedef struct linnet_verdict linnet_verdict;

typedef struct linnet_verdict_info {
  size_t size;
  bool meets_target;
  double signal_to_noise_db;
  double initial_signal_to_noise_db;
  uint64_t float_bytes;
  uint64_t quantized_bytes;
  size_t signature_count;
  size_t layer_count;
} linnet_verdict_info;

typedef struct linnet_signature_report {
  size_t size;
  const char* name;
  size_t calibration_samples;
  size_t held_out_samples;
  size_t output_count;
  double float_seconds;
  double quantized_seconds;
} linnet_signature_report;

typedef struct linnet_output_report {
  size_t size;
  const char* name;
  double signal_to_noise_db;
  const char* measured_before;
  // NaN if the output has no classes.
  double agreement;
} linnet_output_report;

typedef struct linnet_layer_report {
  size_t size;
  const char* node;
  const char* op;
  const char* signature;
  bool quantized;
  bool int8_weights;
  // Why it computes in float32, such as "accuracy", or else "none".
  const char* reason;
  double signal_to_noise_db;
} linnet_layer_report;

// Missing the target is no error. `quantized` is then the most accurate model that was found, so check
// `meets_target`.
LINNET_API linnet_status linnet_model_quantize(const linnet_model* model,
                                               const linnet_quantize_options* options,
                                               linnet_model** quantized, linnet_verdict** verdict);
LINNET_API void linnet_verdict_free(linnet_verdict* verdict);

LINNET_API linnet_status linnet_verdict_describe(const linnet_verdict* verdict, linnet_verdict_info* info);
LINNET_API linnet_status linnet_verdict_signature(const linnet_verdict* verdict, size_t index,
                                                  linnet_signature_report* report);
LINNET_API linnet_status linnet_verdict_output(const linnet_verdict* verdict, size_t signature, size_t index,
                                               linnet_output_report* report);
LINNET_API linnet_status linnet_verdict_layer(const linnet_verdict* verdict, size_t index,
                                              linnet_layer_report* report);

#ifdef __cplusplus
}
#endif
