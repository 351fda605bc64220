// Attention for many queries, without its score matrix.
//
// A strip of one head's queries lies across the lanes, and the keys go by in blocks. Each lane keeps the
// largest score so far, and rescales its sums when that grows. Since queries are lanes, softmax needs no work
// across a vector, and keys and values are read one number at a time from wherever they are. Several strips
// take each block in turn, so it is fetched and widened once for all of them. A strip skips the keys that it
// does not see.
#pragma once

#include "backend/cpu/kernels/table.h"
#include "backend/cpu/kernels/vector/attention_job.h"

namespace linnet::cpu {

struct AttentionKernels {
  int strip_width;
  // For a job with at most that many keys.
  int64_t (*scratch_floats)(const AttentionJob& job);
  // Strip i has head i % heads, and the queries from i / heads * strip_width on. Its results do not depend on
  // which others it is computed with.
  void (*attend_strips)(const AttentionJob& job, int64_t first, int64_t end, float* scratch);
};

}  // namespace linnet::cpu
