#include "convert/language/compression.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/block_types.h"
#include "base/data_types.h"
#include "base/file.h"
#include "base/status.h"

namespace linnet::language {
namespace {

constexpr float kLargestFloat16 = 65504;
constexpr size_t kBlockLength = 32;
using Block = std::array<float, kBlockLength>;

// Writes the scale that a record starts with, and returns each weight as a number of its steps.
std::array<int, kBlockLength> write_scale(const Block& block, float scale, int lowest, int highest,
                                          std::byte* record) {
  const uint16_t bits = to_float16(scale);
  std::memcpy(record, &bits, sizeof bits);
  const float stored = from_float16(bits);
  const float inverse = stored == 0 ? 0 : 1 / stored;
  std::array<int, kBlockLength> steps{};
  for (size_t i = 0; i < kBlockLength; ++i) {
    // With `lowest` taken off, the number is not negative, and a conversion rounds it down.
    const float level = std::clamp<float>(block[i] * inverse, lowest, highest) - static_cast<float>(lowest);
    steps[i] = static_cast<int>(level + 0.5F) + lowest;  // NOLINT(bugprone-incorrect-roundings)
  }
  return steps;
}

float furthest_from_zero(const Block& block) {
  return std::ranges::max(block, {}, [](float weight) { return std::abs(weight); });
}

void write_q8_0(const Block& block, std::byte* record) {
  constexpr int kHighest = 127;
  const auto steps =
      write_scale(block, std::abs(furthest_from_zero(block)) / kHighest, -kHighest, kHighest, record);
  for (size_t i = 0; i < kBlockLength; ++i) record[sizeof(Float16) + i] = static_cast<std::byte>(steps[i]);
}

// The scale takes the sign that puts the furthest weight on -8, the level that has no positive twin.
void write_q4_0(const Block& block, std::byte* record) {
  constexpr int kLowest = -8;
  constexpr int kHighest = 7;
  constexpr size_t kHalf = kBlockLength / 2;
  const auto steps = write_scale(block, furthest_from_zero(block) / kLowest, kLowest, kHighest, record);
  for (size_t i = 0; i < kHalf; ++i)
    record[sizeof(Float16) + i] =
        static_cast<std::byte>((steps[i] - kLowest) | (steps[i + kHalf] - kLowest) << 4);
}

DataType type_for(const Value& matrix, WeightFormat format, MatrixRole role) {
  const DataType given = matrix.type.data;
  if (format == WeightFormat::kAsGiven || is_block_type(given)) return given;
  if (format == WeightFormat::kFloat16) return DataType::kFloat16;
  if ((*matrix.shape)[1] % kBlockLength != 0) return given;
  return format == WeightFormat::kInt4 && role == MatrixRole::kLayer ? kQ4_0 : kQ8_0;
}

}  // namespace

Result<Value> compressed(Value matrix, WeightFormat format, MatrixRole role) {
  const DataType type = type_for(matrix, format, role);
  if (type == matrix.type.data) return matrix;
  const int64_t count = matrix.shape->element_count();
  LINNET_ASSIGN(Allocation memory, Allocation::create(byte_size(type, count)));
  Block block{};
  for (int64_t start = 0; start < count; start += kBlockLength) {
    const int64_t length = std::min<int64_t>(kBlockLength, count - start);
    for (int64_t i = 0; i < length; ++i) {
      block[i] = static_cast<float>(load_real(matrix.type.data, matrix.constant->data(), start + i));
      if (!(std::abs(block[i]) <= kLargestFloat16)) return matrix;
    }
    if (type == DataType::kFloat16)
      std::transform(block.begin(), block.begin() + length, memory.as<uint16_t>() + start, to_float16);
    else
      (type == kQ4_0 ? write_q4_0 : write_q8_0)(block, memory.data() + byte_size(type, start));
  }
  release_mapped_pages(matrix.constant->span());
  return Value{matrix.name, {type}, matrix.shape, SharedBytes(std::move(memory))};
}

}  // namespace linnet::language
