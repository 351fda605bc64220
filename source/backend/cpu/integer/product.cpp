// 8-bit MatMul and Conv as steps: packing, blocking for the caches, and sharing among threads.
#include "backend/cpu/kernels/integer/product.h"

#include <cstring>

#include "backend/cpu/integer/filters.h"
#include "backend/cpu/work_split.h"
#include "base/cpu.h"
#include "geometry/shapes.h"

namespace linnet::cpu::integer {
namespace {

// A rough speed, for deciding whether threads pay.
constexpr int64_t kMultiplyAddsPerCycle = 32;

// Independent products, one per group of a convolution or batch of a MatMul, that differ only in where
// their operands start.
struct Problem {
  // [N, H, W, C] and [pixels, channels], for the first group.
  View input;
  View output;
  // With Filters' axes.
  View weights;
  int64_t input_group_stride;
  int64_t output_group_stride;
  Slide rows{1, 1, 1, 0, 1};
  Slide columns{1, 1, 1, 0, 1};
  bool transposed = false;
};

View shaped_output(const Lowering& lowering, const Shape& shape) {
  const View& view = lowering.command.output();
  return *lowering.output(view, view.reshaped(shape) && is_consecutive(view, -1)).reshaped(shape);
}

// Rows of a matrix are one line of an image.
void set_line(Problem& problem, const View& matrix) {
  problem.input = matrix.with_axis_inserted(0).with_axis_inserted(0);
  problem.columns.outputs = matrix.size(0);
}

Problem matmul_problem(const Lowering& lowering) {
  const View& given = lowering.command.inputs[kWeights];
  const int64_t depth = given.size(-2);
  const int64_t filters = given.size(-1);
  const int64_t groups = given.element_count() / (depth * filters);
  const int64_t rows = lowering.command.output().element_count() / (groups * filters);
  const Shape matrices{groups, depth, filters};
  const View weights = *lowering.input(given, given.reshaped(matrices).has_value()).reshaped(matrices);
  const View input = shaped_input(lowering, lowering.command.inputs[kInput], {groups, rows, depth});
  const View output = shaped_output(lowering, {groups, rows, filters});
  Problem problem{.output = output.at(0, 0),
                  .weights = weights.permuted({0, 2, 1}).with_axis_inserted(2).with_axis_inserted(2),
                  .input_group_stride = input.stride(0),
                  .output_group_stride = output.stride(0)};
  set_line(problem, input.at(0, 0));
  return problem;
}

Problem conv_problem(const Lowering& lowering, const Conv& conv) {
  const View& weights = lowering.command.inputs[kWeights];
  const Shape& shape = lowering.command.output().shape;
  const int64_t filters = shape[kChannels] / conv.groups;
  const int64_t channels = weights.size(kChannels);
  const int64_t pixels = shape.element_count() / shape[kChannels];
  const View& given = lowering.command.inputs[kInput];
  const auto slide = [&](const Window& window, int axis) {
    return Slide{window.size, window.stride, window.dilation, window.before, shape[axis]};
  };
  Problem problem{.output = shaped_output(lowering, {pixels, shape[kChannels]}).sliced(1, 0, filters),
                  .weights = *weights.reshaped(joined({conv.groups}, with_size(weights.shape, 0, filters))),
                  .input_group_stride = channels,
                  .output_group_stride = filters};
  const View input = shaped_input(lowering, given, given.shape).sliced(kChannels, 0, channels);
  const bool pointwise = conv.rows == Window{} && conv.columns == Window{} &&
                         with_size(input.shape, kChannels, shape[kChannels]) == shape;
  if (const std::optional<View> matrix = pointwise ? input.reshaped({pixels, channels}) : std::nullopt) {
    set_line(problem, *matrix);
  } else {
    problem.input = input;
    problem.rows = slide(conv.rows, kRows);
    problem.columns = slide(conv.columns, kColumns);
    problem.transposed = conv.transposed;
  }
  return problem;
}

// Where a layer's packed weights lie, and how to make them.
class Panels {
 public:
  Panels(const ProductKernels& kernels, const Filters& filters)
      : pitch(round_up(filters.depth(), kernels.step_depth)),
        bytes(kernels.panel_bytes(pitch)),
        per_group(divide_up(filters.weights().size(Filters::kFilter), kernels.tile_columns)),
        count(per_group * filters.weights().size(Filters::kGroup)),
        kernels_(kernels) {}

  // For each thread.
  size_t spare_bytes() const {
    return round_up<size_t>(pitch * kernels_.tile_columns + kRowSlack, kAlignment);
  }

