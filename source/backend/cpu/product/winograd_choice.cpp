// Whether Winograd's method suits a layer of floats, and with which tile it pays best.
#include "backend/cpu/kernels/dense/winograd.h"
#include "backend/cpu/product/image.h"
#include "backend/cpu/product/method.h"
#include "backend/cpu/product/steps.h"
#include "backend/cpu/product/winograd_tiles.h"

namespace linnet::cpu {
namespace {

using namespace winograd;

// The definition rounds less and needs less memory, so a tile has to beat it clearly.
constexpr double kMargin = 0.85;

// Estimated cycles for so many pixels or tiles, each with so many products for each pair of channels. Larger
// tiles multiply less but have more weights, and on small images those take longer to come from memory than
// to use. `transform_cycles` are for each product and each vector of inputs or outputs.
double estimated_cycles(const Machine& machine, const Layer& layer, const PanelLayout& panels, int64_t tiles,
                        int64_t products, double transform_cycles) {
  constexpr double kProductsPerCycle = 2;
  // The kernel needs this many pixels or tiles to keep the processor busy.
  constexpr int64_t kLeastRows = 4;
  const auto inputs = static_cast<double>(layer.input.size(kChannelAxis));
  const auto outputs = static_cast<double>(panels.total_width());
  const auto lanes = static_cast<double>(panels.lanes());
  const auto points = static_cast<double>(products);
  const auto rows = static_cast<double>(std::max(tiles, kLeastRows));
  const double transforms = transform_cycles * (inputs + outputs);
  const double computing = rows * points * (inputs * outputs / kProductsPerCycle + transforms) / lanes;
  const double fetching = points * inputs * outputs * (1 << element_shift(layer.output)) /
                          static_cast<double>(machine.memory_bytes_per_cycle);
  // Prefetching hides most of the shorter one.
  return std::max(computing, fetching) + std::min(computing, fetching) / 4;
}

double cycles_to_beat(const Machine& machine, const Layer& layer, const PanelLayout& panels) {
  return kMargin *
         estimated_cycles(machine, layer, panels, layer.pixels(), layer.rows.size * layer.columns.size, 0);
}

// The layer's panels, if the method suits all but its windows.
std::optional<PanelLayout> panels_if_suited(const Schedule& schedule, const Layer& layer) {
  if (layer.groups != 1 || layer.gate.present() || layer.input.type != layer.output.type ||
      !has_consecutive_channels(layer.input) || !has_constant_weights(layer, schedule.list())) {
    return std::nullopt;
  }
  const PanelLayout panels = Method::plain(schedule.machine(), layer).panels(layer);
  if (layer.input.size(kChannelAxis) < panels.lanes()) return std::nullopt;
  // The transforms alone would take the core longer than the definition takes a matrix unit.
  if (Method(schedule, layer, layer.height() * layer.width()).kernel->off_core) return std::nullopt;
  return panels;
}

// Rounding errors follow the size of the sums, so they weigh more once large sums are squeezed to within 1.
bool squeezes(const Function& function) {
  if (function.opcode == Opcode::kClamp) return function.alpha >= -1 && function.beta <= 1;
  return function.opcode == Opcode::kTanh || function.opcode == Opcode::kSigmoid ||
         function.opcode == Opcode::kHardSigmoid;
}

}  // namespace

int winograd_tile(const Schedule& schedule, const Layer& layer) {
  // A window that is all padding must give exactly the bias.
  const int64_t padding =
      std::max({layer.rows.before, layer.rows.after, layer.columns.before, layer.columns.after});
  if (!layer.is_plain_3x3() || padding >= kTaps) return 0;
  const std::optional<PanelLayout> panels = panels_if_suited(schedule, layer);
  if (!panels || schedule.is_read_exactly(layer.output.buffer)) return 0;
  const WinogradKernels& table = kernels<WinogradKernels>(schedule.machine(), layer.output.type.data);
  int best = 0;
  double least = cycles_to_beat(schedule.machine(), layer, *panels);
  const bool smallest_only = layer.half() && layer.activation && squeezes(*layer.activation);
  for (const int tile : {2, 4, 6}) {
    if ((smallest_only && tile > 2) || !table.transforms[entry_of(tile)].input) break;
    const double cycles = estimated_cycles(schedule.machine(), layer, *panels, tile_count(layer, tile),
                                           points_of(tile), tile == 6 ? 4.5 : 3);
    if (cycles >= least) continue;
    least = cycles;
    best = tile;
  }
  return best;
}

// Along one axis the method rounds only about twice as much as the definition, which a sine can bear.
bool suits_winograd_line(const Schedule& schedule, const Layer& layer) {
  // Beyond this, the points of one span outgrow the cache.
  constexpr int64_t kLargestDilation = 32;
  constexpr double kCyclesPerVector = 16;
  const Window& window = layer.columns;
  const int64_t input_width = layer.input.size(kColumnAxis);
  // Weights that are stored as integers are meant to stay small.
  if (layer.half() || !is_float(layer.weights.type.data)) return false;
  if (layer.height() != 1 || layer.input.size(kRowAxis) != 1 || layer.rows.size != 1 ||
      layer.rows.before != 0 || window.size < kTaps || window.stride != 1 ||
      window.dilation > kLargestDilation) {
    return false;
  }
  // A window that is all padding must give exactly the bias.
  if (window.before >= window.reach() || layer.width() - window.before > input_width ||
      input_width < window.dilation)
    return false;
  const std::optional<PanelLayout> panels = panels_if_suited(schedule, layer);
  if (!panels || schedule.reaches_a_jump(layer.output.buffer)) return false;
  const int64_t tiles = divide_up(layer.width(), kLineOutputs * window.dilation) * window.dilation;
  const int64_t points = LineTaps(window.size).points();
  const auto images = static_cast<double>(layer.images());
  return images * estimated_cycles(schedule.machine(), layer, *panels, tiles, points,
                                   kCyclesPerVector / static_cast<double>(points)) <
         cycles_to_beat(schedule.machine(), layer, *panels);
}

}  // namespace linnet::cpu
