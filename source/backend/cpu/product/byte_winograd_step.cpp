// The 3x3 layer of bytes by Winograd's method as a step, and the test of whether that is exact and pays.
#include <cstring>

#include "backend/cpu/kernels/integer/winograd.h"
#include "backend/cpu/product/byte_steps.h"
#include "backend/cpu/product/method.h"
#include "backend/cpu/step/blocked_step.h"
#include "backend/cpu/step/parts.h"

namespace linnet::cpu {
namespace {

int64_t tiles_across(const Layer& layer) { return divide_up(layer.width(), kWinogradOutputs); }
int64_t tiles_of(const Layer& layer) {
  return divide_up(layer.height(), kWinogradOutputs) * tiles_across(layer);
}

bool sums_fit(const Filters& filters, const Layer& layer) {
  if (layer.depth() * -INT8_MIN * UINT8_MAX <= kLargestWinogradSum) return true;
  // Loops of a fixed length are vectorised whatever the compiler's settings.
  constexpr int64_t kPiece = 64;
  std::vector<int8_t> weights(round_up(layer.depth(), kPiece));
  for (int64_t filter = 0; filter < layer.channels(); ++filter) {
    filters.read_stored(0, filter, weights.data());
    int32_t total = 0;
    for (int64_t first = 0; first < std::ssize(weights); first += kPiece) {
      for (int64_t i = 0; i < kPiece; ++i) total += std::abs(weights[first + i]);
    }
    if (total * UINT8_MAX > kLargestWinogradSum) return false;
  }
  return true;
}

// The kernel transforms a block's inputs itself, at each call.
class ByteWinogradStep final : public BlockedStep {
 public:
  ByteWinogradStep(Schedule& schedule, const Layer& layer, const Requantization& requantization,
                   const PanelLayout& panels, PackedWeights weights)
      : kernels_(kernels<ByteWinogradKernels>(schedule.machine())),
        images_(schedule.list(), layer, requantization, false),
        panels_(panels),
        weights_(std::move(weights)),
        run_{.tiles_across = tiles_across(layer),
             .top = layer.rows.before,
             .left = layer.columns.before,
             .output_height = layer.height(),
             .output_width = layer.width(),
             .output_row_stride = images_.output_row_bytes(),
             .tile_stride = round_up(layer.input.size(kChannelAxis), kernels_.channel_group)} {
    kernel = "int8 winograd 4x4";
    add_layer(*this, layer);
    add_reads(*this, {layer.input});
    add_writes(*this, {layer.output});

    // A block of tiles stays in the second cache while all the panels go by. Threads take blocks if there are
    // enough, and otherwise parts of the panels.
    constexpr int64_t kLeastTiles = 12;
    constexpr int64_t kMostTiles = 48;
    const int threads = schedule.threads();
    const int64_t tiles = tiles_of(layer);
    const int64_t tile_bytes = kWinogradPoints * run_.tile_stride * int64_t{sizeof(int16_t)};
    const int64_t cached = schedule.machine().level2_bytes * 2 / 3 / tile_bytes;
    const int64_t count = divide_up(tiles, std::clamp(cached, kLeastTiles, kMostTiles));
    blocks_ =
        Parts(tiles, round_up(count, threads) * kLeastTiles <= tiles ? round_up(count, threads) : count);
    parts_ = Parts(panels.count(), layer.images() * blocks_.count() % threads == 0 ? 1 : threads);

    // The extra line keeps the points from competing for the same places in the cache.
    run_.point_stride = blocks_.largest() * run_.tile_stride + int64_t{kAlignment / sizeof(int16_t)};
    ScratchLayout scratch;
    scratch.add<int16_t>(kWinogradPoints * run_.point_stride);
    sums_ = scratch.add<int32_t>(blocks_.largest() * kWinogradPoints * panels.lanes());
    constexpr int64_t kWeightBytesPerCycle = 40;
    const int64_t part_bytes = parts_.largest() * panels.lanes() * weights_.column_bytes();
    set_grid(schedule, layer.images() * blocks_.count(), parts_.count(),
             blocks_.largest() * part_bytes / kWeightBytesPerCycle, scratch);
  }

