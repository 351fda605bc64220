// A few rows of floats times float16, 8-bit or 4-bit weights, which are reordered but never widened.
#include "backend/cpu/kernels/vector/compressed.h"

#include <climits>

#include "backend/cpu/integer/commands.h"
#include "backend/cpu/kernels/dense/pixels.h"
#include "backend/cpu/work_split.h"

namespace linnet::cpu::integer {
namespace {

// With more rows, widening each weight once per row costs more than reading it as a float.
constexpr int64_t kMostRows = 2;
// Zero points are taken out of a block's sum at its end. A short block keeps that from cancelling digits.
constexpr int64_t kLongestBlock = 256;
// Blocks shorter than this would be mostly scales and padding.
constexpr int64_t kShortestBlock = 8;

std::optional<Compression> compression_of(DataType type) {
  using enum DataType;
  if (type == kFloat16) return Compression::kHalves;
  if (type == kInt8 || type == kUInt8) return Compression::kBytes;
  if (type == kInt4 || type == kUInt4) return Compression::kNibbles;
  return std::nullopt;
}

// Makes the panels that kernels/vector/compressed.h describes.
class Packer {
 public:
  Packer(const Lowering& lowering, const CompressedProduct& product, int64_t block_size, int64_t width)
      : lowering_(lowering),
        weights_(lowering.command.inputs[kWeights]),
        product_(product),
        block_size_(block_size),
        width_(width),
        bits_(bit_width(weights_.type.data)),
        block_bytes_(width * (2 * sizeof(float) + product.block_depth * bits_ / CHAR_BIT)) {}

  size_t panel_bytes() const { return width_ * sizeof(float) + product_.blocks * block_bytes_; }

  void pack(std::byte* packed) const {
    const bool blockwise = lowering_.command.as<MatMul>()->block_size != 0;
    // Kernels read bytes as signed and nibbles as unsigned. Flipping the top bit converts.
    const DataType type = weights_.type.data;
    const int shift = type == DataType::kUInt8 ? INT8_MIN : type == DataType::kInt4 ? 1 << (bits_ - 1) : 0;
    const float whole_scale = weights_.type.quantized() ? weights_.type.scale : 1;
    for (int64_t n = 0; n < weights_.size(1); ++n) {
      std::byte* panel = packed + n / width_ * panel_bytes();
      const int64_t column = n % width_;
      reinterpret_cast<float*>(panel)[column] = parameter(kBias, 0, n, 0);
      for (int64_t block = 0; block < product_.blocks; ++block) {
        auto* terms = reinterpret_cast<float*>(panel + width_ * sizeof(float) + block * block_bytes_);
        const int64_t row = blockwise ? block : 0;
        terms[column] = parameter(kScales, row, n, whole_scale);
        terms[width_ + column] = parameter(kZeroPoints, row, n, weights_.type.zero_point) + shift;
        pack_block(n, block * block_size_, static_cast<uint8_t>(std::abs(shift)), terms + 2 * width_, column);
      }
    }
  }

 private:
  float parameter(WeightedInput which, int64_t row, int64_t n, double otherwise) const {
    const View& view = lowering_.command.inputs[which];
    if (!view.present()) return static_cast<float>(otherwise);
    const double stored = load_real(view.type.data, lowering_.list().buffer(view).data.data(),
                                    view.offset + row * view.stride(0) + n * view.stride(-1));
    return static_cast<float>(view.type.quantized() ? (stored - view.type.zero_point) * view.type.scale
                                                    : stored);
  }

  void pack_block(int64_t n, int64_t first, uint8_t flip, void* rows, int64_t column) const {
    const auto* data = reinterpret_cast<const uint8_t*>(lowering_.list().buffer(weights_).data.data());
    const int64_t count = std::min(block_size_, weights_.size(0) - first);
    const int64_t stride = weights_.stride(0);
    int64_t from = weights_.offset + first * stride + n * weights_.stride(1);
    const int64_t width = width_;
    if (product_.compression == Compression::kHalves) {
      for (int64_t k = 0; k < count; ++k, from += stride)
        static_cast<uint16_t*>(rows)[k * width + column] = reinterpret_cast<const uint16_t*>(data)[from];
    } else if (product_.compression == Compression::kBytes) {
#pragma GCC unroll 4
      for (int64_t k = 0; k < count; ++k, from += stride)
        static_cast<uint8_t*>(rows)[k * width + column] = data[from] ^ flip;
    } else {
      for (int64_t k = 0; k < count; ++k, from += stride) {
        const uint32_t nibble = ((data[from / 2] >> (from % 2 * bits_)) & 0xf) ^ flip;
        static_cast<uint32_t*>(rows)[k / kCompressedRowGroup * width + column] |=
            nibble << (k % kCompressedRowGroup * bits_);
      }
    }
  }

