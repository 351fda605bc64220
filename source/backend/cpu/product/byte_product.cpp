#include "backend/cpu/product/byte_product.h"

#include "backend/cpu/tensor/byte_types.h"

namespace linnet::cpu {
namespace {

// Of unsigned inputs. Swish and its like take a little room below zero.
constexpr uint8_t kHighestLowZero = 48;

Method method_of(const Schedule& schedule, const ByteLayer& given) {
  Layer layer = given.layer;
  if (given.converted.quantized()) layer.input.type = given.converted;
  return {schedule, layer, layer.pixels() / layer.weights.size(kSetAxis)};
}

std::optional<Epilogue> epilogue_of(const Machine& machine, Layer layer) {
  if (layer.output.type.quantized() || !(layer.activation || layer.addend.present() ||
                                         layer.slopes.present() || layer.late_addend.present())) {
    return std::nullopt;
  }
  const Shape row{1, 1, layer.pixels(), layer.channels()};
  for (View Layer::* operand : kOutputSide) {
    if ((layer.*operand).present()) layer.*operand = *(layer.*operand).reshaped(row);
  }
  return Epilogue::after_bias(machine, layer);
}

}  // namespace

ByteProduct::ByteProduct(const Schedule& schedule, const ByteLayer& given, bool dynamic)
    : method_(method_of(schedule, given)),
      kernels_(kernels<QuantizedKernels>(schedule.machine())),
      panels_(method_.panels(given.layer)),
      images_(schedule.list(), given.layer, given.requantization, method_.kernel->signed_inputs),
      unfolding_{.batch_stride = images_.input_image_stride(),
                 .rows = given.layer.rows,
                 .columns = given.layer.columns,
                 .output_height = given.layer.height(),
                 .output_width = given.layer.width(),
                 .transposed = given.layer.transposed},
      groups_(given.layer.groups),
      group_inputs_(given.layer.weights.size(kDepthAxis)),
      group_panels_(panels_.count() / groups_),
      set_pixels_(given.layer.pixels() / given.layer.weights.size(kSetAxis)),
      floats_(given.converted.quantized() ? given.layer.input : View{}),
      other_(given.layer.late_addend),
      epilogue_(epilogue_of(schedule.machine(), given.layer)) {
  const Layer& layer = given.layer;
  const ProductKernel& kernel = *method_.kernel;
  output_stride_ = layer.output.reshaped({layer.pixels(), layer.channels()})->stride(0);
  if (given.residual) {
    combine_ = given.residual->multiplies ? kernels_.multiply : kernels_.add;
    arithmetic_ = given.residual->for_kernel();
    output_stride_ = layer.channels();
  }
  if (floats_.present()) {
    scale_ = given.converted.scale;
    range_ = range_of(given.converted);
  }
  in_place_ = kernel.reads_in_place && !method_.shape.has_zero_points && layer.pointwise() &&
              given.requantization.input_flip(kernel.signed_inputs) == 0 && layer.input.is_dense() &&
              group_inputs_ == method_.shape.pitch && groups_ == 1;
  // One panel would not repay the trimming.
  method_.shape.has_low_inputs = kernel.excess_bytes && !dynamic && group_panels_ > 1 &&
                                 given.requantization.input_zero(false) <= kHighestLowZero &&
                                 has_constant_weights(layer, schedule.list());
}

Status ByteProduct::pack(Schedule& schedule, int32_t time, const ByteLayer& layer) {
  LINNET_ASSIGN(weights_, method_.pack(schedule, time, layer.layer, &layer.requantization));
  if (!method_.shape.has_low_inputs || set_pixels_ < method_.kernel->tile_rows) return {};
  // The last panel may be mostly padding. Others that gain nothing still pay for the extra chunks.
  const int64_t panel_bytes = panels_.lanes() * weights_.column_bytes();
  const auto* panels = reinterpret_cast<const uint8_t*>(weights_.constant().data());
  const int64_t count = group_panels_ - 1;
  int64_t total = 0;
  for (int64_t i = 0; i < count; ++i)
    total += method_.kernel->excess_bytes(panels + i * panel_bytes, method_.shape);
  unfolding_.excess_bytes = total / count >= kLeastExcessBytes ? total / count : 0;
  if (unfolding_.excess_bytes > 0) in_place_ = false;
  return {};
}

// A block of rows meets every panel in turn. If the panels stay in the second cache the block can be small
// enough for the first; otherwise it is as large as the second allows, to read them seldom.
int64_t ByteProduct::block_tiles(const Machine& machine) const {
  constexpr int64_t kLeastTiles = 4;
  const bool panels_stay =
      panels_.total_width() / groups_ * weights_.column_bytes() <= machine.level2_bytes / 2;
  const int64_t budget =
      panels_stay && !method_.kernel->streams_rows ? machine.level1_bytes / 2 : machine.level2_bytes / 4;
  const int64_t row_bytes =
      method_.shape.pitch + std::max<int64_t>(combine_ ? output_stride_ : 0, kAlignment);
  return std::max(budget / row_bytes / method_.kernel->tile_rows, kLeastTiles);
}

void ByteProduct::lay_out(ScratchLayout& scratch, int64_t pixels) {
  const int64_t rows = round_up<int64_t>(pixels, method_.kernel->tile_rows);
  converted_ = scratch.add<uint8_t>(floats_.present() ? rows * group_inputs_ + kRowSlack : 0);
  rows_ = scratch.add<uint8_t>(in_place_ ? 0 : rows * method_.shape.pitch + kRowSlack);
  sums_ = scratch.add<int32_t>(rows);
  spare_ = scratch.add<uint8_t>(method_.spare_bytes() + rows * unfolding_.excess_bytes);
  held_ = scratch.add<uint8_t>(combine_ ? rows * output_stride_ : 0);
}

Product ByteProduct::rows_of(const Block& block, uint8_t* scratch) const {
  const bool has_spare = unfolding_.excess_bytes > 0 || method_.kernel->spare_bytes;
  return {.input = scratch + rows_,
          .pixels = block.pixels.size,
          .shape = &method_.shape,
          .row_sums = method_.shape.has_zero_points ? reinterpret_cast<int32_t*>(scratch) + sums_ : nullptr,
          .spare = has_spare ? scratch + spare_ : nullptr};
}

void ByteProduct::prepare(const RunContext& context, const Block& block, uint8_t* scratch) const {
  const auto [first, count] = block.pixels;
  const uint8_t* own = block.input;
  if (floats_.present()) {
    const auto* floats = reinterpret_cast<const float*>(floats_.at(context, 0).data);
    kernels_.quantize(floats + (block.set * set_pixels_ + first) * group_inputs_, scale_, range_,
                      scratch + converted_, count * group_inputs_);
    own = scratch + converted_;
  }
  if (in_place_) return;
  Unfolding unfolding = unfolding_;
  ByteImage& image = unfolding.image;
  if (own != nullptr) {
    image = images_.input(own, 1);
    image.end = own + count * group_inputs_ + kRowSlack;
    image.width = unfolding.output_width = count;
    image.pixel_stride = group_inputs_;
  } else {
    image = images_.input(context, block.set);
    image.data += block.group * group_inputs_;
    image.channels = group_inputs_;
  }
  method_.kernel->unfold(unfolding, own != nullptr ? 0 : first, rows_of(block, scratch));
}

void ByteProduct::compute(const RunContext& context, const Block& block, int64_t first_panel,
                          int64_t end_panel, uint8_t* scratch) const {
  const auto [first, count] = block.pixels;
  const Panel panel =
      panels_.spanning(block.group * group_panels_ + first_panel, block.group * group_panels_ + end_panel);
  const ByteSink sink = block.output ? images_.sink(block.output) : images_.sink(context, block.set, 0, 0);
  const int64_t element = (block.output ? 0 : first * output_stride_) + panel.first_channel;
  uint8_t* const output = sink.data + element * sink.element_bytes;
  uint8_t* const held = scratch + held_;
  Product product = rows_of(block, scratch);
  if (in_place_) {
    product.input =
        const_cast<uint8_t*>(floats_.present() ? scratch + converted_
                             : block.input     ? block.input
                                           : images_.input(context, block.set).data + first * group_inputs_);
  }
  product.weights = weights_.panel(context, block.set, panel.column);
  product.channels = static_cast<int>(panel.channels);
  product.output = combine_ ? held : output;
  product.output_stride = output_stride_;
  product.sink = &sink;
  method_.kernel->multiply(product);
  if (epilogue_) {
    epilogue_->finish(context, {0, 0, block.set * set_pixels_ + first, 1, count}, panel.first_channel,
                      panel.channels, {reinterpret_cast<std::byte*>(output), 0, output_stride_, /*shift=*/2});
  }
  if (!combine_) return;
  const uint8_t* other =
      context.data<const uint8_t>(other_) + block.set * other_.stride(kImageAxis) + element;
  const int64_t all = count * output_stride_;
  const bool whole = panel.channels == output_stride_;
  for (int64_t at = 0; at < all; at += whole ? all : output_stride_)
    combine_(arithmetic_, held + at, other + at, output + at, whole ? all : panel.channels);
}

}  // namespace linnet::cpu
