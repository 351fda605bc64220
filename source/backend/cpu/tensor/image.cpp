// Pool and Resize, a row of the output at a time.
#include "backend/cpu/tensor/image.h"

#include <bit>

#include "backend/cpu/kernels/vector/block.h"
#include "backend/cpu/tensor/commands.h"

namespace linnet::cpu {
namespace {

using namespace image;

// The taps of a window at `origin` that fall before `cell`.
int64_t taps_before(const Window& window, int64_t origin, int64_t cell) {
  return std::min(divide_up(std::max<int64_t>(cell - origin, 0), window.dilation), window.size);
}

void fill_spans(std::span<PoolSpan> spans, const Window& window, Pool::Kind kind, const View& input,
                int axis) {
  int64_t origin = -window.before;
  for (PoolSpan& span : spans) {
    const int64_t skipped = taps_before(window, origin, 0);
    span.inside = taps_before(window, origin, input.size(axis)) - skipped;
    span.offset = span.inside == 0 ? 0 : (origin + skipped * window.dilation) * input.stride(axis);
    const int64_t padded = taps_before(window, origin, input.size(axis) + window.after) -
                           taps_before(window, origin, -window.before);
    span.counted = static_cast<float>(kind == Pool::Kind::kAverageWithPadding ? padded : span.inside);
    origin += window.stride;
  }
}

class PoolStep final : public NestStep {
 public:
  PoolStep(const Site& site, const Pool& pool, const View& input, const View& output, PoolWindows windows)
      : NestStep(std::array{output, input}, row_loops(std::array{output, input})),
        windows_(std::move(windows)) {
    const ImageKernels& table = kernels<ImageKernels>(site.machine(), output.type.data);
    function_ = pool.kind == Pool::Kind::kMax ? table.max_pool : table.average_pool;
    kernel = name_in(output.type.data, pool.kind == Pool::Kind::kMax ? "max pool" : "average pool");
    split(site.machine(), windows_.row_cycles);
  }

 private:
  void run_at(Cursor& cursor, std::byte* /*scratch*/) override {
    function_({windows_.row(cursor.index[kRows]), cursor.data[kInput], cursor.data[kOutput]});
  }

  PoolWindows windows_;
  void (*function_)(const PoolRow&);
};

class ResizeStep final : public NestStep {
 public:
  ResizeStep(const Site& site, const std::vector<View>& views, DataType reals)
      : NestStep(views, row_loops(views)),
        table_(kernels<ImageKernels>(site.machine(), reals)),
        input_(views[kInput]),
        output_(views[kOutput]),
        row_taps_(views[kRowIndices].size(1)),
        column_taps_(views[kColumnIndices].size(1)),
        bytes_(bit_width(input_.type.data) / 8) {
    const bool weighted = views[kRowWeights].present();
    kernel = weighted ? name_in(reals, "interpolate") : "nearest";
    const int64_t input_row = input_.size(kColumns) * input_.size(kChannels);
    const int64_t vectors = output_.size(kColumns) * divide_up(output_.size(kChannels), 8);
    split(site.machine(), size_product(vectors, column_taps_ + 1), weighted ? input_row * bytes_ : 0);
    if (!weighted && doubles_words(site.list(), views[kColumnIndices]))
      interleave_ = kernels<MoveKernels>(site.machine()).transpose[std::countr_zero(sizeof(float))];
  }

 private:
  // Whether each output row is consecutive 32-bit elements, with each of the input's twice. Channels-first
  // networks enlarge their images like that.
  bool doubles_words(const CommandList& list, const View& table) const {
    if (bytes_ != sizeof(float) || output_.size(kChannels) != 1 || input_.stride(kColumns) != 1 ||
        output_.stride(kColumns) != 1 || table.size(0) % 2 != 0 || !list.is_constant(table))
      return false;
    const auto* columns = reinterpret_cast<const int32_t*>(list.buffer(table).data.data()) + table.offset;
    int64_t column = 0;
    while (column < table.size(0) && columns[column] == column / 2) ++column;
    return column == table.size(0);
  }

