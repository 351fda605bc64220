// Gather and Scatter. A batch of indices is first turned into offsets, and then its elements are moved.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <mutex>

#include "backend/cpu/kernels/list.h"
#include "backend/cpu/kernels/vector/block.h"
#include "backend/cpu/step/loop_nest.h"
#include "backend/cpu/step/schedule.h"
#include "backend/cpu/tensor/commands.h"
#include "backend/cpu/tensor/elementwise.h"
#include "backend/cpu/tensor/index_pattern.h"

namespace linnet::cpu {
namespace {

// Data is [a, b, n or j, i], and indices have a fifth axis for the coordinates.
enum Axis { kA, kB, kIndexed, kWithinRow, kCoordinates };

template <size_t kBytes>
void move_rows(IndexedRows to, IndexedRows from, int64_t rows, int64_t length) {
  if (length == 1) {
    for (int64_t row = 0; row < rows; ++row)
      std::memcpy(to.base + to.offsets[row], from.base + from.offsets[row], kBytes);
    return;
  }
  for (int64_t row = 0; row < rows; ++row) {
    uint8_t* out = to.base + to.offsets[row];
    const uint8_t* in = from.base + from.offsets[row];
    if (to.stride == kBytes && from.stride == kBytes) {
      std::memcpy(out, in, length * kBytes);
    } else {
      for (int64_t i = 0; i < length; ++i) std::memcpy(out + i * to.stride, in + i * from.stride, kBytes);
    }
  }
}

RowsFunction mover(DataType type) {
  switch (bit_width(type)) {
    case 8: return move_rows<1>;
    case 16: return move_rows<2>;
    case 32: return move_rows<4>;
    default: return move_rows<8>;
  }
}

// `Wrapping` is T, or its unsigned form.
template <typename T, typename Wrapping, Opcode kOpcode>
void combine_rows(IndexedRows to, IndexedRows from, int64_t rows, int64_t length) {
  for (int64_t row = 0; row < rows; ++row) {
    uint8_t* out = to.base + to.offsets[row];
    const uint8_t* in = from.base + from.offsets[row];
    for (int64_t left = length; left > 0; --left, out += to.stride, in += from.stride) {
      T& a = *reinterpret_cast<T*>(out);
      const T b = *reinterpret_cast<const T*>(in);
      if (kOpcode == Opcode::kAdd) a = static_cast<T>(static_cast<Wrapping>(a) + static_cast<Wrapping>(b));
      if (kOpcode == Opcode::kMul) a = static_cast<T>(static_cast<Wrapping>(a) * static_cast<Wrapping>(b));
      if (kOpcode == Opcode::kMin) a = std::isnan(b) ? b : std::min(a, b);
      if (kOpcode == Opcode::kMax) a = std::isnan(b) ? b : std::max(a, b);
    }
  }
}

template <typename T, typename Wrapping>
RowsFunction combiner(Opcode opcode) {
  using enum Opcode;
  if (opcode == kAdd) return combine_rows<T, Wrapping, kAdd>;
  if (opcode == kMul) return combine_rows<T, Wrapping, kMul>;
  return opcode == kMin ? combine_rows<T, Wrapping, kMin> : combine_rows<T, Wrapping, kMax>;
}

// The output is operand 0, and the data or the updates are operand 1.
constexpr int kIndicesOperand = 2;

// The loops of a Gather or Scatter. Batches run along `line`, and each of their items is a `row`. The same
// indices serve again at each place along `repeat`.
struct IndexingLayout {
  IndexingLayout(const Command& command, int indexed_operand)
      : operands{command.output(), command.inputs[0], command.inputs[Gather::kIndices]},
        indexed(indexed_operand),
        outer(loops_over(operands, kCoordinates)) {
    // The walked operand has the sizes of the indices. The other moves along axis n only as they say.
    outer[kIndexed].size = operands[kIndicesOperand].size(kIndexed);
    index_stride = std::exchange(outer[kIndexed].strides[indexed], 0);
    if (outer[kWithinRow].strides[kIndicesOperand] == 0) row = extract_loop(outer, kWithinRow);
    line = extract_loop(outer, outer.back().size > outer[kIndexed].size ? kWithinRow : kIndexed);
    if (outer[kB].strides[kIndicesOperand] == 0) repeat = extract_loop(outer, kB);
  }

  std::array<View, 3> operands;
  int indexed;
  std::vector<Loop> outer;
  Loop line;
  Loop row;
  Loop repeat;
  int64_t index_stride = 0;
};

// Goes through the elements of one operand, and pairs each with the one of the other that the indices name.
class IndexingStep final : public NestStep {
 public:
  IndexingStep(const Site& site, const IndexingLayout& layout, const Shape& extents, RowsFunction function)
      : NestStep(layout.operands, layout.outer),
        extents_(extents),
        function_(function),
        indexed_(layout.indexed),
        index_bytes_(bit_width(layout.operands[kIndicesOperand].type.data) / 8),
        coordinate_stride_(layout.operands[kIndicesOperand].stride(kCoordinates) * index_bytes_),
        index_stride_(layout.index_stride),
        line_(layout.line),
        row_(layout.row),
        repeat_(layout.repeat) {
    constexpr int64_t kBatchElements = 4096;
    const bool gathers = indexed_ == 1;
    kernel = gathers ? "gather" : "scatter";
    if (!gathers) add_reads(*this, {layout.operands[0]});
    const int64_t items = std::clamp<int64_t>(kBatchElements / row_.size, 1, std::min(kBatch, line_.size));
    repeats_ = add_tiles(repeat_, kBatchElements / (items * row_.size));
    tiling_ = add_tiles(line_, items);
    for (int operand = 0; operand < kIndicesOperand; ++operand) {
      for (int64_t item = 0; item < items; ++item) steps_[operand][item] = item * line_.strides[operand];
    }
    // Two updates may name one element, and their order counts, so a scatter stays on one thread.
    split(site.machine(), gathers ? repeats_.tile * items * (4 + row_.size / 4) : 0);
  }