  const Lowering& lowering_;
  const View& weights_;
  const CompressedProduct& product_;
  int64_t block_size_;
  int64_t width_;
  int bits_;
  size_t block_bytes_;
};

class CompressedStep final : public Step {
 public:
  CompressedStep(const Lowering& lowering, const View& input, const View& output)
      : kernels_(kernels<CompressedKernels>(lowering.isa())),
        pixel_kernels_(kernels<PixelKernels>(lowering.isa())),
        input_(input),
        output_(output),
        activation_(to_activation(lowering.command.as<MatMul>()->activation)) {
    const DataType type = lowering.command.inputs[kWeights].type.data;
    const int64_t depth = input.size(1);
    const int64_t given = lowering.command.as<MatMul>()->block_size;
    // Blocks of one length waste the least on padding.
    const int64_t even = round_up(divide_up(depth, divide_up(depth, kLongestBlock)), kCompressedRowGroup);
    block_size_ = given != 0 ? std::min(given, depth) : even;
    product_ = {*compression_of(type), divide_up(depth, block_size_),
                round_up(block_size_, kCompressedRowGroup)};
    kernel = message("gemv of {} weights", type);
    scratch_bytes = input.size(0) * row_floats() * sizeof(float);
    constexpr int64_t kWeightsPerCycle = 8;
    split_ = WorkSplit(lowering.threads(), panel_count(), kernels_.panel_columns * depth / kWeightsPerCycle);
    add_reads(*this, {input});
    add_writes(*this, {output});
  }

  Status prepare(const Lowering& lowering) {
    const Packer packer(lowering, product_, block_size_, kernels_.panel_columns);
    panel_bytes_ = packer.panel_bytes();
    LINNET_ASSIGN(packed_,
                  lowering.schedule.environment().weights.get(
                      lowering.list(), std::span(lowering.command.inputs).subspan(kWeights),
                      message("gemv {} by {}", block_size_, kernels_.panel_columns),
                      panel_count() * panel_bytes_, [&](std::byte* packed) { packer.pack(packed); }));
    return {};
  }

  Status run(const RunContext& context) override {
    const auto product_of = [&](int64_t row) {
      CompressedProduct product = product_;
      product.inputs = reinterpret_cast<float*>(context.scratch) + row * row_floats();
      return product;
    };
    for (int64_t row = 0; row < input_.size(0); ++row) {
      kernels_.prepare(product_of(row), context.data<float>(input_) + row * input_.stride(0), input_.size(1),
                       block_size_);
    }
    split_.run(context.pool, [&](int64_t begin, int64_t end, int /*thread*/) {
      const int64_t first = begin * kernels_.panel_columns;
      const int64_t columns = std::min(end * kernels_.panel_columns, output_.size(1)) - first;
      float* output = context.data<float>(output_) + first;
      for (int64_t row = 0; row < input_.size(0); ++row) {
        kernels_.multiply(product_of(row),
                          reinterpret_cast<const uint8_t*>(packed_.data()) + begin * panel_bytes_,
                          output + row * output_.stride(0), columns);
      }
      if (activation_.opcode != Activation::kNone) {
        pixel_kernels_.activate({output, output_.stride(0), input_.size(0), columns}, activation_);
      }
    });
    return {};
  }

 private:
  int64_t panel_count() const { return divide_up(output_.size(1), kernels_.panel_columns); }
  int64_t row_floats() const { return product_.blocks * (product_.block_depth + 1); }

  const CompressedKernels& kernels_;
  const PixelKernels& pixel_kernels_;
  View input_;
  View output_;
  Activation activation_;
  int64_t block_size_;
  CompressedProduct product_;
  WorkSplit split_;
  size_t panel_bytes_ = 0;
  SharedBytes packed_;
};

}  // namespace

bool compressed_accepts(const Command& command, const CommandList& list) {
  const auto* matmul = command.as<MatMul>();
  if (matmul == nullptr) return false;
  const View& input = command.inputs[kInput];
  const auto is_fixed = [&](const View& view) { return !view.present() || list.is_constant(view); };
  return input.type == DataType::kFloat32 && command.output().type == DataType::kFloat32 &&
         input.rank() == 2 && input.size(0) <= kMostRows && input.size(1) > 0 &&
         compression_of(command.inputs[kWeights].type.data) &&
         (matmul->block_size == 0 || matmul->block_size >= kShortestBlock) &&
         std::all_of(command.inputs.begin() + kWeights, command.inputs.end(), is_fixed);
}

Status lower_compressed(const Lowering& lowering) {
  const View& input = lowering.command.inputs[kInput];
  const View& output = lowering.command.output();
  auto step = std::make_unique<CompressedStep>(lowering, lowering.input(input, is_consecutive(input, 1)),
                                               lowering.output(output, is_consecutive(output, 1)));
  LINNET_TRY(step->prepare(lowering));
  lowering.add(std::move(step));
  return {};
}

}  // namespace linnet::cpu::integer