  void pack(ThreadPool& pool, const Filters& filters, uint8_t zero, std::byte* panels,
            std::byte* spare) const {
    WorkSplit(pool.threads(), count, bytes).run(pool, [&](int64_t begin, int64_t end, int thread) {
      auto* rows = reinterpret_cast<int8_t*>(spare + thread * spare_bytes());
      // Each panel's filters overwrite the last one's, and leave the padding alone.
      std::memset(rows, 0, spare_bytes());
      for (int64_t index = begin; index < end; ++index)
        pack_one(filters, zero, index, rows, panels + index * bytes);
    });
  }

  // Panels hold an index, which cannot be trusted if they may have come from a file.
  Status check_cached(const std::byte* panels, const std::string& folder) const {
    for (int64_t index = 0; !folder.empty() && index < count; ++index) {
      if (kernels_.is_safe(reinterpret_cast<const uint8_t*>(panels + index * bytes), pitch)) continue;
      return fail(ErrorCode::kIo, "the cache folder {} holds a forged file; empty it", Quoted{folder});
    }
    return {};
  }

  const int64_t pitch;
  const int64_t bytes;
  const int64_t per_group;
  const int64_t count;

 private:
  void pack_one(const Filters& filters, uint8_t zero, int64_t index, int8_t* rows, std::byte* panel) const {
    const int64_t width = kernels_.tile_columns;
    const int64_t group = index / per_group;
    const int64_t first = index % per_group * width;
    const int64_t present = std::min(width, filters.weights().size(Filters::kFilter) - first);
    std::memset(rows + present * pitch, 0, (width - present) * pitch);
    std::memset(panel, 0, kChannelTermCount * width * sizeof(int32_t));
    for (int64_t i = 0; i < present; ++i) {
      filters.read(group, first + i, rows + i * pitch);
      filters.write_terms(group, first + i, panel, i, width);
    }
    kernels_.pack(rows, pitch, zero, reinterpret_cast<uint8_t*>(panel));
  }

  const ProductKernels& kernels_;
};

class ProductStep final : public Step {
 public:
  ProductStep(const Lowering& lowering, const Problem& problem, const Filters& filters)
      : kernels_(kernels<ProductKernels>(lowering.isa())),
        panels_(kernels_, filters),
        unfolding_{image_of(problem.input, kernels_.signed_inputs), problem.input.stride(kBatch),
                   problem.rows, problem.columns, problem.transposed},
        sink_(filters.sink()),
        input_{problem.input.buffer, problem.input.offset, problem.input_group_stride},
        output_{problem.output.buffer, problem.output.offset * sink_.element_bytes,
                problem.output_group_stride * sink_.element_bytes},
        input_bytes_(static_cast<int64_t>(lowering.list().buffer(problem.input).bytes)),
        pixels_(problem.output.size(0)),
        depth_(filters.depth()),
        sums_rows_(filters.has_zero_points()) {
    kernel = "int8 gemm";
    sink_.pixel_stride = problem.output.stride(0) * sink_.element_bytes;
    add_reads(*this, {problem.input});
    add_writes(*this, {problem.output});
    divide_work(lowering.threads());
  }

  Status prepare(const Lowering& lowering, const Filters& filters) {
    const size_t bytes = std::min(size_product(panels_.count, panels_.bytes), kMaxElements);
    const size_t spare_bytes = panels_.spare_bytes() * lowering.threads();
    if (!filters.constant()) {
      changing_filters_ = std::make_unique<Filters>(filters);
      add_reads(*this, {filters.weights(), filters.bias()});
      packed_offset_ = scratch_bytes;
      scratch_bytes += bytes + spare_bytes;
      return {};
    }
    LINNET_ASSIGN(const Allocation spare, Allocation::create(spare_bytes));
    LINNET_ASSIGN(packed_, filters.pack(lowering, kernel, bytes, [&](std::byte* packed) {
      panels_.pack(lowering.schedule.environment().pool, filters, zero(), packed, spare.data());
    }));
    return panels_.check_cached(packed_.data(), lowering.schedule.environment().options.cache_dir);
  }

  Status run(const RunContext& context) override {
    const std::byte* packed = packed_.data();
    if (changing_filters_) {
      std::byte* fresh = context.scratch + packed_offset_;
      changing_filters_->follow(context);
      panels_.pack(context.pool, *changing_filters_, zero(), fresh, fresh + panels_.count * panels_.bytes);
      packed = fresh;
    }
    split_.run(context.pool, [&](int64_t begin, int64_t end, int thread) {
      for (int64_t group = begin / group_units_; group * group_units_ < end; ++group) {
        const int64_t start = group * group_units_;
        run_units(context, reinterpret_cast<const uint8_t*>(packed), group,
                  std::max(begin - start, int64_t{0}), std::min(end - start, group_units_),
                  context.scratch + thread * thread_bytes_);
      }
    });
    return {};
  }

 private:
  // In bytes.
  struct Origin {
    BufferId buffer;
    int64_t offset;
    int64_t group_stride;
  };

  uint8_t zero() const { return unfolding_.image.zero ^ unfolding_.image.flip; }