  void run_at(Cursor& cursor, std::byte* scratch) override {
    const int64_t channels = output_.size(kChannels);
    const int32_t* rows = cursor.at<int32_t>(kRowIndices);
    const int32_t* columns = cursor.at<int32_t>(kColumnIndices);
    if (interleave_ != nullptr) {
      static constexpr BlockOperation kPairs{.row_strides = {2 * sizeof(float), sizeof(float)},
                                             .column_strides = {sizeof(float), 0}};
      return interleave_(
          kPairs, {output_.size(kColumns) / 2,
                   2,
                   {cursor.data[kOutput], cursor.data[kInput] + *rows * input_.stride(kRows) * bytes_}});
    }
    if (cursor.data[kRowWeights] == nullptr) {
      return table_.pick(cursor.data[kInput] + *rows * input_.stride(kRows) * bytes_, cursor.data[kOutput],
                         columns, output_.size(kColumns), channels * bytes_, input_.stride(kColumns) * bytes_,
                         output_.stride(kColumns) * bytes_);
    }
    // Blending whole rows first fills every vector, however few the channels.
    table_.blend({cursor.data[kInput], scratch, rows, cursor.at<float>(kRowWeights), row_taps_, 1,
                  input_.size(kColumns) * channels, input_.stride(kRows), 0});
    table_.blend({scratch, cursor.data[kOutput], columns, cursor.at<float>(kColumnWeights), column_taps_,
                  output_.size(kColumns), channels, channels, output_.stride(kColumns)});
  }

  const ImageKernels& table_;
  View input_;
  View output_;
  int64_t row_taps_;
  int64_t column_taps_;
  int64_t bytes_;
  BlockKernel interleave_ = nullptr;
};

}  // namespace

std::vector<Loop> image::row_loops(std::span<const View> operands) {
  std::vector<Loop> loops = loops_over(operands.first(kInput + 1), kColumns);
  loops[kRows].strides[kInput] = 0;
  for (const size_t table : {kRowIndices, kRowWeights}) {
    if (table >= operands.size() || !operands[table].present()) continue;
    loops[kRows].strides[table] =
        static_cast<int64_t>(byte_size(operands[table].type.data, operands[table].size(1)));
  }
  return loops;
}

Result<PoolWindows> PoolWindows::create(const Pool& pool, const View& input, const View& output,
                                        MemoryBudget* budget) {
  LINNET_ASSIGN(Allocation memory,
                Allocation::create((output.size(kRows) + output.size(kColumns)) * sizeof(PoolSpan), budget));
  const std::span rows(memory.as<PoolSpan>(), output.size(kRows));
  const std::span columns(rows.data() + rows.size(), output.size(kColumns));
  fill_spans(rows, pool.rows, pool.kind, input, kRows);
  fill_spans(columns, pool.columns, pool.kind, input, kColumns);
  // A dilation beyond the input is never stepped over, and could overflow.
  const auto step = [&](const Window& window, int axis) {
    return std::min(window.dilation, input.size(axis)) * input.stride(axis);
  };
  const int64_t vectors = output.size(kColumns) * divide_up(output.size(kChannels), 8);
  return PoolWindows{.shared = {.columns = columns.data(),
                                .width = output.size(kColumns),
                                .channels = output.size(kChannels),
                                .row_step = step(pool.rows, kRows),
                                .column_step = step(pool.columns, kColumns),
                                .output_stride = output.stride(kColumns)},
                     .rows = rows.data(),
                     .row_cycles = size_product(vectors, size_product(pool.rows.size, pool.columns.size)),
                     .memory = std::move(memory)};
}

Status add_pool(const Site& site) {
  const Pool& pool = *site.command.as<Pool>();
  const View& given = site.command.inputs[0];
  const View& wanted = site.command.output();
  const DataType reals = site.reals_for(std::array{given, wanted});
  const View input = site.input_as(reals, given, is_consecutive(given, kChannels));
  const View output = site.output_as(reals, wanted, is_consecutive(wanted, kChannels));
  LINNET_ASSIGN(PoolWindows windows, PoolWindows::create(pool, input, output, site.list().budget()));
  return site.add(std::make_unique<PoolStep>(site, pool, input, output, std::move(windows)));
}

Status add_resize(const Site& site) {
  std::vector<View> views{site.command.output()};
  views.insert(views.end(), site.command.inputs.begin(), site.command.inputs.end());
  View& input = views[kInput];
  View& output = views[kOutput];
  const DataType reals = site.reals_for(std::array{input, output});
  if (site.command.inputs[Resize::kRowWeights].present()) {
    input = site.input_as(reals, input, input.at(kBatch, 0).at(0, 0).is_dense());
    output = site.output_as(reals, output, is_consecutive(output, kChannels));
  } else {
    input = site.input(input, is_consecutive(input, kChannels));
    output = site.output(output, is_consecutive(output, kChannels));
  }
  return site.add(std::make_unique<ResizeStep>(site, views, reals));
}

}  // namespace linnet::cpu
