// The kinds of decoder that Linnet imports, and what sets each apart.
#pragma once

#include <linnet/result.h>

#include <cstdint>
#include <string_view>

#include "convert/language/rotation.h"

namespace linnet::language {

struct Architecture {
  // What config.json means where it is silent. 0 stands for a size that follows from others.
  struct Defaults {
    int64_t heads = 32;
    int64_t key_heads = 0;
    int64_t head_size = 0;
    int64_t squared_score_divisor = 0;
    int64_t context_length = 32768;
    double rotation_base = kUsualRotationBase;
    bool ties_embedding = false;
  };

  // As general.architecture in a GGUF file, and as model_type in config.json.
  std::string_view name{};
  // Another model_type, or empty.
  std::string_view alias{};

  // The operator that gates the feed-forward block.
  std::string_view activation = "Swish";
  // Whether each head of queries and keys is normalized before it is rotated.
  bool norms_heads = false;
  // Whether what a block adds to the residual is normalized too.
  bool norms_results = false;
  // Whether embeddings are multiplied by the square root of their width.
  bool scales_embedding = false;
  // If not 0, attention looks through a sliding window, except in the last of every so many layers. The
  // layers with a window have a rotation of their own.
  int64_t window_period = 0;

  // Whether GGUF reorders the rows of queries and keys, so that neighbouring channels rotate together.
  bool gguf_pairs_neighbours = false;
  // Whether a folder stores the weights of norms less 1.
  bool folder_offsets_norms = false;
  Defaults defaults{};
};

// Refuses any other by its name.
Result<const Architecture*> find_architecture(std::string_view name);

}  // namespace linnet::language
