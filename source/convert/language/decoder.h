// Builds the graph of a decoder, whichever format it came in. docs/language-models.md describes its inputs.
#pragma once

#include <linnet/convert.h>

#include "convert/language/architectures.h"
#include "convert/language/checkpoint.h"
#include "convert/language/rotation.h"

namespace linnet::language {

inline constexpr int64_t kMostLayers = 1024;
inline constexpr int64_t kMostHeads = 1024;
inline constexpr int64_t kLargestHeadSize = 4096;

// How a format names tensors, without the ending ".weight" or ".bias".
struct TensorNames {
  std::string_view embedding;
  std::string_view final_norm;
  // If there is no such tensor, the embedding serves.
  std::string_view output;
  // The rest follow this, the layer's number and a dot.
  std::string_view layers;
  std::string_view attention_norm;
  std::string_view query;
  std::string_view key;
  std::string_view value;
  std::string_view query_norm;
  std::string_view key_norm;
  std::string_view attention_output;
  std::string_view attention_result_norm;
  std::string_view feed_forward_norm;
  std::string_view gate;
  std::string_view up;
  std::string_view down;
  std::string_view feed_forward_result_norm;
};

struct Decoder {
  const Architecture* architecture = nullptr;
  TensorNames names{};

  int64_t width = 0;
  int64_t heads = 0;
  int64_t key_heads = 0;
  int64_t head_size = 0;
  // The most tokens that it was trained on.
  int64_t context_length = 0;
  // For each layer, how many tokens attention sees, or 0 for all.
  std::vector<int64_t> windows{};

  double epsilon = 0;
  // What is added to the stored weights of norms.
  double norm_offset = 0;
  double attention_scale = 0;
  // If not 0, logits become limit * tanh(logits / limit).
  double logit_limit = 0;

  Rotation rotation{};
  Rotation window_rotation{};
  // Whether channel 2i of a head rotates with 2i + 1. Otherwise the first half rotates with the second.
  bool pairs_neighbours = false;
};

// The width divided among the heads, which is their usual size.
int64_t even_share(const Decoder& decoder);

// The `windows` of layers of which the last in every `period` sees all tokens.
std::vector<int64_t> periodic_windows(int64_t layers, int64_t window, int64_t period);

// Matrices stay where they lie, unless they are floats and `format` asks for less. A tensor that the graph
// has no use for is an error, since it stands for some part of the model that would be missing.
Result<Module> build_decoder(const Decoder& decoder, Checkpoint checkpoint, WeightFormat format);

}  // namespace linnet::language
