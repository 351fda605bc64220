#include "backend/cpu/product/chain_tiling.h"

#include <bit>

#include "backend/cpu/kernels/dense/depthwise.h"
#include "backend/cpu/step/work_split.h"

namespace linnet::cpu {
namespace {

// The fastest depthwise kernel makes two rows at a time.
constexpr int64_t kPair = 2;
// Each strip reads all the weights.
constexpr int64_t kLeastStripPixels = 48;

// Those of the depthwise layer are too few to matter.
int64_t weight_count(const Chain& chain) {
  return (chain.expansion ? chain.expansion->weights.element_count() : 0) +
         (chain.projection ? chain.projection->weights.element_count() : 0);
}

// How many rows two neighbouring bands both have to expand.
int64_t shared_rows(const Chain& chain) {
  const Window& window = chain.depthwise->rows;
  return chain.expansion ? std::max<int64_t>(window.reach() - window.stride, 0) : 0;
}

PanelLayout panels_of(const Machine& machine, const Layer& layer) {
  return Method::plain(machine, layer).panels(layer);
}

// A distance between pixels that keeps neighbours out of each other's cache sets.
int64_t spread_stride(int64_t channels, int64_t lanes) {
  const int64_t stride = round_up(channels, lanes);
  return stride % (8 * kCacheLineFloats) == 0 ? stride + kCacheLineFloats : stride;
}

int64_t power_of_two_in(int64_t number) { return number & -number; }

// The more factors of two the distance between pixels has, the fewer sets of the cache hold any one channel.
// If those have no room for the inputs of a few outputs, copying them to `spread` apart costs less than the
// misses.
bool copying_pays(const Machine& machine, const Chain& chain, int64_t spread) {
  constexpr int64_t kLiveColumns = 16;
  const Layer& depthwise = *chain.depthwise;
  const View& input = depthwise.input;
  const int64_t period = power_of_two_in(input.stride(kColumnAxis));
  const Window& window = depthwise.rows;
  // The outputs compete too, unless they go to a strip.
  const int64_t rows = std::min(window.size, input.size(kRowAxis)) + (chain.projection ? 0 : 1);
  const int64_t lines = rows * std::min(input.size(kColumnAxis), kLiveColumns);
  return window.size > 2 && power_of_two_in(spread) < period &&
         (lines * period << element_shift(input)) >= machine.level1_bytes * window.stride;
}

bool waits_for_memory(const Chain& chain) {
  // Smaller images stay in the last cache, where fetching them ahead costs more than it saves.
  constexpr int64_t kWarmElements = 2 << 20;
  const Layer& depthwise = *chain.depthwise;
  return !chain.expansion && !chain.projection && depthwise.channels() >= kForeseenStride &&
         depthwise.input.element_count() + depthwise.output.element_count() > kWarmElements;
}

}  // namespace

ChainTiling::ChainTiling(const Schedule& schedule, const Chain& chain)
    : panels(panels_of(schedule.machine(), chain.expansion ? *chain.expansion : *chain.depthwise)),
      pixel_stride(spread_stride(chain.depthwise->channels(), panels.lanes())),
      bands(chain.depthwise->height()),
      parts(panels.count()),
      prefetches_inputs(Upcoming::suits_inputs(schedule.machine(), weight_count(chain))),
      cold(waits_for_memory(chain)) {
  const Machine& machine = schedule.machine();
  const Layer& depthwise = *chain.depthwise;
  share(machine, chain);
  const int64_t band_rows = bands.largest();

  // A strip's input and its depthwise output take part of the cache. Only an expansion gains from long
  // strips.
  const int64_t strip_floats = chain.expansion ? machine.level2_floats() / 3 : machine.level1_floats();
  int64_t row_floats = chain.projection ? depthwise.width() * depthwise.channels() : 0;
  if (chain.expansion)
    row_floats += chain.expansion->input.element_count() / depthwise.images() / depthwise.height();
  const int64_t target = std::max(strip_floats / std::max<int64_t>(row_floats, 1),
                                  divide_up(kLeastStripPixels, depthwise.width()));
  strip_rows = std::min(round_up(divide_up(band_rows, divide_up(band_rows, target)), kPair), band_rows);

  if (chain.expansion) {
    size_ring(machine, depthwise, panels.widest());
  } else if (is_column(depthwise.rows, depthwise.columns)) {
    sweep_rows = kColumnTileRows;
    strip_rows = std::min(round_up(strip_rows, sweep_rows), band_rows);
  } else if (copying_pays(machine, chain, pixel_stride)) {
    size_ring(machine, depthwise, depthwise.channels());
  } else {
    sweep_rows =
        round_up(1 + machine.level1_floats() / 4 / (depthwise.width() * depthwise.channels()), kPair);
  }
}

void ChainTiling::share(const Machine& machine, const Chain& chain) {
  const Layer& depthwise = *chain.depthwise;
  const int64_t height = depthwise.height();
  const int threads = machine.threads;
  // Two multiply-adds of vectors per cycle, and the worth of four more to finish each output.
  int64_t cycles = 0;
  for (const Layer* layer : {chain.expansion, chain.depthwise, chain.projection}) {
    if (layer)
      cycles += std::min(size_product(layer->output.element_count() / panels.lanes(), layer->depth() + 4) / 2,
                         kMaxElements);
  }
  const int64_t tasks = WorkSplit(machine, cycles, 1).tasks();
  parallel = tasks > 1;
  const int64_t wanted = divide_up(tasks, depthwise.images());
  if (wanted == 1) return;

  // Neighbouring threads both expand the rows that they share, so short bands lose to parts.
  constexpr int64_t kRowsPerSharedRow = 12;
  const int64_t cheap_bands =
      depthwise.input.size(kRowAxis) / std::max<int64_t>(shared_rows(chain) * kRowsPerSharedRow, 2);
  if (!chain.projection && cheap_bands < threads && panels.count() >= threads) {
    parts = Parts(panels.count(), std::min(wanted, panels.count() / threads * threads));
    return;
  }
  // With several bands each, a fast thread can take over the last ones of a slow thread.
  const int64_t least_rows = std::max(2 * kPair, divide_up(kLeastStripPixels, depthwise.width()));
  const int64_t count = std::min(wanted, std::max<int64_t>(height / least_rows / threads, 1) * threads);
  bands = Parts(height, count, height % (kPair * threads) == 0 && count * kPair <= height ? kPair : 1);
  bands_follow_on = bands.count() * depthwise.images() > threads;
}

void ChainTiling::size_ring(const Machine& machine, const Layer& depthwise, int64_t channels) {
  const int64_t input_rows = depthwise.input.size(kRowAxis);
  const int64_t fitting = (machine.level1_bytes >> element_shift(depthwise.output)) * 2 / 3 /
                          (depthwise.input.size(kColumnAxis) * channels);
  const Window& window = depthwise.rows;
  const int64_t at_once = kernels<SweepKernels>(machine).rows_at_once(window.size, window.stride);
  const int64_t span = window.reach(at_once);
  ring_rows =
      static_cast<int64_t>(std::max(std::bit_ceil<uint64_t>(span), std::bit_floor<uint64_t>(fitting)));
  if (std::max(ring_rows, fitting) >= input_rows) {
    ring_rows = input_rows;
    sweep_rows = strip_rows;
  } else {
    ring_mask = ring_rows - 1;
    sweep_rows = ((ring_rows - span) / window.stride / at_once + 1) * at_once;
  }
}

bool projection_pays(const Schedule& schedule, const Chain& chain) {
  const Layer& depthwise = *chain.depthwise;
  const int64_t image_floats = depthwise.output.element_count() / depthwise.images();

  // Every strip and every thread reads all the weights, which must cost less than storing the image. That
  // costs more if the image would have to pass between cores.
  constexpr int64_t kCostOfPassing = 4;
  if (weight_count(chain) >= image_floats * (schedule.threads() > 1 ? kCostOfPassing : 1)) return false;
  // With a projection, threads can only divide the rows.
  constexpr int64_t kRowsPerSharedRow = 3;
  constexpr int64_t kLeastBandRows = 3;
  const int64_t least_rows =
      std::max<int64_t>(shared_rows(chain) * kRowsPerSharedRow + 1, depthwise.rows.stride * kLeastBandRows);
  return schedule.threads() == 1 ||
         depthwise.images() * depthwise.input.size(kRowAxis) >= schedule.threads() * least_rows;
}

}  // namespace linnet::cpu
