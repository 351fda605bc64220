// Types of weights whose scales lie among their integers, in records of a fixed size.
//
// These are the types of GGUF files. A language model is nearly all weights, so they are read where they lie
// in the mapped file, and a `.lnn` file keeps the same bytes. Only a constant matrix has such a type, and
// each of its rows is whole records. To operators it is float32: load_real gives the number that an element
// stands for. They continue DataType's numbers, but are not public, since no tensor of a user's has one.
#pragma once

#include <linnet/data_type.h>

#include <cstddef>

namespace linnet {

// Files hold these numbers. They leave room for public types.
inline constexpr DataType kQ4_0{64};
inline constexpr DataType kQ4_1{65};
inline constexpr DataType kQ5_0{66};
inline constexpr DataType kQ5_1{67};
inline constexpr DataType kQ8_0{68};
inline constexpr DataType kQ4_K{69};
inline constexpr DataType kQ5_K{70};
inline constexpr DataType kQ6_K{71};

inline bool is_block_type(DataType type) { return type >= kQ4_0 && type <= kQ6_K; }

// A record has one or more blocks, which are neighbours that share a scale.
struct BlockType {
  // Block i has the scale `scale * scale_steps[i]`, and the offset `offset * offset_steps[i]`.
  struct Terms {
    static constexpr int kMostBlocks = 16;

    // The bits of float16 numbers.
    uint16_t scale;
    uint16_t offset;
    int8_t scale_steps[kMostBlocks];
    int8_t offset_steps[kMostBlocks];
  };

  // An integer q stands for q * scale + offset in a type with offsets, and for (q - middle()) * scale in
  // others.
  int middle() const { return 1 << (bits - 1); }
  float number(const std::byte* records, int64_t index) const;
  // The numbers of `count` elements, which are whole records.
  void decode(const std::byte* records, int64_t count, float* numbers) const;

  const char* name;
  int bits;
  int block_length;
  int record_length;
  int record_bytes;
  bool has_offsets;
  // The integers of `count` elements, which are whole records, each less middle().
  void (*read_signed)(const std::byte* records, int64_t count, int8_t* integers);
  // Eight of a record's integers from 8 * index on, one to a byte, the first in the lowest.
  uint64_t (*octet)(const std::byte* record, int index);
  Terms (*terms)(const std::byte* record);
};

// For a type of which is_block_type holds.
const BlockType& block_type(DataType type);

}  // namespace linnet
