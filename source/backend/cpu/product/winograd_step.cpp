// The step of a 3x3 layer of floats by Winograd's method.
#include <cstring>

#include "backend/cpu/kernels/dense/winograd.h"
#include "backend/cpu/product/epilogue.h"
#include "backend/cpu/product/method.h"
#include "backend/cpu/product/steps.h"
#include "backend/cpu/product/winograd_tiles.h"
#include "backend/cpu/product/winograd_weights.h"
#include "backend/cpu/step/blocked_step.h"
#include "backend/cpu/step/parts.h"

namespace linnet::cpu {
namespace {

using namespace winograd;

// A block is a run of tiles. Preparing it transforms their inputs; each panel then takes one matrix
// product per point, and transforms the results.
class WinogradStep final : public BlockedStep {
 public:
  WinogradStep(Schedule& schedule, const Layer& layer, const Method& plain, int tile, WinogradWeights weights)
      : transforms_(
            kernels<WinogradKernels>(schedule.machine(), layer.output.type.data).transforms[entry_of(tile)]),
        multiply_(plain.kernel->multiply),
        panels_(plain.panels(layer)),
        weights_(std::move(weights)),
        epilogue_(schedule.machine(), layer),
        input_(layer.input),
        output_(layer.output),
        tile_(tile),
        shift_(element_shift(layer.output)),
        input_rows_(layer.input.size(kRowAxis)),
        input_columns_(layer.input.size(kColumnAxis)),
        inputs_(layer.input.size(kChannelAxis)),
        above_(layer.rows.before),
        left_(layer.columns.before),
        height_(layer.height()),
        width_(layer.width()) {
    kernel = name_in(layer.output.type.data, message("winograd {}x{}", tile, tile));
    // In half precision a tile may be made twice, so its addend must last.
    add_layer(*this, layer, layer.half() ? nullptr : &Layer::addend);
    add_reads(*this, {layer.input});
    weights_.add_reads(*this);
    add_result(*this, layer, layer.addend);

    // Each block reads all the weights, so blocks have a least size even if that outgrows the cache.
    const int64_t least_tiles = tile == 6 ? 24 : 32;
    constexpr int64_t kMostTiles = 48;
    const int64_t tiles = tile_count(layer, tile);
    const int64_t points = points_of(tile);
    const int64_t tile_floats = points * (inputs_ + panels_.widest());
    const int64_t target =
        std::clamp(schedule.machine().level2_floats() / 2 / tile_floats, least_tiles, kMostTiles);
    blocks_ =
        Parts::of_about(target, tiles, tiles >= least_tiles / 2 * schedule.threads() ? schedule.threads() : 1,
                        plain.kernel->tile_rows);

    // The extra line keeps a tile's points out of each other's cache sets.
    const int64_t block_tiles = blocks_.largest();
    const int64_t line = kAlignment >> shift_;
    input_point_stride_ = round_up(block_tiles * inputs_, 2 * line) + line;
    output_point_stride_ = round_up(block_tiles * panels_.widest(), 2 * line) + line;
    looks_ahead_ =
        Upcoming::suits_inputs(schedule.machine(), points * inputs_ * layer.channels()) &&
        layer.input.element_count() + layer.output.element_count() > schedule.machine().level2_floats();
    ScratchLayout scratch;
    const auto add = [&](int64_t elements) { return scratch.add_bytes(elements, 1 << shift_); };
    add(points * input_point_stride_);
    products_ = add(points * output_point_stride_);
    zeros_ = add(inputs_);
    tiles_ = scratch.add_bytes(block_tiles, sizeof(Tile));
    patch_ = add(points * inputs_);
    plain_ = scratch.add_bytes((1 + layer.depth()) * panels_.widest(), sizeof(float));
    set_grid(schedule, blocks_.count(), panels_.count(),
             points * block_tiles * inputs_ * (panels_.widest() / panels_.lanes()) / 2, scratch);
  }

