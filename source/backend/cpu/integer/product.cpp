// 8-bit MatMul and Conv as steps: packing, blocking for the caches, and sharing among threads.
#include "backend/cpu/kernels/integer/product.h"

#include <cstring>

#include "backend/cpu/blocked_step.h"
#include "backend/cpu/integer/problem.h"
#include "backend/cpu/integer/residual.h"
#include "backend/cpu/kernels/amx/product.h"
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

class ProductStep final : public BlockedStep {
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
    divide_work(lowering.schedule);
  }

  Status pack(const Lowering& lowering, const Filters& filters) {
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
    if (changing_filters_) {
      std::byte* fresh = context.scratch + packed_offset_;
      changing_filters_->follow(context);
      panels_.pack(context.pool, *changing_filters_, zero(), fresh, fresh + panels_.count * panels_.bytes);
    }
    return BlockedStep::run(context);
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
  // the rows unless there are very few, because each then finds its inputs in its own cache.
  void divide_work(Schedule& schedule) {
    const CacheSizes& caches = cache_sizes();
    const int64_t tile = multiplier_.tile_rows;
    const bool panels_stay = panels_.per_group * panels_.bytes <= static_cast<int64_t>(caches.level2 / 2);
    const auto budget =
        static_cast<int64_t>(panels_stay && multiplier_.reuses_rows ? caches.level1 / 2 : caches.level2 / 4);
    constexpr int64_t kLeastTiles = 4;
    constexpr int64_t kLeastSharedTiles = 6;
    const int64_t held_channels = residual_ ? sink_.channels : 0;
    const int64_t row_bytes = panels_.pitch + std::max<int64_t>(held_channels, kAlignment);
    const int64_t groups = panels_.count / panels_.per_group;
    const int threads = schedule.threads();
    tiles_ = std::max<int64_t>(pixels_ / tile, 1);
    blocks_ = divide_up(tiles_, std::max(budget / row_bytes / tile, kLeastTiles));
    if (groups == 1 && tiles_ >= kLeastSharedTiles * threads) blocks_ = round_up(blocks_, threads);

    const int64_t most_rows = round_up(pixels_ - first_row(blocks_ - 1), tile);
    ScratchLayout scratch;
    scratch.add<uint8_t>(most_rows * panels_.pitch + kRowSlack);
    sums_offset_ = scratch.add<int32_t>(most_rows);
    held_offset_ = scratch.add<uint8_t>(most_rows * held_channels);
    const int64_t speed = multiplier_.multiply_adds_per_cycle;
    set_grid(schedule, groups * blocks_, panels_.per_group,
             size_product(pixels_ / blocks_ * kernels_.tile_columns, panels_.pitch + speed) / speed, scratch);
  }

  // Blocks are whole tiles. The last is the largest, and also has the rows that are left over.
  int64_t first_row(int64_t block) const {
    if (block == 0) return 0;
    return block == blocks_ ? pixels_ : tiles_ * block / blocks_ * multiplier_.tile_rows;
  }

  ByteRows rows_of(int64_t block, float* scratch) const {
    return {reinterpret_cast<uint8_t*>(scratch), first_row(block + 1) - first_row(block), depth_,
            panels_.pitch, sums_rows_ ? reinterpret_cast<int32_t*>(scratch) + sums_offset_ : nullptr};
  }

  void prepare(const RunContext& context, int64_t index, float* scratch) const override {
    Unfolding unfolding = unfolding_;
    const auto* input = reinterpret_cast<const uint8_t*>(context.buffers[input_.buffer]);
    unfolding.image.data = input + input_.offset + index / blocks_ * input_.group_stride;
    unfolding.image.end = input + input_bytes_;
    kernels_.unfold(unfolding, first_row(index % blocks_), rows_of(index % blocks_, scratch));
  }

  void compute(const RunContext& context, int64_t index, int64_t first_panel, int64_t end_panel,
               float* scratch) const override {
    const int64_t group = index / blocks_;
    const ByteRows rows = rows_of(index % blocks_, scratch);
    const std::byte* packed = changing_filters_ ? context.scratch + packed_offset_ : packed_.data();
    packed += (group * panels_.per_group + first_panel) * panels_.bytes;
    const int64_t column = first_panel * kernels_.tile_columns;
    const int64_t first = group * output_.group_stride + first_row(index % blocks_) * sink_.pixel_stride +
                          column * sink_.element_bytes;
    Sink sink = sink_;
    sink.channels = std::min(end_panel * kernels_.tile_columns, sink.channels) - column;
    sink.data = residual_
                    ? rows.data + held_offset_
                    : reinterpret_cast<uint8_t*>(context.buffers[output_.buffer]) + output_.offset + first;
    multiplier_.multiply(rows, reinterpret_cast<const uint8_t*>(packed), sink);
    if (residual_) residual_->apply(context, sink, rows.count, first);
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

  int64_t tiles_ = 0;
  // For each group.
  int64_t blocks_ = 0;
  int64_t sums_offset_ = 0;
  int64_t held_offset_ = 0;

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
  LINNET_TRY(step->pack(lowering, filters));
  lowering.schedule.add(lowering.position(), std::move(step));
  return {};
}

}  // namespace linnet::cpu::integer
