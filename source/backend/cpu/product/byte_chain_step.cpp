// Runs a depthwise layer of bytes and its neighbours depth-first, so that the wide values stay in cache.
//
// A thread goes down the output a strip of rows at a time. The expansion fills a band with the rows that the
// strip reads, the depthwise layer makes the strip, and the projection multiplies it. The rows that the next
// strip shares with this one move to the top of the band. Bytes are small enough for all of the channels to
// go together, which spares the rings of the chain of floats.
#include <cstring>

#include "backend/cpu/product/byte_depthwise.h"
#include "backend/cpu/product/byte_product.h"
#include "backend/cpu/product/byte_steps.h"

namespace linnet::cpu {
namespace {

// A product in a chain, which takes any run of pixels a block at a time.
struct Link {
  Link(const Schedule& schedule, const ByteLayer& layer) : product(schedule, layer) {}

  // One of `input` and `output` is null. In the other, the pixels lie densely with that many channels.
  void run(const RunContext& context, Parts::Part pixels, const uint8_t* input, uint8_t* output,
           int64_t channels, uint8_t* scratch) const {
    for (int64_t done = 0; done < pixels.size; done += block_pixels) {
      const ByteProduct::Block block{
          .pixels = {pixels.first + done, std::min(block_pixels, pixels.size - done)},
          .input = input ? input + done * channels : nullptr,
          .output = output ? output + done * channels : nullptr};
      product.prepare(context, block, scratch);
      product.compute(context, block, 0, product.group_panels(), scratch);
    }
  }

  ByteProduct product;
  int64_t block_pixels = 0;
};

class ByteChainStep final : public Step {
 public:
  // Packs the weights, and lays out the scratch space.
  Status prepare(Schedule& schedule, int32_t time, std::span<ByteLayer> layers);
  Status run(const RunContext& context) override;

 private:
  // The rows of the depthwise layer's input that some rows of its output read.
  Parts::Part rows_for(Parts::Part rows) const {
    const int64_t top = rows.first * window_.stride - window_.before;
    const int64_t first = std::clamp<int64_t>(top, 0, input_height_);
    return {first, std::clamp(top + window_.reach(rows.size), first, input_height_) - first};
  }
  // `held` is what the band has of the strip's image.
  void run_strip(const RunContext& context, int64_t strip, Parts::Part& held, uint8_t* scratch) const;