  Status run(const RunContext& context) override {
    weights_.follow(context);
    return BlockedStep::run(context);
  }

 private:
  // Calls `visit(place in the block, outputs)` for each tile of a block.
  template <typename Visit>
  void for_each_tile(int64_t block, const Visit& visit) const {
    const auto [first, count] = blocks_[block];
    const int64_t across = divide_up(width_, tile_);
    const int64_t down = divide_up(height_, tile_);
    int64_t image = first / across / down;
    int64_t row = first / across % down * tile_;
    int64_t column = first % across * tile_;
    for (int64_t place = 0; place < count; ++place) {
      visit(place, Region{image, row, column, std::min<int64_t>(tile_, height_ - row),
                          std::min<int64_t>(tile_, width_ - column)});
      column += tile_;
      if (column < width_) continue;
      column = 0;
      row += tile_;
      if (row < height_) continue;
      row = 0;
      ++image;
    }
  }

  using Patch = std::array<const void*, kLargestSide * kLargestSide>;

  // The address of each pixel that a tile reads, which is `zeros` for those outside the image.
  void find_patch(const RunContext& context, const Region& tile, const void* zeros, Patch& patch) const {
    const Raster input = input_.at(context, tile.image);
    const int64_t side = side_of(tile_);
    const int64_t top = tile.row - above_;
    const int64_t left = tile.column - left_;
    const bool inside = left >= 0 && left + side <= input_columns_;
    const std::byte* first = input.at(top, left).data;
    const int64_t step = input.stride << shift_;
    for (int64_t y = 0; y < side; ++y, first += input.row_stride << shift_) {
      const void** row = patch.data() + y * side;
      if (top + y < 0 || top + y >= input_rows_) {
        std::fill_n(row, kLargestSide, zeros);
        continue;
      }
      const std::byte* pixel = first;
#pragma GCC unroll 8
      for (int64_t x = 0; x < kLargestSide; ++x, pixel += step) row[x] = pixel;
      for (int64_t x = 0; !inside && x < side; ++x) {
        if (left + x < 0 || left + x >= input_columns_) row[x] = zeros;
      }
    }
  }

  // What all the panels need to know of one tile of a block.
  struct Tile {
    Region region;
    Raster output;
    Raster addend;
    // Whether its points can be used.
    bool usable;
  };

  Tile* tiles_in(std::byte* scratch) const { return reinterpret_cast<Tile*>(scratch + tiles_); }

  [[gnu::flatten]] void prepare(const RunContext& context, int64_t block,
                                float* thread_scratch) const override {
    std::byte* scratch = as_bytes(thread_scratch);
    std::byte* zeros = scratch + zeros_;
    std::memset(zeros, 0, inputs_ << shift_);
    for_each_tile(block, [&](int64_t place, const Region& tile) {
      Patch patch;
      find_patch(context, tile, zeros, patch);
      const bool usable = transforms_.input(patch.data(), zeros, weights_.gains(), inputs_,
                                            scratch + (place * inputs_ << shift_), input_point_stride_);
      tiles_in(scratch)[place] = {tile, output_.at(context, tile), epilogue_.addend().at(context, tile),
                                  usable};
    });
  }

  // A block uses a few pixels from each of several rows. What it prefetches, so that this is one stretch of
  // memory, is the same share of all the pixels in the next row of tiles.
  Upcoming share_of_next_row(const RunContext& context, const Images& images, int64_t block,
                             int64_t lead) const {
    const auto [first, count] = blocks_[block];
    const int64_t across = divide_up(width_, tile_);
    const int64_t per_image = across * divide_up(height_, tile_);
    const Raster raster = images.at(context, first / per_image);
    const int64_t next = first % per_image + std::max(across, count);
    if (!raster.data || next + count > per_image) return {};
    const int64_t bytes_per_tile = raster.row_stride * tile_ / across << shift_;
    return {raster.at(lead, 0).data + next * bytes_per_tile, count * bytes_per_tile};
  }

