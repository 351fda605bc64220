#include "backend/cpu/dense/panels.h"

#include <cstring>

#include "backend/cpu/kernels/dense/gemm.h"
#include "backend/cpu/kernels/dense/pixels.h"
#include "backend/cpu/kernels/half/gemm.h"
#include "backend/cpu/work_split.h"

namespace linnet::cpu {
namespace {

constexpr int64_t kMostLanes = 16;
// How many elements of each filter are moved at a time.
constexpr int64_t kChunk = 128;

template <typename T>
void widen_as(const std::byte* data, int64_t first, int64_t stride, int64_t count, float* floats) {
  const T* elements = reinterpret_cast<const T*>(data) + first;
  for (int64_t i = 0; i < count; ++i) floats[i] = static_cast<float>(elements[i * stride]);
}

// Packs every panel of every set, on as many threads as that is worth.
class Packer {
 public:
  Packer(const Schedule& schedule, const Layer& layer)
      : writer_(schedule.isa(), layer),
        layout_(schedule.isa(), layer),
        half_(layer.half),
        rows_(1 + layer.depth()),
        sets_(layer.weights.size(kSetAxis)),
        split_(schedule.threads(), sets_ * layout_.count(), rows_ * layout_.widest()) {}

  const PanelWriter& writer() const { return writer_; }
  Shape shape() const { return {sets_, layout_.total_width(), rows_}; }

  void pack(ThreadPool& pool, const PanelWriter::Memory& memory, std::byte* packed) const {
    split_.run(pool, [&](int64_t begin, int64_t end, int /*thread*/) {
      for (int64_t unit = begin; unit < end; ++unit) {
        const int64_t set = unit / layout_.count();
        const Panel panel = layout_[unit % layout_.count()];
        const int64_t column = set * layout_.total_width() + panel.column;
        float* const floats = reinterpret_cast<float*>(packed) + column * rows_;
        writer_.write(memory, set, panel, floats);
        if (half_) half_->narrow(floats + panel.width, (rows_ - 1) * panel.width);
      }
    });
  }

 private:
  PanelWriter writer_;
  PanelLayout layout_;
  const HalfKernels* half_;
  int64_t rows_;
  int64_t sets_;
  WorkSplit split_;
};

class PackStep final : public Step {
 public:
  PackStep(const Packer& packer, const View& packed, int32_t position)
      : packer_(packer), buffer_(packed.buffer) {
    kernel = "pack weights";
    commands = {position};
    for (const View& source : packer.writer().sources()) add_reads(*this, {source});
    add_writes(*this, {packed});
  }

  Status run(const RunContext& context) override {
    packer_.pack(context.pool, packer_.writer().memory(context), context.buffers[buffer_]);
    return {};
  }

 private:
  Packer packer_;
  BufferId buffer_;
};

}  // namespace

PanelLayout::PanelLayout(Isa isa, const Layer& layer)
    : lanes_(layer.half ? HalfKernels::kLanes : kernels<GemmKernels>(isa).lanes),
      groups_(layer.depthwise() ? 1 : layer.groups),
      channels_(layer.channels() / groups_),
      vectors_(divide_up(channels_, lanes_)),
      per_group_(layer.depthwise() ? vectors_ : divide_up(vectors_, kMostPanelVectors)),
      narrow_vectors_(vectors_ / per_group_),
      wide_panels_(vectors_ % per_group_) {}

// Visits a filter's elements in the order of memory.
class PanelWriter::Walk {
 public:
  explicit Walk(const std::array<Axis, 3>& axes) : axes_(axes) {}

  void advance() {
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      offset += axes_[axis].stride;
      row += axes_[axis].row_step;
      if (++index_[axis] < axes_[axis].size) return;
      offset -= axes_[axis].size * axes_[axis].stride;
      row -= axes_[axis].size * axes_[axis].row_step;
      index_[axis] = 0;
    }
  }

  int64_t offset = 0;
  int64_t row = 0;

 private:
  std::array<Axis, 3> axes_;
  std::array<int64_t, 3> index_{};
};

