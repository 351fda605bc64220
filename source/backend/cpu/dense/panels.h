// Weights in the form that the dense kernels read: float32 panels, each a few vectors of filters wide.
//
// A panel is a row of biases followed by a row for each tap and, within that, each input channel. It lies in
// one piece, which a kernel reads from start to end. Lanes without a filter hold zeros. For a layer
// in half precision the rows of products are float16, and leave the second half of their room unread.
#pragma once

#include "backend/cpu/dense/image.h"
#include "backend/cpu/schedule.h"

namespace linnet::cpu {

struct Panel {
  int64_t group;
  int64_t first_channel;
  int64_t channels;
  // The channels rounded up to whole vectors.
  int64_t width;
  // The total width of the panels before it.
  int64_t column;
};

// Divides the filters of each group into panels whose widths differ by at most a vector.
class PanelLayout {
 public:
  PanelLayout(Isa isa, const Layer& layer);

  int64_t count() const { return groups_ * per_group_; }
  int64_t total_width() const { return groups_ * vectors_ * lanes_; }
  int64_t widest() const { return (narrow_vectors_ + (wide_panels_ > 0 ? 1 : 0)) * lanes_; }
  int64_t lanes() const { return lanes_; }

  Panel operator[](int64_t index) const {
    const int64_t group = groups_ == 1 ? 0 : index / per_group_;
    const int64_t place = index - group * per_group_;
    const int64_t first = (place * narrow_vectors_ + std::min(place, wide_panels_)) * lanes_;
    const int64_t width = (narrow_vectors_ + (place < wide_panels_ ? 1 : 0)) * lanes_;
    return {group, group * channels_ + first, std::min(width, channels_ - first), width,
            group * vectors_ * lanes_ + first};
  }

 private:
  int64_t lanes_;
  int64_t groups_;
  // Of each group.
  int64_t channels_;
  int64_t vectors_;
  int64_t per_group_;
  int64_t narrow_vectors_;
  int64_t wide_panels_;
};

// Turns a layer's weights, of any type and strides, into panels.
class PanelWriter {
 public:
  PanelWriter(Isa isa, const Layer& layer);

  // The memory of each of sources().
  using Memory = std::array<const std::byte*, 4>;
  std::span<const View> sources() const { return sources_; }
  Memory constant_memory(const CommandList& list) const;
  Memory memory(const RunContext& context) const;

  // Writes all (1 + depth) * width floats of a panel.
  void write(const Memory& memory, int64_t set, const Panel& panel, float* destination) const;

 private:
  enum Source { kValues, kBiases, kSteps, kZeros };

  // An axis of a filter, with its stride in the weights and in the panel's rows.
  struct Axis {
    int64_t size;
    int64_t stride;
    int64_t row_step;
  };
  class Walk;

  void widen(Source source, const Memory& memory, int64_t first, int64_t stride, int64_t count,
             float* floats) const;
  void write_by_rows(const Memory& memory, int64_t first, const Panel& panel, float* rows) const;
  void write_by_filters(const Memory& memory, int64_t first, const Panel& panel, float* rows) const;
  void dequantize(const Memory& memory, const Panel& panel, float* rows) const;

  Isa isa_;
  std::array<View, 4> sources_;
  int64_t depth_;
  int64_t block_size_;
  // From the smallest stride to the largest, and whether together they cover consecutive elements.
  std::array<Axis, 3> axes_;
  bool dense_filters_ = true;
};

// A layer's panels. Constant weights are packed once for the model, and others by a step of each run.
class PackedWeights {
 public:
  // If a step is needed, it is added at `time`.
  static Result<PackedWeights> create(Schedule& schedule, int32_t time, const Layer& layer);

  const float* data(const RunContext& context, int64_t image) const {
    const std::byte* first = buffer_ == kNoBuffer ? constant_.data() : context.buffers[buffer_];
    return reinterpret_cast<const float*>(first) + image * set_stride_;
  }
  // Records what `step` needs in order to call data().
  void add_reads(Step& step) const;

 private:
  SharedBytes constant_;
  BufferId buffer_ = kNoBuffer;
  int64_t set_stride_ = 0;
};

}  // namespace linnet::cpu
