#include "backend/cpu/product/method.h"

#include "backend/cpu/product/requantization.h"
#include "base/arithmetic.h"
#include "trim/kept.h"

namespace linnet::cpu {
namespace {

// The first kernel for those numbers that the machine runs and `suits` allows.
template <typename Suits>
const ProductKernel* find_kernel(const Machine& machine, Number input, Number weights, const Suits& suits) {
  for (const Listed<ProductKernel>& build : listed<ProductKernel>()) {
    const ProductKernel& kernel = *build.table;
    if (kernel.input == input && kernel.weights == weights && machine.has(build.needs) && suits(build))
      return &kernel;
  }
  return nullptr;
}

const ProductKernel* find_format(const Machine& machine, Number input, Number weights) {
  return find_kernel(machine, input, weights,
                     [](const auto& build) { return build.table->format != nullptr; });
}

// Only rounded inputs have kernels for 5 and 6 bits.
Number stored_number(DataType type, Number input) {
  if (type == DataType::kFloat16) return Number::kFloat16;
  if (type == DataType::kBFloat16) return Number::kBFloat16;
  if (!is_block_type(type) && !is_integer(type)) return Number::kFloat32;
  const int bits = is_block_type(type) ? block_type(type).bits : bit_width(type);
  if (bits == 4) return Number::kNibble;
  if (bits < 8 && input == Number::kRoundedByte) return bits == 5 ? Number::kFiveBits : Number::kSixBits;
  return bits <= 8 ? Number::kByte : Number::kFloat32;
}

// Only rounded inputs have kernels for offsets and steps. Others get zero points and products of them.
void describe_terms(const BlockType& type, Number input, PanelShape& shape) {
  const bool rounded = input == Number::kRoundedByte;
  const bool steps = type.record_length > type.block_length;
  shape.has_offsets = type.has_offsets && rounded;
  shape.has_zero_points = type.has_offsets && !rounded;
  shape.terms = steps && rounded                 ? PanelShape::kSteps
                : steps || shape.has_zero_points ? PanelShape::kFloat32
                                                 : PanelShape::kFloat16;
}

Number input_number(const Layer& layer) {
  if (layer.input.type.quantized()) return Number::kByte;
  if (layer.input_block > 0) return Number::kRoundedByte;
  return layer.half() ? Number::kFloat16 : Number::kFloat32;
}

Number weight_number(const Schedule& schedule, const Layer& layer) {
  const Number input = input_number(layer);
  if (input == Number::kFloat16) return input;
  const bool stays_small = layer.weights.element_count() > kFewWeights &&
                           layer.block_size % kWidenedRows == 0 &&
                           has_constant_weights(layer, schedule.list());
  const Number stored = stored_number(layer.weights.type.data, input);
  if (input != Number::kFloat32 || (stays_small && stored != Number::kFloat32)) return stored;
  if (!keeps(trim::kFewFilters)) return Number::kFloat32;
  const int lanes = find_format(schedule.machine(), input, Number::kFloat32)->format->lanes;
  const int64_t filters = layer.channels() / layer.groups;
  if (filters >= trim::kMostLanes) return Number::kFloat32;
  // The matrix kernel takes a step for each input, or one and a half if the filters need a second vector.
  // That counts only where there is a window, since a plain product may have a single row.
  const bool counts_two = filters > lanes && !layer.pointwise();
  const int64_t steps = counts_two ? layer.depth() * 3 / 2 : layer.depth();
  return dot_product_steps(layer, lanes) < steps ? Number::kFewFilters : Number::kFloat32;
}

}  // namespace

int64_t dot_product_steps(const Layer& layer, int64_t lanes) {
  // Adding up the lanes of a sum, and storing it.
  constexpr int64_t kFinishing = 5;
  const int64_t taps_in_run = layer.groups == 1 && layer.columns.dilation == 1 ? layer.columns.size : 1;
  const int64_t runs = layer.rows.size * layer.columns.size / taps_in_run;
  const int64_t vectors = runs * divide_up(taps_in_run * layer.weights.size(kDepthAxis), lanes);
  return layer.channels() / layer.groups * (vectors + kFinishing);
}

Method::Method(const Machine& machine, Number input, Number weights, const Layer& layer, int64_t rows,
               bool may_span_panels)
    : packer(find_format(machine, input, weights)), shape{.depth = layer.depth(), .pitch = layer.depth()} {
  const auto suits = [&](const Listed<ProductKernel>& build) {
    const ProductKernel& each = *build.table;
    // The kernels of bytes are given one group at a time, which is too little for a matrix unit.
    const bool takes_any = !each.spans_panels || (input == Number::kByte && !each.off_core);
    return rows >= each.least_rows && rows <= each.most_rows && shape.depth >= each.least_depth &&
           layer.channels() >= each.least_channels && (may_span_panels || takes_any) &&
           Machine::request(build.needs);
  };
  kernel = find_kernel(machine, input, weights, suits);
  widens = kernel == nullptr;
  if (widens) {
    // Panels are widened one at a time.
    may_span_panels = false;
    kernel = find_kernel(machine, Number::kFloat32, Number::kFloat32, suits);
  }

  // The pitch suits every kernel that some number of rows could choose: the best build of each.
  find_kernel(machine, input, weights, [&](const Listed<ProductKernel>& build) {
    const ProductKernel& each = *build.table;
    if (each.pitch && shape.depth >= each.least_depth)
      shape.pitch = std::max(shape.pitch, each.pitch(shape.depth));
    return &each == packer;
  });
  shape.block = layer.block_size > 0 ? std::min(layer.block_size, shape.pitch) : shape.pitch;
  shape.blocks = shape.depth > 0 ? divide_up(shape.depth, shape.block) : 0;
  shape.input_block = layer.input_block;
  const bool halves = layer.scales.type == DataType::kFloat16 &&
                      (!layer.zero_points.present() || bit_width(layer.zero_points.type.data) <= 8);
  shape.terms = halves ? PanelShape::kFloat16 : PanelShape::kFloat32;
}

Method::Method(const Schedule& schedule, const Layer& layer, int64_t rows)
    : Method(schedule.machine(), input_number(layer), weight_number(schedule, layer), layer, rows,
             layer.groups == 1) {
  if (const DataType type = layer.weights.type.data; is_block_type(type)) {
    describe_terms(block_type(type), packer->input, shape);
  } else if (packer->weights == Number::kByte || packer->weights == Number::kNibble) {
    shape.has_zero_points = Filters(schedule, layer).has_zero_points();
  }
}

Method Method::plain(const Machine& machine, const Layer& layer) {
  const Number number = layer.half() ? Number::kFloat16 : Number::kFloat32;
  return {machine, number, number, layer, INT64_MAX, false};
}

PanelLayout Method::panels(const Layer& layer) const {
  const PanelFormat& format = *packer->format;
  // The depthwise kernels of floats read panels of one vector.
  if (layer.depthwise() && packer->input != Number::kByte) return {1, layer.channels(), format.lanes, 1};
  return {layer.groups, layer.channels(), format.lanes, format.most_vectors};
}

int64_t Method::cycles(int64_t rows, int64_t channels) const {
  // A few rows cost as much as several, since they wait for the weights. Finishing a sum takes about a cycle.
  constexpr int64_t kLeastRows = 4;
  const int64_t speed = kernel->multiply_adds_per_cycle;
  const int64_t finishing = packer->input == Number::kByte ? speed : 1;
  return size_product(size_product(std::max(rows, kLeastRows), channels), shape.pitch + finishing) / speed;
}

Result<PackedWeights> Method::pack(Schedule& schedule, int32_t time, const Layer& layer,
                                   const Requantization* requantization) const {
  const PanelFormat& format = *packer->format;
  std::optional<Requantization> terms;
  if (keeps(trim::kBytes) && requantization) terms = *requantization;
  const uint8_t input_zero = terms ? terms->input_zero(kernel->signed_inputs) : 0;
  const auto pack_panel = [&format, terms, input_zero, shape = shape](const Filters& filters, int64_t set,
                                                                      const Panel& panel, uint8_t* spare,
                                                                      uint8_t* to) {
    if (keeps(trim::kBytes) && terms) terms->write_terms(filters, panel, to);
    format.pack({filters, shape, set, panel, input_zero, spare, to});
  };
  const std::string name = message("{} {} {} {} {}{}", packer->name, layer.groups, shape.pitch, shape.block,
                                   shape.has_low_inputs ? "low " : "", terms ? terms->name() : "");
  LINNET_ASSIGN(PackedWeights weights,
                PackedWeights::create(schedule, time, layer,
                                      {name, panels(layer), format.column_bytes(shape),
                                       format.spare_bytes ? format.spare_bytes(shape) : 0, pack_panel}));
  // Offsets cannot be trusted if they may have come from a file.
  const std::string& folder = schedule.environment().options.cache_dir;
  const std::span<const std::byte> bytes = weights.constant();
  for (size_t at = 0; format.is_safe && !folder.empty() && at < bytes.size();
       at += weights.column_bytes() * format.lanes) {
    if (!format.is_safe(reinterpret_cast<const uint8_t*>(&bytes[at]), shape))
      return fail(ErrorCode::kIo, "the cache folder {} holds a forged file; empty it", Quoted{folder});
  }
  return weights;
}

}  // namespace linnet::cpu
