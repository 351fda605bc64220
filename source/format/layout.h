// What the reader and the writer of .lnn files agree on, beyond the schema.
#pragma once

#include <bit>

#include "base/arithmetic.h"
#include "base/block_types.h"
#include "base/data_types.h"
#include "graph/attributes.h"
#include "schema/linnet_generated.h"

namespace linnet::lnn {

inline constexpr uint32_t kFirstVersion = 1;
// A reader that knows no BlockScales would take such weights for plain integers, and block types for damage.
inline constexpr uint32_t kBlockScalesVersion = 2;
// The newest that this release reads.
inline constexpr uint32_t kVersion = kBlockScalesVersion;

// Each buffer starts at a multiple of this, in the file and among the weights.
inline constexpr uint64_t kBufferAlignment = 64;

// Of the description with its size prefix. FlatBuffers itself stops at 2 GiB.
inline constexpr uint64_t kMaxDescriptionBytes = uint64_t{15} << 27;

constexpr uint64_t weights_start(uint64_t description_bytes) {
  return round_up(description_bytes, kBufferAlignment);
}

static_assert(std::endian::native == std::endian::little, "weights are used where they are mapped");
static_assert(static_cast<int>(DataType::Complex64) + 1 == kDataTypeCount);
static_assert(static_cast<int>(DataType::MAX) == static_cast<int>(kQ6_K));
static_assert(static_cast<int>(AttributeKind::MAX) == static_cast<int>(linnet::AttributeKind::kFloats));

}  // namespace linnet::lnn
