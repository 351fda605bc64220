// The 8-bit 3x3 Conv by Winograd's method as a step, and the test of whether that is exact and pays.
#include "backend/cpu/kernels/integer/winograd.h"

#include "backend/cpu/integer/filters.h"
#include "backend/cpu/work_split.h"
#include "base/cpu.h"

namespace linnet::cpu::integer {
namespace {

constexpr int64_t kTaps = 3;
// Each block of tiles reads all the weights.
constexpr int64_t kLeastTiles = 12;
constexpr int64_t kMostTiles = 48;
constexpr int64_t kMostChannelPairs = 256 * 256;

int64_t tiles_along(const View& output, int axis) { return divide_up(output.size(axis), kWinogradOutputs); }
int64_t tiles_of(const View& output) { return tiles_along(output, kRows) * tiles_along(output, kColumns); }

Filters filters_of(const Lowering& lowering) {
  return {lowering.command, lowering.list(), lowering.command.inputs[kWeights].with_axis_inserted(0)};
}

bool sums_fit(const Filters& filters) {
  if (filters.depth() * -INT8_MIN * UINT8_MAX <= kLargestWinogradSum) return true;
  // Loops of a fixed length are vectorised whatever the compiler's settings.
  constexpr int64_t kChunk = 64;
  std::vector<int8_t> weights(round_up(filters.depth(), kChunk));
  for (int64_t filter = 0; filter < filters.weights().size(Filters::kFilter); ++filter) {
    filters.read(0, filter, weights.data());
    int32_t total = 0;
    for (int64_t first = 0; first < filters.depth(); first += kChunk) {
      for (int64_t i = 0; i < kChunk; ++i) total += std::abs(weights[first + i]);
    }
    if (total * UINT8_MAX > kLargestWinogradSum) return false;
  }
  return true;
}

class WinogradStep final : public Step {
 public:
  WinogradStep(const Lowering& lowering, const View& input, const View& output, const Filters& filters)
      : kernels_(kernels<ByteWinogradKernels>(lowering.isa())),
        images_(lowering, input, output, filters, false),
        tiles_(tiles_of(output)),
        panels_(divide_up(output.size(kChannels), kernels_.panel_columns)),
        terms_bytes_(kChannelTermCount * sizeof(int32_t) * kernels_.panel_columns),
        panel_bytes_(terms_bytes_ + kWinogradPoints * round_up(input.size(kChannels), 2) *
                                        kernels_.panel_columns * sizeof(int16_t)) {
    kernel = "int8 winograd 4x4";
    add_reads(*this, {input});
    add_writes(*this, {output});
    const Conv& conv = *lowering.command.as<Conv>();
    run_ = {.tiles_across = tiles_along(output, kColumns),
            .top = conv.rows.before,
            .left = conv.columns.before,
            .output_height = output.size(kRows),
            .output_width = output.size(kColumns),
            .output_row_stride = images_.output_row_bytes(),
            .tile_stride = round_up(input.size(kChannels), kernels_.channel_group)};
    divide_work(lowering.threads(), output.size(kBatch));
  }

  Status prepare(const Lowering& lowering, const Filters& filters) {
    LINNET_ASSIGN(packed_, filters.pack(lowering, kernel, panels_ * panel_bytes_, [&](std::byte* packed) {
      const auto pack_some = [&](int64_t begin, int64_t end, int /*thread*/) {
        for (int64_t panel = begin; panel < end; ++panel)
          pack_panel(filters, panel, packed + panel * panel_bytes_);
      };
      WorkSplit(lowering.threads(), panels_, static_cast<int64_t>(panel_bytes_))
          .run(lowering.schedule.environment().pool, pack_some);
    }));
    return {};
  }

  Status run(const RunContext& context) override {
    split_.run(context.pool, [&](int64_t begin, int64_t end, int thread) {
      for (int64_t unit = begin; unit < end; ++unit)
        run_unit(context, unit, context.scratch + thread * thread_bytes_);
    });
    return {};
  }

 private:
  void pack_panel(const Filters& filters, int64_t index, std::byte* panel) const {
    const int64_t width = kernels_.panel_columns;
    const int64_t first = index * width;
    std::vector<int8_t> weights(width * filters.depth());
    for (int64_t i = 0; i < std::min(width, filters.weights().size(Filters::kFilter) - first); ++i) {
      filters.read(0, first + i, weights.data() + i * filters.depth());
      filters.write_terms(0, first + i, panel, i, width);
    }
    kernels_.pack(weights.data(), filters.weights().size(Filters::kDepth),
                  reinterpret_cast<int16_t*>(panel + terms_bytes_));
  }

