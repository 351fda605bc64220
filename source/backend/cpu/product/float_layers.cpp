// Decides how each float MatMul, Conv and DepthwiseConv runs, and with which of its neighbours.
#include "backend/cpu/product/commands.h"
#include "backend/cpu/product/convolution.h"
#include "backend/cpu/product/phases.h"
#include "backend/cpu/product/steps.h"
#include "backend/cpu/tensor/commands.h"
#include "backend/layer_fusion.h"
#include "trim/kept.h"

namespace linnet::cpu {
namespace {

// Staging holds the padding, and a transposed convolution takes a step per phase. Windows for which those
// would dwarf the data are left to another backend.
bool has_modest_windows(const Command& command, const Window& rows, const Window& columns, bool transposed) {
  constexpr int64_t kLargestSetting = int64_t{1} << 20;
  constexpr int64_t kMostPhases = 1024;
  constexpr int64_t kMostStagedPerPixel = 256;
  for (const Window& window : {rows, columns}) {
    if (std::max({window.size, window.stride, window.dilation, std::abs(window.before)}) > kLargestSetting)
      return false;
  }
  if (rows.size * columns.size > kLargestSetting) return false;
  if (transposed && rows.stride * columns.stride > kMostPhases) return false;
  const View& input = command.inputs[kInput];
  const View& output = command.output();
  const auto span = [&](const Window& window, int axis) {
    return std::min(size_product(output.size(axis), transposed ? 1 : window.stride), kMaxElements) +
           window.reach();
  };
  const int64_t pixels =
      input.size(kRowAxis) * input.size(kColumnAxis) + output.size(kRowAxis) * output.size(kColumnAxis);
  return size_product(span(rows, kRowAxis), span(columns, kColumnAxis)) / kMostStagedPerPixel <=
         pixels + rows.size * columns.size;
}

bool has_forward_strides(const View& view) {
  return std::all_of(view.strides.begin(), view.strides.begin() + view.rank(),
                     [](int64_t stride) { return stride >= 0; });
}

bool has_direct_input(const Command& command) {
  const View& input = command.inputs[kInput];
  if (command.as<MatMul>()) return has_consecutive_channels(input) && matrices_as_images(input);
  const auto* conv = command.as<Conv>();
  const bool dense = conv && conv->groups == 1;
  if (!dense && input.type != command.output().type) return false;
  return has_consecutive_channels(input) ? dense || has_forward_strides(input) : dense && reads_planes(input);
}

// Whether the kernels can use all of a command's operands where they lie.
bool is_direct(const Command& command) {
  return has_direct_input(command) && has_direct_weights(command) && has_direct_output(command);
}

Layer read_layer(const Schedule& schedule, const Command& command, int32_t position) {
  Layer layer = make_layer(command, position);
  // As an addend, a bias that changes from run to run does not make constant weights change with it.
  if (layer.bias.present() && !schedule.list().is_constant(layer.bias) && !layer.depthwise() &&
      has_consecutive_channels(layer.bias) && layer.bias.type == layer.output.type) {
    layer.addend = layer.bias.broadcast_to(layer.output.shape);
    layer.bias = {};
  }
  return layer;
}

Status add_layer_steps(Schedule& schedule, int32_t time, Layer layer) {
  if (keeps(trim::kTransposed) && layer.transposed) {
    LINNET_ASSIGN(std::vector<Layer> phases, phases_of(schedule.list(), layer));
    for (Layer& phase : phases) LINNET_TRY(add_layer_steps(schedule, time, std::move(phase)));
    return {};
  }
  // Turned, a pool might no longer have a kernel.
  if (!layer.maximum) turn_column_into_row(layer);
  merge_pixels(layer);
  if (keeps(trim::kDepthwise) && layer.depthwise())
    return add_chain_step(schedule, time, {.depthwise = &layer});
  if (keeps(trim::kWinograd)) {
    if (suits_winograd_line(schedule, layer)) return add_winograd_line_step(schedule, time, layer);
    if (const int tile = winograd_tile(schedule, layer))
      return add_winograd_step(schedule, time, layer, tile);
  }
  return add_direct_step(schedule, time, layer);
}

// Runs the command alone, through dense copies of whichever operands need them.
Status add_alone(const Site& site) {
  Command command = site.command;
  if (!has_direct_input(command))
    command.inputs[kInput] =
        site.input_as(command.output().type, command.inputs[kInput], command.inputs[kInput].is_dense());
  command.inputs[kWeights] = site.input(command.inputs[kWeights], has_direct_weights(command));
  command.outputs[0] = site.output(command.output(), has_direct_output(command));
  LINNET_TRY(site.list().status());
  return add_layer_steps(site.schedule, site.position(), read_layer(site.schedule, command, site.position()));
}

// In a chain, a kernel reads the floats that the layer before has just written to the core's cache.
bool can_chain(const Schedule& schedule, const Layer& layer) {
  if (layer.transposed || layer.depthwise()) return !layer.transposed;
  // Alone, a layer may take all its images as one. It must round the same way in a chain.
  return !Method(schedule, layer, layer.height() * layer.width()).kernel->spans_panels &&
         !Method(schedule, layer, layer.pixels()).kernel->off_core;
}

bool is_real(const View& view, const CommandList& list) {
  return view.type == DataType::kFloat32 || list.buffer(view).narrowed;
}

// A Pool as a layer with its epilogue, if a chain can carry it out.
std::optional<Layer> pooling_layer(const Schedule& schedule, int32_t position) {
  const Command& command = schedule.command(position);
  const Pool& pool = *command.as<Pool>();
  if (!keeps(trim::kMaxPool) || pool.kind != Pool::Kind::kMax ||
      !is_real(command.output(), schedule.list()) ||
      !has_modest_windows(command, pool.rows, pool.columns, false) || !has_direct_input(command) ||
      !has_direct_output(command)) {
    return std::nullopt;
  }
  Layer pooling = make_layer(command, position);
  if (!can_chain_pooling(schedule.machine(), pooling)) return std::nullopt;
  fuse_epilogue(schedule, pooling);
  return pooling;
}

// Transformers put a depthwise layer between two matrix products, whose rows are then the pixels of its
// image.
void take_pixels_of(const View& image, Layer& layer) {
  if (layer.height() == 1 && image.size(kRowAxis) > 1)
    reshape_pixels(layer, image.size(kImageAxis), image.size(kRowAxis), image.size(kColumnAxis));
}

// The layer, with its epilogue, that alone reads all of `layer`'s output as its input.
std::optional<Layer> next_layer(const Schedule& schedule, const Layer& layer) {
  const std::optional<int32_t> position = next_command(schedule, layer);
  if (!position) return std::nullopt;
  const Command& command = schedule.command(*position);
  if (command.as<Pool>()) {
    if (!same_elements(command.inputs[kInput], layer.output)) return std::nullopt;
    return pooling_layer(schedule, *position);
  }
  if (!is_float_layer(command, schedule.list()) || !is_direct(command)) return std::nullopt;
  Layer next = read_layer(schedule, command, *position);
  take_pixels_of(layer.output, next);
  if (!can_chain(schedule, next) || next.half() != layer.half() || next.addend.present() ||
      !has_constant_weights(next, schedule.list()) || !same_elements(next.input, layer.output)) {
    return std::nullopt;
  }
  fuse_epilogue(schedule, next);
  return next;
}

// Extends `layers`, which holds one, to the longest chain that pays.
void extend_chain(const Schedule& schedule, std::vector<Layer>& layers) {
  if (const std::optional<int32_t> next = next_command(schedule, layers[0]);
      next && schedule.command(*next).as<DepthwiseConv>()) {
    take_pixels_of(schedule.command(*next).inputs[kInput], layers[0]);
  }
  // Rows are what a chain streams, so an image that is one row or one column gains nothing.
  if (layers[0].height() == 1 || layers[0].width() == 1 || !can_chain(schedule, layers[0])) return;
  const bool expands = !layers[0].depthwise();
  if (expands) {
    if (layers[0].groups != 1 || (keeps(trim::kWinograd) && winograd_tile(schedule, layers[0]) != 0)) return;
    // A ring holds whole vectors of channels.
    if (Method(schedule, layers[0], layers[0].pixels()).has_few_filters()) return;
    std::optional<Layer> depthwise = next_layer(schedule, layers[0]);
    if (!depthwise || !depthwise->depthwise()) return;
    // A clamp gives the same after a maximum as before it, where it has fewer values to visit.
    Layer& expansion = layers[0];
    const bool clamps_last = expansion.activation && expansion.activation->opcode == Opcode::kClamp &&
                             !expansion.slopes.present() && !expansion.late_addend.present();
    if (depthwise->maximum && clamps_last && !depthwise->activation)
      std::swap(depthwise->activation, expansion.activation);
    layers.push_back(std::move(*depthwise));
  }
  std::optional<Layer> projection = next_layer(schedule, layers.back());
  // Alone, images of one pixel would take another kernel, and whether they are alone depends on the threads.
  if (projection && projection->height() * projection->width() > 1 && projection->groups == 1 &&
      projection->pointwise() && projection->weights.size(kSetAxis) == 1 &&
      projection_pays(schedule, {expands ? layers.data() : nullptr, &layers.back(), &*projection})) {
    layers.push_back(std::move(*projection));
  }
}

// Adds the longest chain that starts with `first`, or leaves the site to `alone` if that cannot be one step.
Status add_with_followers(const Site& site, Layer first, Status (*alone)(const Site&)) {
  Schedule& schedule = site.schedule;
  std::vector<Layer> layers{std::move(first)};
  if (keeps(trim::kDepthwise)) extend_chain(schedule, layers);
  if (!take_together(schedule, layers)) return alone(site);

  Layer& last = layers.back();
  const int32_t time = last.positions.back();
  if (last.depthwise() && !last.transposed) fuse_means(schedule, time, last);
  if (!keeps(trim::kDepthwise) || layers.size() == 1) return add_layer_steps(schedule, time, std::move(last));
  const size_t middle = layers[0].depthwise() ? 0 : 1;
  return add_chain_step(
      schedule, time,
      {middle > 0 ? layers.data() : nullptr, &layers[middle], last.depthwise() ? nullptr : &last});
}

}  // namespace

bool is_float_layer(const Command& command, const CommandList& list) {
  if (const auto* conv = command.as<Conv>()) {
    if (!has_modest_windows(command, conv->rows, conv->columns, conv->transposed)) return false;
  } else if (const auto* depthwise = command.as<DepthwiseConv>()) {
    if (!has_modest_windows(command, depthwise->rows, depthwise->columns, false)) return false;
  } else if (!command.as<MatMul>()) {
    return false;
  }
  if (input_block_of(command) == kWholeInput) return false;
  const ElementType weights = command.inputs[kWeights].type;
  return is_real(command.inputs[kInput], list) && is_real(command.output(), list) &&
         (weights.compute_type() == DataType::kFloat32 || command.inputs[kScales].present());
}

Status add_float_layer(const Site& site) {
  Schedule& schedule = site.schedule;
  if (!is_direct(site.command)) return add_alone(site);
  Layer layer = read_layer(schedule, site.command, site.position());
  fuse_gate(schedule, layer);
  fuse_epilogue(schedule, layer);
  return add_with_followers(site, std::move(layer), add_alone);
}

Status add_pool_layer(const Site& site) {
  if (!keeps(trim::kMaxPool)) return add_pool(site);
  std::optional<Layer> layer = pooling_layer(site.schedule, site.position());
  return layer ? add_with_followers(site, std::move(*layer), add_pool) : add_pool(site);
}

}  // namespace linnet::cpu
