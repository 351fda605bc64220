// Attention for one query of each head in a group, as when a decoder makes a token.
//
// Its time is that of reading the keys and values, so it reads each of them once for all the heads, where it
// lies and as narrow as it is stored. The keys may be cut into parts for several threads. Each part leaves a
// state for each head: its largest score, the sum of its weights, and its weighted values.
#pragma once

#include "backend/cpu/kernels/table.h"
#include "backend/cpu/kernels/vector/attention_job.h"

namespace linnet::cpu {

// The output and the query are float32, and the keys and values have one type. All have consecutive columns,
// except that keys of float32 may have consecutive rows instead. Both sizes are at least `lanes`.
struct FewQueryKernels {
  static constexpr int64_t kKeyBlock = 64;
  static constexpr int64_t kMostParts = 8;

  int lanes;
  // For one part, and all heads.
  int64_t (*state_floats)(const AttentionJob& job);
  // Attends to the keys from `first` up to `end`, which the query must see.
  void (*attend_part)(const AttentionJob& job, int64_t query, int64_t first, int64_t end, float* state);
  // Writes the query's output from the states of its parts, which lie one after another. There may be none.
  void (*merge_parts)(const AttentionJob& job, int64_t query, const float* states, int64_t parts);
};

}  // namespace linnet::cpu
