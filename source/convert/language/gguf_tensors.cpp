#include "convert/language/gguf_tensors.h"

#include <algorithm>

#include "base/block_types.h"
#include "base/data_types.h"

namespace linnet::language {
namespace {

struct GgufType {
  uint32_t number;
  std::string_view name;
  // Absent for a type that is listed only so that an error can name it.
  std::optional<DataType> type{};
};

constexpr GgufType kTypes[] = {
    {0, "F32", DataType::kFloat32},
    {1, "F16", DataType::kFloat16},
    {30, "BF16", DataType::kBFloat16},
    {8, "Q8_0", kQ8_0},
    {2, "Q4_0", kQ4_0},
    {3, "Q4_1", kQ4_1},
    {6, "Q5_0", kQ5_0},
    {7, "Q5_1", kQ5_1},
    {12, "Q4_K", kQ4_K},
    {13, "Q5_K", kQ5_K},
    {14, "Q6_K", kQ6_K},
    {9, "Q8_1"},
    {10, "Q2_K"},
    {11, "Q3_K"},
    {15, "Q8_K"},
    {16, "IQ2_XXS"},
    {17, "IQ2_XS"},
    {18, "IQ3_XXS"},
    {19, "IQ1_S"},
    {20, "IQ4_NL"},
    {21, "IQ3_S"},
    {22, "IQ2_S"},
    {23, "IQ4_XS"},
    {24, "I8"},
    {25, "I16"},
    {26, "I32"},
    {27, "I64"},
    {28, "F64"},
    {29, "IQ1_M"},
    {34, "TQ1_0"},
    {35, "TQ2_0"},
    {39, "MXFP4"},
    {40, "NVFP4"},
    {41, "Q1_0"},
};

Result<DataType> type_numbered(uint32_t number) {
  const GgufType* found = std::ranges::find(kTypes, number, &GgufType::number);
  if (found != std::end(kTypes) && found->type) return *found->type;
  std::string known;
  for (const GgufType& other : kTypes) {
    if (other.type) known.append(known.empty() ? "" : ", ").append(other.name);
  }
  return fail(ErrorCode::kUnsupported, "its type is {}, but Linnet reads {}; try a Q4_0, Q4_K_M or Q8_0 file",
              found != std::end(kTypes) ? std::string(found->name) : message("number {}", number), known);
}

Result<Value> read_tensor(const GgufFile::Tensor& tensor, TensorData& data) {
  LINNET_ASSIGN(const DataType type, type_numbered(tensor.type));
  const Shape& shape = tensor.shape;
  if (is_block_type(type) &&
      (shape.rank() == 0 || shape[shape.rank() - 1] % block_type(type).record_length != 0))
    return fail(ErrorCode::kInvalidModel, "rows of {} are not whole blocks of {}", shape, type);
  LINNET_ASSIGN(SharedBytes bytes, data.claim(tensor.offset, byte_size(type, shape.element_count())));
  return Value{tensor.name, {type}, shape, std::move(bytes)};
}

}  // namespace

Status add_gguf_tensors(const GgufFile& file, Checkpoint& checkpoint) {
  TensorData data(file.data);
  for (const GgufFile::Tensor& tensor : file.tensors) {
    Result<Value> constant = read_tensor(tensor, data);
    if (!constant) return at_tensor(tensor.name, constant.error());
    LINNET_TRY(add_tensor(checkpoint, *std::move(constant)));
  }
  return {};
}

}  // namespace linnet::language