PanelWriter::PanelWriter(Isa isa, const Layer& layer)
    : isa_(isa),
      sources_{layer.weights, layer.bias, layer.scales, layer.zero_points},
      depth_(layer.depth()),
      block_size_(layer.block_size > 0 ? layer.block_size : depth_) {
  const View& weights = layer.weights;
  const std::array innermost_first{kDepthAxis, kTapColumnAxis, kTapRowAxis};
  int64_t row_step = 1;
  for (size_t i = 0; i < axes_.size(); ++i) {
    axes_[i] = {weights.size(innermost_first[i]), weights.stride(innermost_first[i]), row_step};
    row_step *= axes_[i].size;
    const auto rank = [](const Axis& axis) { return axis.size == 1 ? INT64_MAX : std::abs(axis.stride); };
    for (size_t j = i; j > 0 && rank(axes_[j]) < rank(axes_[j - 1]); --j) std::swap(axes_[j], axes_[j - 1]);
  }
  int64_t expected = 1;
  for (const Axis& axis : axes_) {
    dense_filters_ = dense_filters_ && (axis.size == 1 || axis.stride == expected);
    expected *= axis.size;
  }
}

PanelWriter::Memory PanelWriter::constant_memory(const CommandList& list) const {
  Memory found{};
  for (size_t i = 0; i < found.size(); ++i) {
    if (sources_[i].present()) found[i] = list.buffer(sources_[i]).data.data();
  }
  return found;
}

PanelWriter::Memory PanelWriter::memory(const RunContext& context) const {
  Memory found{};
  for (size_t i = 0; i < found.size(); ++i) {
    if (sources_[i].present()) found[i] = context.buffers[sources_[i].buffer];
  }
  return found;
}

// Reads stored elements as they are, without their scale. Those of an absent source are zeros.
void PanelWriter::widen(Source source, const Memory& memory, int64_t first, int64_t stride, int64_t count,
                        float* floats) const {
  const View& view = sources_[source];
  const std::byte* data = memory[source];
  const DataType type = view.type.data;
  first += view.offset;
  if (!view.present()) {
    std::fill_n(floats, count, 0.0f);
  } else if (type == DataType::kFloat32 && stride == 1) {
    std::memcpy(floats, data + first * sizeof(float), count * sizeof(float));
  } else if (type == DataType::kFloat32) {
    widen_as<float>(data, first, stride, count, floats);
  } else if (type == DataType::kFloat16 && stride == 1) {
    kernels<PixelKernels>(isa_).widen_halves(reinterpret_cast<const uint16_t*>(data) + first, count, floats);
  } else if (type == DataType::kInt8) {
    widen_as<int8_t>(data, first, stride, count, floats);
  } else if (type == DataType::kUInt8) {
    widen_as<uint8_t>(data, first, stride, count, floats);
  } else {
    for (int64_t i = 0; i < count; ++i)
      floats[i] = static_cast<float>(load_real(type, data, first + i * stride));
  }
}

void PanelWriter::write_by_rows(const Memory& memory, int64_t first, const Panel& panel, float* rows) const {
  const int64_t filter_stride = sources_[kValues].stride(kFilterAxis);
  Walk walk(axes_);
  for (int64_t i = 0; i < depth_; ++i, walk.advance()) {
    float* row = rows + walk.row * panel.width;
    widen(kValues, memory, first + walk.offset, filter_stride, panel.channels, row);
    std::fill(row + panel.channels, row + panel.width, 0.0f);
  }
}

void PanelWriter::write_by_filters(const Memory& memory, int64_t first, const Panel& panel,
                                   float* rows) const {
  const View& weights = sources_[kValues];
  const int64_t filter_stride = weights.stride(kFilterAxis);
  const int64_t lanes = kernels<GemmKernels>(isa_).lanes;
  const auto interleave = kernels<PixelKernels>(isa_).interleave;
  Walk walk(axes_);
  for (int64_t done = 0; done < depth_; done += kChunk) {
    const int64_t length = std::min(kChunk, depth_ - done);
    int64_t offsets[kChunk];
    for (int64_t i = 0; i < length; ++i, walk.advance()) offsets[i] = walk.row * panel.width;
    for (int64_t channel = 0; channel < panel.channels; channel += lanes) {
      const int64_t filters = std::min(lanes, panel.channels - channel);
      const int64_t start = first + channel * filter_stride + done;
      if (weights.type.data == DataType::kFloat32) {
        const float* floats = reinterpret_cast<const float*>(memory[kValues]) + weights.offset + start;
        interleave(floats, filter_stride, filters, length, rows + channel, offsets);
        continue;
      }
      float widened[kMostLanes * kChunk];
      for (int64_t i = 0; i < filters; ++i)
        widen(kValues, memory, start + i * filter_stride, 1, length, widened + i * kChunk);
      interleave(widened, kChunk, filters, length, rows + channel, offsets);
    }
  }
}