  // A block of tiles stays in the second cache while all the panels go by. Threads take blocks if there are
  // enough, and otherwise parts of the panels.
  void divide_work(int threads, int64_t batch) {
    const int64_t tile_bytes = kWinogradPoints * run_.tile_stride * static_cast<int64_t>(sizeof(int16_t));
    const int64_t cached = static_cast<int64_t>(cache_sizes().level2) * 2 / 3 / tile_bytes;
    blocks_ = divide_up(tiles_, std::clamp(cached, kLeastTiles, kMostTiles));
    if (round_up(blocks_, threads) * kLeastTiles <= tiles_) blocks_ = round_up(blocks_, threads);
    parts_ = batch * blocks_ % threads == 0 ? 1 : std::min<int64_t>(threads, panels_);
    const int64_t block = divide_up(tiles_, blocks_);
    // The extra line keeps the points from competing for the same places in the cache.
    run_.point_stride = block * run_.tile_stride + static_cast<int64_t>(kAlignment / sizeof(int16_t));
    sums_offset_ = round_up(kWinogradPoints * run_.point_stride * sizeof(int16_t), kAlignment);
    thread_bytes_ = sums_offset_ + block * kWinogradPoints * kernels_.panel_columns * sizeof(int32_t);
    constexpr int64_t kWeightBytesPerCycle = 40;
    split_ = WorkSplit(threads, batch * blocks_ * parts_,
                       block * panels_ / parts_ * panel_bytes_ / kWeightBytesPerCycle);
    scratch_bytes = thread_bytes_ * (split_.parallel() ? threads : 1);
  }

  void run_unit(const RunContext& context, int64_t unit, std::byte* scratch) const {
    const int64_t part = unit % parts_;
    const int64_t block = unit / parts_ % blocks_;
    const int64_t batch = unit / parts_ / blocks_;
    TileRun run = run_;
    run.first = tiles_ * block / blocks_;
    run.count = tiles_ * (block + 1) / blocks_ - run.first;
    run.inputs = reinterpret_cast<int16_t*>(scratch);
    run.sums = reinterpret_cast<int32_t*>(scratch + sums_offset_);
    const int64_t panel = panels_ * part / parts_;
    const int64_t channel = panel * kernels_.panel_columns;
    Sink sink = images_.sink(context, batch, 0, 0);
    sink.data += channel * sink.element_bytes;
    sink.channels = std::min(panels_ * (part + 1) / parts_ * kernels_.panel_columns, sink.channels) - channel;
    kernels_.convolve(images_.input(context, batch), run,
                      reinterpret_cast<const uint8_t*>(packed_.data()) + panel * panel_bytes_, sink);
  }

  const ByteWinogradKernels& kernels_;
  LayerImages images_;
  int64_t tiles_;
  int64_t panels_;
  size_t terms_bytes_;
  size_t panel_bytes_;
  TileRun run_{};

  int64_t blocks_ = 0;
  int64_t parts_ = 0;
  size_t sums_offset_ = 0;
  size_t thread_bytes_ = 0;
  WorkSplit split_;
  SharedBytes packed_;
};

}  // namespace

bool winograd_pays(const Lowering& lowering) {
  const auto* conv = lowering.command.as<Conv>();
  const auto suits = [](const Window& window) {
    return window.size == kTaps && window.stride == 1 && window.dilation == 1;
  };
#if defined(__x86_64__)
  if (lowering.isa() == Isa::kAmx) return false;
#endif
  const auto& table = kernels<ByteWinogradKernels>(lowering.isa());
  if (table.convolve == nullptr || conv == nullptr || conv->groups != 1 || conv->transposed ||
      !suits(conv->rows) || !suits(conv->columns)) {
    return false;
  }
  const View& output = lowering.command.output();
  const int64_t channels = lowering.command.inputs[kInput].size(kChannels);
  const int64_t covered = tiles_of(output) * kWinogradOutputs * kWinogradOutputs;
  if (channels < table.least_channels || size_product(channels, output.size(kChannels)) > kMostChannelPairs ||
      tiles_of(output) < table.least_tiles || covered > 2 * output.size(kRows) * output.size(kColumns)) {
    return false;
  }
  const Filters filters = filters_of(lowering);
  return filters.constant() && !filters.has_zero_points() && sums_fit(filters);
}

Status lower_winograd(const Lowering& lowering) {
  const View& given = lowering.command.inputs[kInput];
  const View& wanted = lowering.command.output();
  const View input = shaped_input(lowering, given, given.shape);
  const View output = lowering.output(wanted, is_consecutive(wanted, kChannels));
  LINNET_TRY(lowering.list().status());
  const Filters filters = filters_of(lowering);
  auto step = std::make_unique<WinogradStep>(lowering, input, output, filters);
  LINNET_TRY(step->prepare(lowering, filters));
  lowering.add(std::move(step));
  return {};
}

}  // namespace linnet::cpu::integer
