// What the kernels of attention work on: one group of heads, which share their keys and values.
#pragma once

#include <stdint.h>

namespace linnet::cpu {

// A matrix of float32 or float16 numbers for each head. Strides count bytes.
struct HeadMatrices {
  uint8_t* data;
  int64_t head_stride;
  int64_t row_stride;
  int64_t column_stride;
  // The columns of halves are consecutive.
  bool halves;
};

struct AttentionJob {
  HeadMatrices output;
  HeadMatrices query;
  HeadMatrices key;
  HeadMatrices value;
  // Of float32. Its data may be null.
  HeadMatrices mask;
  int64_t heads;
  int64_t queries;
  int64_t keys;
  int64_t key_size;
  int64_t value_size;
  // Query s sees the keys from first_seen + s up to end_seen + s, as far as they exist.
  int64_t first_seen;
  int64_t end_seen;
  float scale;
  // A mask that is no more than this takes the score's place. It is NaN if none does.
  float hiding;
};

}  // namespace linnet::cpu