  // Each third of the points prefetches one of `streams`, or failing that the weights.
  void multiply_points(const std::byte* weights, int64_t width, std::span<const Tile> tiles,
                       const std::array<Upcoming, 3>& streams, std::byte* scratch) const {
    const Segment segment{0, inputs_};
    const int64_t point_bytes = inputs_ * width << shift_;
    const auto multiply = [&](int64_t first, int64_t count, int64_t rows, const Upcoming& stream) {
      const std::byte* own = weights + first * point_bytes;
      const Upcoming upcoming = stream.data ? stream : Upcoming{own + point_bytes, count * point_bytes};
      multiply_({.input = scratch + (first * input_point_stride_ << shift_),
                 .input_stride = inputs_,
                 .line_pixels = rows,
                 .pixels = rows,
                 .segments = &segment,
                 .segments_end = &segment + 1,
                 .weights = own,
                 .channels = static_cast<int>(width),
                 .output = scratch + products_ + (first * output_point_stride_ << shift_),
                 .output_stride = width,
                 .low = Limits().low,
                 .high = Limits().high,
                 .upcoming = upcoming.data,
                 .upcoming_bytes = upcoming.size(),
                 .repeats = {static_cast<uint32_t>(count - 1), input_point_stride_, inputs_ * width,
                             output_point_stride_}});
    };
    // The last row of points serves only a tile's last row, which the tiles at the bottom of an image may
    // lack.
    int64_t whole = std::ssize(tiles);
    while (whole > 0 && tiles[whole - 1].region.rows < tile_) --whole;
    const int64_t shared = points_of(tile_) - (whole < std::ssize(tiles) ? side_of(tile_) : 0);
    const Parts thirds(shared, std::ssize(streams));
    for (int64_t third = 0; third < thirds.count(); ++third)
      multiply(thirds[third].first, thirds[third].size, std::ssize(tiles), streams[third]);
    if (whole > 0 && shared < points_of(tile_)) multiply(shared, side_of(tile_), whole, {});
  }

  // Computes a tile by the definition, from a copy of its patch and a panel of plain weights.
  void convolve_plainly(const RunContext& context, const std::byte* plain, const Panel& panel,
                        const Region& tile, const Raster& addend, const Raster& output,
                        std::byte* scratch) const {
    Patch patch;
    find_patch(context, tile, scratch + zeros_, patch);
    for (int64_t pixel = 0; pixel < points_of(tile_); ++pixel)
      std::memcpy(scratch + patch_ + (pixel * inputs_ << shift_), patch[pixel], inputs_ << shift_);
    const int64_t row_elements = side_of(tile_) * inputs_;
    std::array<Segment, kTaps> segments;
    for (int y = 0; y < kTaps; ++y) segments[y] = {y * row_elements, y * row_elements + kTaps * inputs_};
    for (int64_t row = 0; row < tile.rows; ++row) {
      multiply_({.input = scratch + patch_ + (row * row_elements << shift_),
                 .input_stride = inputs_,
                 .line_pixels = tile.columns,
                 .pixels = tile.columns,
                 .segments = segments.data(),
                 .segments_end = segments.data() + kTaps,
                 .weights = plain + (panel.width << shift_),
                 .bias = plain,
                 .channels = static_cast<int>(panel.channels),
                 .output = output.at(row, 0).data,
                 .output_stride = output.stride,
                 .addend = addend.at(row, 0).data,
                 .addend_stride = addend.stride,
                 .low = epilogue_.limits().low,
                 .high = epilogue_.limits().high});
    }
  }

