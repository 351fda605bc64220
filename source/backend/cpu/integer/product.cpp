// 8-bit MatMul and Conv as steps: packing, blocking for the caches, and sharing among threads.
#include "backend/cpu/kernels/integer/product.h"

#include <cstring>

#include "backend/cpu/integer/problem.h"
#include "backend/cpu/integer/residual.h"
#include "backend/cpu/kernels/amx/product.h"
#include "backend/cpu/work_split.h"
#include "base/cpu.h"

namespace linnet::cpu::integer {
namespace {

// The kernel that multiplies, and what it asks of its operands.
struct Multiplier {
  const char* name;
  void (*multiply)(const ByteRows& rows, const uint8_t* panels, const Sink& sink);
  int64_t tile_rows;
  int64_t pitch;
  // A rough speed, for deciding whether threads pay.
  int64_t multiply_adds_per_cycle;
  // Whether rows gain from staying in the first-level cache.
  bool reuses_rows;
};

Multiplier choose_multiplier(Isa isa, [[maybe_unused]] int64_t rows, int64_t depth) {
  const auto& vector = kernels<ProductKernels>(isa);
  const int64_t pitch = round_up(depth, vector.step_depth);
#if defined(__x86_64__)
  // With fewer, most of a tile would be padding, and moving its sums costs more than VNNI takes in all.
  constexpr int64_t kLeastRows = 8;
  constexpr int64_t kLeastDepth = 40;
  if (isa == Isa::kAmx && rows >= kLeastRows && depth >= kLeastDepth && allow_amx()) {
    return {.name = "int8 gemm amx",
            .multiply = amx::kAmxKernels.multiply,
            .tile_rows = AmxKernels::kTileRows,
            .pitch = pitch <= AmxKernels::kTileDepth ? pitch : round_up(depth, AmxKernels::kTileDepth),
            .multiply_adds_per_cycle = 256,
            .reuses_rows = false};
  }
#endif
  return {.name = "int8 gemm",
          .multiply = vector.multiply,
          .tile_rows = vector.tile_rows,
          .pitch = pitch,
          .multiply_adds_per_cycle = 32,
          .reuses_rows = true};
}

// Where a layer's packed weights lie, and how to make them.
class Panels {
 public:
  Panels(const ProductKernels& kernels, const Filters& filters, int64_t row_pitch)
      : pitch(row_pitch),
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
  ProductStep(const Lowering& lowering, const Problem& problem, const Filters& filters,
              const std::optional<Residual>& residual)
      : kernels_(kernels<ProductKernels>(lowering.isa())),
        multiplier_(choose_multiplier(lowering.isa(), problem.output.size(0), filters.depth())),
        panels_(kernels_, filters, multiplier_.pitch),
        unfolding_{image_of(problem.input, kernels_.signed_inputs), problem.input.stride(kBatch),
                   problem.rows, problem.columns, problem.transposed},
        sink_(filters.sink()),
        input_{problem.input.buffer, problem.input.offset, problem.input_group_stride},
        output_{problem.output.buffer, problem.output.offset * sink_.element_bytes,
                problem.output_group_stride * sink_.element_bytes},
        input_bytes_(static_cast<int64_t>(lowering.list().buffer(problem.input).bytes)),
        pixels_(problem.output.size(0)),
        depth_(filters.depth()),
        sums_rows_(filters.has_zero_points()),
        residual_(residual) {
    kernel = multiplier_.name;
    sink_.pixel_stride = problem.output.stride(0) * sink_.element_bytes;
    add_reads(*this, {problem.input});
    commands = {lowering.position()};
    if (residual_) {
      residual_->add_to(*this);
    } else {
      add_writes(*this, {problem.output});
    }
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
    LINNET_ASSIGN(packed_, filters.pack(lowering, message("int8 panels of depth {}", panels_.pitch), bytes,
                                        [&](std::byte* packed) {
                                          panels_.pack(lowering.schedule.environment().pool, filters, zero(),
                                                       packed, spare.data());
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
    const int64_t tile = multiplier_.tile_rows;
    const bool panels_stay = panels_.per_group * panels_.bytes <= static_cast<int64_t>(caches.level2 / 2);
    const auto budget =
        static_cast<int64_t>(panels_stay && multiplier_.reuses_rows ? caches.level1 / 2 : caches.level2 / 4);
    constexpr int64_t kLeastTiles = 4;
    const int64_t held_channels = residual_ ? sink_.channels : 0;
    const int64_t row_bytes = panels_.pitch + std::max<int64_t>(held_channels, kAlignment);
    block_rows_ = std::min(std::max(budget / row_bytes / tile, kLeastTiles) * tile, round_up(pixels_, tile));
    divides_rows_ = pixels_ >= sink_.channels;
    group_units_ = divides_rows_ ? divide_up(pixels_, tile) : panels_.per_group;
    const int64_t outputs = divides_rows_ ? tile * sink_.channels : pixels_ * kernels_.tile_columns;
    const int64_t speed = multiplier_.multiply_adds_per_cycle;
    split_ = WorkSplit(threads, panels_.count / panels_.per_group * group_units_,
                       size_product(outputs, panels_.pitch + speed) / speed);
    sums_offset_ = round_up(block_rows_ * panels_.pitch + kRowSlack, kAlignment);
    held_offset_ = sums_offset_ + round_up(block_rows_ * sizeof(int32_t), kAlignment);
    thread_bytes_ = held_offset_ + round_up(block_rows_ * held_channels, kAlignment);
    scratch_bytes = thread_bytes_ * (split_.parallel() ? threads : 1);
  }

  void run_units(const RunContext& context, const uint8_t* packed, int64_t group, int64_t begin, int64_t end,
                 std::byte* scratch) const {
    Unfolding unfolding = unfolding_;
    const auto* input = reinterpret_cast<const uint8_t*>(context.buffers[input_.buffer]);
    unfolding.image.data = input + input_.offset + group * input_.group_stride;
    unfolding.image.end = input + input_bytes_;
    packed += group * panels_.per_group * panels_.bytes;
    Sink sink = sink_;
    int64_t row = 0;
    int64_t last_row = pixels_;
    int64_t column = 0;
    if (divides_rows_) {
      row = begin * multiplier_.tile_rows;
      last_row = std::min(end * multiplier_.tile_rows, pixels_);
    } else {
      packed += begin * panels_.bytes;
      column = begin * kernels_.tile_columns;
      sink.channels = std::min(end * kernels_.tile_columns, sink.channels) - column;
    }
    for (; row < last_row; row += block_rows_) {
      const ByteRows rows{reinterpret_cast<uint8_t*>(scratch), std::min(block_rows_, last_row - row), depth_,
                          panels_.pitch,
                          sums_rows_ ? reinterpret_cast<int32_t*>(scratch + sums_offset_) : nullptr};
      kernels_.unfold(unfolding, row, rows);
      const int64_t first =
          group * output_.group_stride + row * sink.pixel_stride + column * sink.element_bytes;
      sink.data = reinterpret_cast<uint8_t*>(
          residual_ ? scratch + held_offset_ : context.buffers[output_.buffer] + output_.offset + first);
      multiplier_.multiply(rows, packed, sink);
      if (residual_) residual_->apply(context, sink, rows.count, first);
    }
  }

  const ProductKernels& kernels_;
  Multiplier multiplier_;
  Panels panels_;
  Unfolding unfolding_;
  Sink sink_;
  Origin input_;
  Origin output_;
  int64_t input_bytes_;
  int64_t pixels_;
  int64_t depth_;
  bool sums_rows_;
  // If there is one, each block of products is held in the scratch space until it has been applied.
  std::optional<Residual> residual_;

  bool divides_rows_ = false;
  int64_t group_units_ = 0;
  int64_t block_rows_ = 0;
  WorkSplit split_;
  size_t sums_offset_ = 0;
  size_t held_offset_ = 0;
  size_t thread_bytes_ = 0;

  SharedBytes packed_;
  // Weights that are not constants are packed into the scratch space at the start of each run.
  std::unique_ptr<Filters> changing_filters_;
  size_t packed_offset_ = 0;
};

}  // namespace

Status lower_product(const Lowering& lowering) {
  const Problem problem = problem_of(lowering);
  LINNET_TRY(lowering.list().status());
  const Filters filters(lowering.command, lowering.list(), problem.weights);
  const bool can_fuse = filters.constant() && problem.weights.size(Filters::kGroup) == 1;
  auto step = std::make_unique<ProductStep>(
      lowering, problem, filters, can_fuse ? Residual::after(lowering, problem.output) : std::nullopt);
  LINNET_TRY(step->prepare(lowering, filters));
  lowering.schedule.add(lowering.position(), std::move(step));
  return {};
}

}  // namespace linnet::cpu::integer