  Status run(const RunContext& context) override {
    bad_ = {};
    LINNET_TRY(NestStep::run(context));
    if (bad_.address == nullptr) return {};
    return fail(ErrorCode::kIndex, "index {} is out of range for an axis of size {}", bad_.index,
                bad_.extent);
  }

 private:
  static constexpr int64_t kBatch = 128;

  // Adds what one coordinate contributes to each offset, and says whether all are in range.
  template <typename Index>
  bool add_coordinate(const uint8_t* at, int64_t extent, int64_t stride, const int64_t* so_far,
                      std::span<int64_t> offsets) {
    const int64_t step = line_.strides[kIndicesOperand];
    for (int64_t& offset : offsets) {
      const int64_t index = *reinterpret_cast<const Index*>(at);
      int64_t position = index;
      if (static_cast<uint64_t>(position) >= static_cast<uint64_t>(extent)) [[unlikely]] {
        if (index >= 0 || index < -extent) return reject({at, index, extent});
        position += extent;
      }
      offset = *so_far++ + position * stride;
      at += step;
    }
    return true;
  }

  void run_at(Cursor& cursor, std::byte* /*scratch*/) override {
    int64_t batch[kBatch];
    const int64_t count = cursor.count(tiling_);
    IndexedRows sides[] = {{cursor.data[0], steps_[0], row_.strides[0]},
                           {cursor.data[1], steps_[1], row_.strides[1]}};
    int64_t stride = index_stride_;
    for (int axis = extents_.rank() - 1; axis >= 0; stride *= extents_[axis--]) {
      const uint8_t* at = cursor.data[kIndicesOperand] + axis * coordinate_stride_;
      const int64_t* so_far = std::exchange(sides[indexed_].offsets, batch);
      const std::span offsets(batch, count);
      if (!(index_bytes_ == sizeof(int32_t)
                ? add_coordinate<int32_t>(at, extents_[axis], stride, so_far, offsets)
                : add_coordinate<int64_t>(at, extents_[axis], stride, so_far, offsets)))
        return;
    }
    for (int64_t again = 0, repeats = cursor.count(repeats_); again < repeats; ++again) {
      const auto side = [&](int i) {
        return IndexedRows{sides[i].base + again * repeat_.strides[i], sides[i].offsets, sides[i].stride};
      };
      function_(side(0), side(1), count, row_.size);
    }
  }

  struct BadIndex {
    const uint8_t* address = nullptr;
    int64_t index = 0;
    int64_t extent = 0;
  };

  // Keeps the index that lies first in memory, so that the error is the same at every thread count.
  bool reject(const BadIndex& bad) {
    const std::scoped_lock lock(mutex_);
    if (bad_.address == nullptr || bad.address < bad_.address) bad_ = bad;
    return false;
  }

  Shape extents_;
  RowsFunction function_;
  int indexed_;
  int64_t index_bytes_;
  int64_t coordinate_stride_;
  int64_t index_stride_;
  Loop line_;
  Loop row_;
  Loop repeat_;
  Tiling repeats_;
  Tiling tiling_;
  // How far each item of a batch lies from the first, in the first two operands, before the indices count.
  int64_t steps_[kIndicesOperand][kBatch];
  std::mutex mutex_;
  BadIndex bad_;
};

}  // namespace

Status add_gather(const Site& site) {
  const Gather& gather = *site.command.as<Gather>();
  const Command& command = site.command;
  if (const auto pattern = find_index_pattern(site.list(), command.output(), command.inputs[Gather::kData],
                                              command.inputs[Gather::kIndices], gather.extents)) {
    return site.add(make_copy_step(site.machine(), pattern->indexed, pattern->walked));
  }
  return site.add(std::make_unique<IndexingStep>(site, IndexingLayout(command, 1), gather.extents,
                                                 mover(command.output().type.data)));
}

Status add_scatter(const Site& site) {
  const Scatter& scatter = *site.command.as<Scatter>();
  const Command& command = site.command;
  const View& updates = command.inputs[Scatter::kUpdates];
  if (updates.element_count() == 0) return {};
  if (!scatter.combine) {
    const auto pattern = find_index_pattern(site.list(), updates, command.output(),
                                            command.inputs[Scatter::kIndices], scatter.extents);
    if (pattern && !pattern->names_an_element_twice) {
      return site.add(make_copy_step(site.machine(), pattern->walked, pattern->indexed));
    }
  }
  const DataType type = command.output().type.data;
  RowsFunction function = mover(type);
  if (scatter.combine && type == DataType::kFloat32) function = combiner<float, float>(*scatter.combine);
  if (scatter.combine && type == DataType::kInt32) function = combiner<int32_t, uint32_t>(*scatter.combine);
  if (scatter.combine && type == DataType::kInt64) function = combiner<int64_t, uint64_t>(*scatter.combine);
  const IndexingLayout layout(command, 0);
  const bool consecutive = layout.row.size == 1 ||
                           (layout.row.strides[0] == sizeof(float) && layout.row.strides[1] == sizeof(float));
  if (scatter.combine == Opcode::kAdd && type == DataType::kFloat32 && consecutive)
    function = kernels<ElementwiseKernels>(site.machine()).add_rows;
  return site.add(std::make_unique<IndexingStep>(site, layout, scatter.extents, function));
}

}  // namespace linnet::cpu