 private:
  void compute(const RunContext& context, int64_t block, int64_t first_part, int64_t end_part,
               float* scratch) const override {
    const int64_t image = block / blocks_.count();
    const auto [first, count] = blocks_[block % blocks_.count()];
    TileRun run = run_;
    run.first = first;
    run.count = count;
    run.inputs = reinterpret_cast<int16_t*>(scratch);
    run.sums = reinterpret_cast<int32_t*>(scratch) + sums_;
    const Parts::Part last = parts_[end_part - 1];
    const Panel panel = panels_.spanning(parts_[first_part].first, last.first + last.size);
    ByteSink sink = images_.sink(context, image, 0, 0);
    sink.data += panel.first_channel * sink.element_bytes;
    sink.channels = panel.channels;
    kernels_.convolve(images_.input(context, image), run, weights_.panel(context, 0, panel.column), sink);
  }

  const ByteWinogradKernels& kernels_;
  ByteImages images_;
  PanelLayout panels_;
  PackedWeights weights_;
  TileRun run_;
  // Of each image's tiles, and of the panels.
  Parts blocks_;
  Parts parts_;
  int64_t sums_;
};

}  // namespace

bool suits_byte_winograd(const Schedule& schedule, const Layer& layer) {
  constexpr int64_t kMostChannelPairs = 256 * 256;
  // In multiply-adds per cycle. It cannot keep up with a matrix kernel that is faster than this.
  constexpr int kFastestRival = 128;
  const auto& table = kernels<ByteWinogradKernels>(schedule.machine());
  const int64_t inputs = layer.input.size(kChannelAxis);
  const int64_t covered = tiles_of(layer) * kWinogradOutputs * kWinogradOutputs;
  if (!table.convolve || !layer.is_plain_3x3() || inputs < table.least_channels ||
      size_product(inputs, layer.channels()) > kMostChannelPairs || tiles_of(layer) < table.least_tiles ||
      covered > 2 * layer.height() * layer.width() || !has_constant_weights(layer, schedule.list())) {
    return false;
  }
  const Method rival(schedule, layer, layer.pixels());
  return rival.kernel->multiply_adds_per_cycle <= kFastestRival && !rival.shape.has_zero_points &&
         sums_fit(Filters(schedule, layer), layer);
}

Status add_byte_winograd_step(Schedule& schedule, int32_t time, const ByteLayer& given) {
  const Layer& layer = given.layer;
  const auto& table = kernels<ByteWinogradKernels>(schedule.machine());
  const Requantization& requantization = given.requantization;
  const PanelLayout panels(1, layer.channels(), table.panel_columns, 1);
  const int64_t inputs = layer.input.size(kChannelAxis);
  const auto pack = [&](const Filters& filters, int64_t set, const Panel& panel, uint8_t* spare,
                        uint8_t* to) {
    std::memset(spare, 0, panel.width * layer.depth());
    for (int64_t i = 0; i < panel.channels; ++i)
      filters.read_stored(set, panel.first_channel + i, spare + i * layer.depth());
    requantization.write_terms(filters, panel, to);
    table.pack(reinterpret_cast<int8_t*>(spare), inputs,
               reinterpret_cast<int16_t*>(to + Requantization::kTermBytes * panel.width));
  };
  const Packer packer{
      "int8 winograd " + requantization.name(), panels,
      Requantization::kTermBytes + kWinogradPoints * round_up(inputs, 2) * int64_t{sizeof(int16_t)},
      panels.lanes() * layer.depth(), pack};
  LINNET_ASSIGN(PackedWeights weights, PackedWeights::create(schedule, time, layer, packer));
  schedule.add(
      time, std::make_unique<ByteWinogradStep>(schedule, layer, requantization, panels, std::move(weights)));
  return {};
}

}  // namespace linnet::cpu