  // A block of rows meets every panel in turn. If the panels stay in the second cache the block can be small
  // enough for the first; otherwise it is as large as the second allows, to read them seldom. Threads divide
  // whichever operand is larger, and share the other.
  void divide_work(int threads) {
    const CacheSizes& caches = cache_sizes();
    const int64_t tile = kernels_.tile_rows;
    const bool panels_stay = panels_.per_group * panels_.bytes <= static_cast<int64_t>(caches.level2 / 2);
    const auto budget = static_cast<int64_t>(panels_stay ? caches.level1 / 2 : caches.level2 / 4);
    constexpr int64_t kLeastTiles = 4;
    const int64_t row_bytes = panels_.pitch + static_cast<int64_t>(kAlignment);
    block_rows_ = std::min(std::max(budget / row_bytes / tile, kLeastTiles) * tile, round_up(pixels_, tile));
    divides_rows_ = pixels_ >= sink_.channels;
    group_units_ = divides_rows_ ? divide_up(pixels_, tile) : panels_.per_group;
    const int64_t outputs = divides_rows_ ? tile * sink_.channels : pixels_ * kernels_.tile_columns;
    split_ = WorkSplit(threads, panels_.count / panels_.per_group * group_units_,
                       size_product(outputs, panels_.pitch + kMultiplyAddsPerCycle) / kMultiplyAddsPerCycle);
    sums_offset_ = round_up(block_rows_ * panels_.pitch + kRowSlack, kAlignment);
    thread_bytes_ = sums_offset_ + round_up(block_rows_ * sizeof(int32_t), kAlignment);
    scratch_bytes = thread_bytes_ * (split_.parallel() ? threads : 1);
  }

  void run_units(const RunContext& context, const uint8_t* packed, int64_t group, int64_t begin, int64_t end,
                 std::byte* scratch) const {
    Unfolding unfolding = unfolding_;
    const auto* input = reinterpret_cast<const uint8_t*>(context.buffers[input_.buffer]);
    unfolding.image.data = input + input_.offset + group * input_.group_stride;
    unfolding.image.end = input + input_bytes_;
    auto* output = reinterpret_cast<uint8_t*>(context.buffers[output_.buffer]) + output_.offset +
                   group * output_.group_stride;
    packed += group * panels_.per_group * panels_.bytes;
    Sink sink = sink_;
    int64_t row = 0;
    int64_t last_row = pixels_;
    if (divides_rows_) {
      row = begin * kernels_.tile_rows;
      last_row = std::min(end * kernels_.tile_rows, pixels_);
    } else {
      packed += begin * panels_.bytes;
      output += begin * kernels_.tile_columns * sink.element_bytes;
      sink.channels = std::min(end * kernels_.tile_columns, sink.channels) - begin * kernels_.tile_columns;
    }
    for (; row < last_row; row += block_rows_) {
      const ByteRows rows{reinterpret_cast<uint8_t*>(scratch), std::min(block_rows_, last_row - row), depth_,
                          panels_.pitch,
                          sums_rows_ ? reinterpret_cast<int32_t*>(scratch + sums_offset_) : nullptr};
      kernels_.unfold(unfolding, row, rows);
      sink.data = output + row * sink.pixel_stride;
      kernels_.multiply(rows, packed, sink);
    }
  }

  const ProductKernels& kernels_;
  Panels panels_;
  Unfolding unfolding_;
  Sink sink_;
  Origin input_;
  Origin output_;
  int64_t input_bytes_;
  int64_t pixels_;
  int64_t depth_;
  bool sums_rows_;

  bool divides_rows_ = false;
  int64_t group_units_ = 0;
  int64_t block_rows_ = 0;
  WorkSplit split_;
  size_t sums_offset_ = 0;
  size_t thread_bytes_ = 0;

  SharedBytes packed_;
  // Weights that are not constants are packed into the scratch space at the start of each run.
  std::unique_ptr<Filters> changing_filters_;
  size_t packed_offset_ = 0;
};

Problem problem_of(const Lowering& lowering) {
  if (const auto* conv = lowering.command.as<Conv>()) return conv_problem(lowering, *conv);
  const auto* depthwise = lowering.command.as<DepthwiseConv>();
  if (depthwise == nullptr) return matmul_problem(lowering);
  return conv_problem(lowering,
                      {depthwise->rows, depthwise->columns, lowering.command.output().size(kChannels)});
}

}  // namespace

Status lower_product(const Lowering& lowering) {
  const Problem problem = problem_of(lowering);
  LINNET_TRY(lowering.list().status());
  const Filters filters(lowering.command, lowering.list(), problem.weights);
  auto step = std::make_unique<ProductStep>(lowering, problem, filters);
  LINNET_TRY(step->prepare(lowering, filters));
  lowering.add(std::move(step));
  return {};
}

}  // namespace linnet::cpu::integer