void PanelWriter::dequantize(const Memory& memory, const Panel& panel, float* rows) const {
  const ElementType type = sources_[kValues].type;
  if (!type.quantized() && !sources_[kSteps].present()) return;
  std::array<float, kMostPanelVectors * kMostLanes> steps;
  std::array<float, kMostPanelVectors * kMostLanes> zeros;
  steps.fill(type.scale);
  zeros.fill(static_cast<float>(type.zero_point));
  const auto read = [&](Source source, int64_t block, float* floats) {
    const View& view = sources_[source];
    if (!view.present()) return;
    const int64_t first =
        (view.rank() > 1 ? block * view.stride(0) : 0) + panel.first_channel * view.stride(-1);
    widen(source, memory, first, view.stride(-1), panel.channels, floats);
  };
  for (int64_t row = 0; row < depth_; ++row, rows += panel.width) {
    if (row % block_size_ == 0) {
      read(kSteps, row / block_size_, steps.data());
      read(kZeros, row / block_size_, zeros.data());
    }
    for (int64_t i = 0; i < panel.channels; ++i) rows[i] = (rows[i] - zeros[i]) * steps[i];
  }
}

void PanelWriter::write(const Memory& memory, int64_t set, const Panel& panel, float* destination) const {
  const int64_t bias_stride = sources_[kBiases].strides[0];
  widen(kBiases, memory, panel.first_channel * bias_stride, bias_stride, panel.channels, destination);
  std::fill(destination + panel.channels, destination + panel.width, 0.0f);

  const View& weights = sources_[kValues];
  const int64_t first = set * weights.stride(kSetAxis) + panel.first_channel * weights.stride(kFilterAxis);
  float* rows = destination + panel.width;
  if (dense_filters_) {
    write_by_filters(memory, first, panel, rows);
  } else {
    write_by_rows(memory, first, panel, rows);
  }
  dequantize(memory, panel, rows);
}

Result<PackedWeights> PackedWeights::create(Schedule& schedule, int32_t time, const Layer& layer) {
  CommandList& list = schedule.list();
  const Packer packer(schedule, layer);
  const Shape shape = packer.shape();
  if (!shape.valid())
    return fail(ErrorCode::kOutOfMemory, "weights {} are too large to pack", layer.weights.shape);

  PackedWeights packed;
  packed.set_stride_ = shape[0] > 1 ? shape[1] * shape[2] : 0;
  if (has_constant_weights(layer, list)) {
    const std::string variant = message(layer.half ? "half panels {} {} {}" : "panels {} {} {}",
                                        kernels<GemmKernels>(schedule.isa()).lanes,
                                        layer.depthwise() ? 0 : layer.groups, layer.block_size);
    const auto pack = [&](std::byte* bytes) {
      packer.pack(schedule.environment().pool, packer.writer().constant_memory(list), bytes);
    };
    LINNET_ASSIGN(packed.constant_,
                  schedule.environment().weights.get(list, packer.writer().sources(), variant,
                                                     shape.element_count() * sizeof(float), pack));
    return packed;
  }
  const View temporary = list.temporary(DataType::kFloat32, shape);
  LINNET_TRY(list.status());
  schedule.add(time, std::make_unique<PackStep>(packer, temporary, layer.positions.front()));
  packed.buffer_ = temporary.buffer;
  return packed;
}

void PackedWeights::add_reads(Step& step) const {
  if (buffer_ != kNoBuffer) step.reads.push_back(buffer_);
}

}  // namespace linnet::cpu