  void compute(const RunContext& context, int64_t block, int64_t first_panel, int64_t end_panel,
               float* thread_scratch) const override {
    std::byte* scratch = as_bytes(thread_scratch);
    const std::span<const Tile> tiles(tiles_in(scratch), blocks_[block].size);
    for (int64_t index = first_panel; index < end_panel; ++index) {
      const Panel panel = panels_[index];
      const std::byte* bias = weights_.packed(panel);
      const bool has_points = weights_.has_points(panel);
      std::array<Upcoming, 3> streams;
      if (looks_ahead_) {
        streams = {share_of_next_row(context, input_, block, kTaps - 1 - above_),
                   share_of_next_row(context, output_, block, 0),
                   share_of_next_row(context, epilogue_.addend(), block, 0)};
        for (Upcoming& stream : streams) stream = stream.part(index, panels_.count());
      }
      if (has_points) {
        multiply_points(bias + (panel.width << shift_), panel.width, tiles, streams, scratch);
      }
      finish_tiles(context, tiles, panel, bias, has_points, scratch);
    }
  }

  // `bias` is the start of the packed panel.
  void finish_tiles(const RunContext& context, std::span<const Tile> tiles, const Panel& panel,
                    const std::byte* bias, bool has_points, std::byte* scratch) const {
    const int64_t channel = panel.first_channel;
    WinogradOutput job{.point_stride = output_point_stride_,
                       .bias = bias,
                       .channels = panel.channels,
                       .output_row_stride = tiles[0].output.row_stride,
                       .output_stride = tiles[0].output.stride,
                       .addend_row_stride = tiles[0].addend.row_stride,
                       .addend_stride = tiles[0].addend.stride,
                       .low = epilogue_.limits().low,
                       .high = epilogue_.limits().high};
    const std::byte* plain = nullptr;
    const std::byte* products = scratch + products_;
    for (const Tile& tile : tiles) {
      const Raster output = tile.output.at(0, 0, channel);
      const Raster addend = tile.addend.data ? tile.addend.at(0, 0, channel) : Raster{};
      job.points = std::exchange(products, products + (panel.width << shift_));
      job.rows = tile.region.rows;
      job.columns = tile.region.columns;
      job.output = output.data;
      job.addend = addend.data;
      if (!has_points || !tile.usable || !transforms_.output(job)) [[unlikely]] {
        if (!plain) plain = weights_.plain(panel, scratch + plain_);
        convolve_plainly(context, plain, panel, tile.region, addend, output, scratch);
      }
      epilogue_.finish(context, tile.region, channel, panel.channels, output);
    }
  }

  const WinogradKernels::Transforms& transforms_;
  void (*multiply_)(const Product&);
  PanelLayout panels_;
  WinogradWeights weights_;
  Epilogue epilogue_;
  Images input_;
  Images output_;
  int tile_;
  int shift_;
  int64_t input_rows_;
  int64_t input_columns_;
  int64_t inputs_;
  int64_t above_;
  int64_t left_;
  int64_t height_;
  int64_t width_;
  Parts blocks_;
  bool looks_ahead_;
  // Scratch holds the inputs' points, then one panel's products, then a pixel of zeros. Positions count
  // bytes.
  int64_t input_point_stride_;
  int64_t output_point_stride_;
  int64_t products_;
  int64_t zeros_;
  int64_t tiles_;
  // For the tiles that are computed by the definition.
  int64_t patch_;
  int64_t plain_;
};

}  // namespace

Status add_winograd_step(Schedule& schedule, int32_t time, const Layer& layer, int tile) {
  const Method plain = Method::plain(schedule.machine(), layer);
  const auto transform = [&](const float* taps, int64_t count, float* points) {
    kernels<WinogradFilterKernels>(schedule.machine()).transforms[entry_of(tile)](taps, count, points);
  };
  const std::string name = name_in(layer.output.type.data, message("winograd points {}", tile));
  LINNET_ASSIGN(WinogradWeights weights, WinogradWeights::create(schedule, time, layer, plain.panels(layer),
                                                                 name, points_of(tile), transform));
  schedule.add(time, std::make_unique<WinogradStep>(schedule, layer, plain, tile, std::move(weights)));
  return {};
}

}  // namespace linnet::cpu
