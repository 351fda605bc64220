// Pool and Resize, a row of the output at a time.
#include "backend/cpu/kernels/vector/image.h"

#include "backend/cpu/vector/commands.h"
#include "backend/cpu/vector/loop_nest.h"

namespace linnet::cpu {
namespace {

enum Axis { kBatch, kRows, kColumns, kChannels };
enum Operand { kOutput, kInput };

// Loops over the batch and the output's rows. Only the output moves with the row.
std::vector<Loop> row_loops(const View& output, const View& input) {
  std::vector<Loop> loops = loops_over(std::array{output, input}, kColumns);
  loops[kRows].strides[kInput] = 0;
  return loops;
}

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
  // `spans` has room for one per row and one per column of the output.
  PoolStep(const Lowering& lowering, const Pool& pool, const View& input, const View& output,
           Allocation spans)
      : NestStep(std::array{output, input}, row_loops(output, input)), spans_(std::move(spans)) {
    const std::span rows(spans_.as<PoolSpan>(), output.size(kRows));
    const std::span columns(rows.data() + rows.size(), output.size(kColumns));
    fill_spans(rows, pool.rows, pool.kind, input, kRows);
    fill_spans(columns, pool.columns, pool.kind, input, kColumns);
    // A dilation beyond the input is never stepped over, and could overflow.
    const auto step = [&](const Window& window, int axis) {
      return std::min(window.dilation, input.size(axis)) * input.stride(axis);
    };
    row_ = {.columns = columns.data(),
            .width = output.size(kColumns),
            .channels = output.size(kChannels),
            .row_step = step(pool.rows, kRows),
            .column_step = step(pool.columns, kColumns),
            .output_stride = output.stride(kColumns)};
    const ImageKernels& table = kernels<ImageKernels>(lowering.isa());
    function_ = pool.kind == Pool::Kind::kMax ? table.max_pool : table.average_pool;
    kernel = pool.kind == Pool::Kind::kMax ? "max pool" : "average pool";
    const int64_t cells = size_product(pool.rows.size, pool.columns.size);
    split(lowering.threads(), size_product(row_.width * divide_up(row_.channels, 8), cells));
  }

 private:
  void run_at(Cursor& cursor, std::byte* /*scratch*/) override {
    PoolRow row = row_;
    row.input = cursor.at<float>(kInput);
    row.output = cursor.at<float>(kOutput);
    row.rows = spans_.as<PoolSpan>()[cursor.index[kRows]];
    function_(row);
  }

  Allocation spans_;
  PoolRow row_;
  void (*function_)(const PoolRow&);
};

// The tables follow the output and the input as operands.
class ResizeStep final : public NestStep {
 public:
  ResizeStep(const Lowering& lowering, const std::vector<View>& views)
      : NestStep(views, table_loops(views)),
        table_(kernels<ImageKernels>(lowering.isa())),
        input_(views[kInput]),
        output_(views[kOutput]),
        row_taps_(views[kRowIndices].size(1)),
        column_taps_(views[kColumnIndices].size(1)),
        bytes_(bit_width(input_.type.data) / 8) {
    const bool weighted = views[kRowWeights].present();
    kernel = weighted ? "interpolate" : "nearest";
    const int64_t input_row = input_.size(kColumns) * input_.size(kChannels);
    const int64_t vectors = output_.size(kColumns) * divide_up(output_.size(kChannels), 8);
    split(lowering.threads(), size_product(vectors, column_taps_ + 1),
          weighted ? input_row * sizeof(float) : 0);
  }

 private:
  enum Table { kRowIndices = kInput + 1, kColumnIndices, kRowWeights, kColumnWeights };

  static std::vector<Loop> table_loops(const std::vector<View>& views) {
    std::vector<Loop> loops = row_loops(views[kOutput], views[kInput]);
    const int64_t taps = views[kRowIndices].size(1);
    loops[kRows].strides[kRowIndices] = taps * static_cast<int64_t>(sizeof(int32_t));
    if (views[kRowWeights].present())
      loops[kRows].strides[kRowWeights] = taps * static_cast<int64_t>(sizeof(float));
    return loops;
  }

  void run_at(Cursor& cursor, std::byte* scratch) override {
    const int64_t channels = output_.size(kChannels);
    const int32_t* rows = cursor.at<int32_t>(kRowIndices);
    const int32_t* columns = cursor.at<int32_t>(kColumnIndices);
    if (cursor.data[kRowWeights] == nullptr) {
      return table_.pick(cursor.data[kInput] + *rows * input_.stride(kRows) * bytes_, cursor.data[kOutput],
                         columns, output_.size(kColumns), channels * bytes_, input_.stride(kColumns) * bytes_,
                         output_.stride(kColumns) * bytes_);
    }
    // Blending whole rows first fills every vector, however few the channels.
    auto* blended = reinterpret_cast<float*>(scratch);
    table_.blend({cursor.at<float>(kInput), blended, rows, cursor.at<float>(kRowWeights), row_taps_, 1,
                  input_.size(kColumns) * channels, input_.stride(kRows), 0});
    table_.blend({blended, cursor.at<float>(kOutput), columns, cursor.at<float>(kColumnWeights), column_taps_,
                  output_.size(kColumns), channels, channels, output_.stride(kColumns)});
  }

  const ImageKernels& table_;
  View input_;
  View output_;
  int64_t row_taps_;
  int64_t column_taps_;
  int64_t bytes_;
};

}  // namespace

Status lower_pool(const Lowering& lowering, const Pool& pool) {
  const View& given = lowering.command.inputs[0];
  const View& wanted = lowering.command.output();
  const View input = lowering.float_input(given, is_consecutive(given, kChannels));
  const View output = lowering.float_output(wanted, is_consecutive(wanted, kChannels));
  LINNET_ASSIGN(Allocation spans,
                Allocation::create((output.size(kRows) + output.size(kColumns)) * sizeof(PoolSpan),
                                   lowering.list().budget()));
  lowering.add(std::make_unique<PoolStep>(lowering, pool, input, output, std::move(spans)));
  return {};
}

void lower_resize(const Lowering& lowering) {
  std::vector<View> views{lowering.command.output()};
  views.insert(views.end(), lowering.command.inputs.begin(), lowering.command.inputs.end());
  View& input = views[kInput];
  View& output = views[kOutput];
  if (lowering.command.inputs[Resize::kRowWeights].present()) {
    input = lowering.float_input(input, input.at(kBatch, 0).at(0, 0).is_dense());
    output = lowering.float_output(output, is_consecutive(output, kChannels));
  } else {
    input = lowering.input(input, is_consecutive(input, kChannels));
    output = lowering.output(output, is_consecutive(output, kChannels));
  }
  lowering.add(std::make_unique<ResizeStep>(lowering, views));
}

}  // namespace linnet::cpu