  std::optional<Link> expansion_;
  std::optional<ByteDepthwise> depthwise_;
  std::optional<Link> projection_;
  Window window_;
  int64_t input_height_ = 0;
  int64_t input_width_ = 0;
  int64_t height_ = 0;
  int64_t width_ = 0;
  int64_t channels_ = 0;
  // Of each image's rows.
  Parts strips_;
  WorkSplit split_;
  ThreadScratch scratch_;
  int64_t band_ = 0;
  int64_t strip_ = 0;
};

Status ByteChainStep::prepare(Schedule& schedule, int32_t time, std::span<ByteLayer> layers) {
  const Machine& machine = schedule.machine();
  const bool expands = !layers.front().layer.depthwise();
  const bool projects = !layers.back().layer.depthwise();
  const ByteLayer& middle = layers[expands ? 1 : 0];
  kernel = message("int8 {}depthwise{}", expands ? "conv + " : "", projects ? " + conv" : "");
  add_reads(*this, {layers.front().layer.input});
  const bool is_signed = kernels<ByteDepthwiseKernels>(machine).signed_inputs;
  for (size_t i = 1; i < layers.size(); ++i) {
    layers[i - 1].requantization.give_bytes(is_signed);
    layers[i].requantization.take_bytes(is_signed);
    add_layer(*this, layers[i - 1].layer);
  }
  add_last_byte_layer(*this, layers.back());

  ScratchLayout scratch;
  LINNET_TRY(depthwise_.emplace(schedule, middle, scratch).pack(schedule, time, middle));
  window_ = middle.layer.rows;
  input_height_ = middle.layer.input.size(kRowAxis);
  input_width_ = middle.layer.input.size(kColumnAxis);
  height_ = middle.layer.height();
  width_ = middle.layer.width();
  channels_ = middle.layer.channels();
  const int64_t band_row = expands ? input_width_ * channels_ : 0;
  const int64_t strip_row = projects ? width_ * channels_ : 0;
  const int64_t cached =
      (machine.level2_bytes / 2 - window_.reach() * band_row) / (window_.stride * band_row + strip_row);
  // In a lower strip, most of a patch would be rows that it shares with the next.
  const int64_t rows = std::min(std::max(cached, window_.reach()), depthwise_->patch_rows());
  strips_ = Parts(height_, round_up<int64_t>(divide_up(height_, rows), machine.threads));
  band_ = scratch.add<uint8_t>(std::min(window_.reach(rows), input_height_) * band_row + kRowSlack);
  strip_ = scratch.add<uint8_t>(rows * strip_row + kRowSlack);

  int64_t cycles = depthwise_->cycles() * depthwise_->panels() * depthwise_->patches_across();
  const auto add_link = [&](ByteLayer& layer, int64_t pixels, std::optional<Link>& link) -> Status {
    merge_pixels(layer.layer);
    ByteProduct& product = link.emplace(schedule, layer).product;
    LINNET_TRY(product.pack(schedule, time, layer));
    link->block_pixels = product.block_tiles(machine) * product.method().kernel->tile_rows;
    product.lay_out(scratch, link->block_pixels);
    cycles += product.method().cycles(pixels, layer.layer.channels());
    return {};
  };
  if (expands) LINNET_TRY(add_link(layers.front(), rows * window_.stride * input_width_, expansion_));
  if (projects) LINNET_TRY(add_link(layers.back(), rows * width_, projection_));
  split_ = WorkSplit(machine, middle.layer.images() * strips_.count(), cycles);
  scratch_ = ThreadScratch(schedule, *this, scratch, split_.parallel());
  return {};
}

void ByteChainStep::run_strip(const RunContext& context, int64_t strip, Parts::Part& held,
                              uint8_t* scratch) const {
  const int64_t image = strip / strips_.count();
  const Parts::Part rows = strips_[strip % strips_.count()];
  const ByteImages& images = depthwise_->images();
  uint8_t* const band = scratch + band_;
  if (expansion_) {
    const Parts::Part needed = rows_for(rows);
    const int64_t row_bytes = input_width_ * channels_;
    const int64_t kept = rows.first == 0 ? 0 : std::max<int64_t>(held.first + held.size - needed.first, 0);
    std::memmove(band, band + (held.size - kept) * row_bytes, kept * row_bytes);
    const int64_t first = image * input_height_ + needed.first + kept;
    expansion_->run(context, {first * input_width_, (needed.size - kept) * input_width_}, nullptr,
                    band + kept * row_bytes, channels_, scratch);
    held = needed;
  }
  const ByteImage input = expansion_ ? images.input(band, held.size) : images.input(context, image);
  const ByteSink sink =
      projection_ ? images.sink(scratch + strip_) : images.sink(context, image, rows.first, 0);
  for (int64_t across = 0; across < depthwise_->patches_across(); ++across)
    depthwise_->convolve(context, input, held.first, rows, across, {0, depthwise_->panels()}, sink, scratch);
  if (projection_) {
    projection_->run(context, {(image * height_ + rows.first) * width_, rows.size * width_}, sink.data,
                     nullptr, channels_, scratch);
  }
}

Status ByteChainStep::run(const RunContext& context) {
  split_.run(context.pool, [&](int64_t begin, int64_t end, int thread) {
    Parts::Part held{};
    for (int64_t strip = begin; strip < end; ++strip)
      run_strip(context, strip, held, scratch_.of<uint8_t>(context, thread));
  });
  return {};
}

}  // namespace

Status add_byte_chain_step(Schedule& schedule, int32_t time, std::span<ByteLayer> layers) {
  auto step = std::make_unique<ByteChainStep>();
  LINNET_TRY(step->prepare(schedule, time, layers));
  schedule.add(time, std::move(step));
  return {};
}

}  // namespace linnet::cpu
