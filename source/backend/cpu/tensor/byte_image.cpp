// Pooling, means and resizing of 8-bit images, a row of the output at a time.
#include "backend/cpu/tensor/byte_types.h"
#include "backend/cpu/tensor/commands.h"
#include "backend/cpu/tensor/image.h"
#include "geometry/shapes.h"

namespace linnet::cpu {
namespace {

using namespace image;

// More would overflow a sum.
constexpr int64_t kMostCells = INT32_MAX / UINT8_MAX;

// What the two steps share: their kernels, and the end of the input, which those must not read past.
class ImageStep : public NestStep {
 public:
  Status run(const RunContext& context) override {
    end_ = reinterpret_cast<const uint8_t*>(context.buffers[input_]) + input_bytes_;
    return NestStep::run(context);
  }

 protected:
  ImageStep(const Site& site, std::span<const View> views)
      : NestStep(views, row_loops(views)),
        kernels_(kernels<QuantizedKernels>(site.machine())),
        input_(views[image::kInput].buffer),
        input_bytes_(site.list().buffer(views[image::kInput]).bytes) {}

  const QuantizedKernels& kernels_;
  const uint8_t* end_ = nullptr;

 private:
  BufferId input_;
  size_t input_bytes_;
};

class PoolStep final : public ImageStep {
 public:
  PoolStep(const Site& site, Pool::Kind kind, const View& input, const View& output, PoolWindows windows)
      : ImageStep(site, std::array{output, input}),
        windows_(std::move(windows)),
        function_(kind == Pool::Kind::kMax ? kernels_.max_pool : kernels_.average_pool),
        origin_(origin_of(input.type)),
        gives_floats_(output.type == DataType::kFloat32),
        ratio_(gives_floats_ ? input.type.scale : scale_ratio(input.type, output.type)),
        range_(gives_floats_ ? ByteRange{} : range_of(output.type)) {
    kernel = kind == Pool::Kind::kMax ? "int8 max pool" : "int8 average";
    split(site.machine(), windows_.row_cycles);
  }

 private:
  void run_at(Cursor& cursor, std::byte* /*scratch*/) override {
    function_({windows_.row(cursor.index[kRows]), cursor.data[image::kInput], end_, cursor.data[kOutput],
               origin_, ratio_, range_, gives_floats_});
  }

  PoolWindows windows_;
  void (*function_)(const BytePoolRow&);
  ByteOrigin origin_;
  bool gives_floats_;
  float ratio_;
  ByteRange range_;
};

class ResizeStep final : public ImageStep {
 public:
  ResizeStep(const Site& site, const std::vector<View>& views) : ImageStep(site, views) {
    const View& input = views[image::kInput];
    const View& output = views[kOutput];
    const int64_t channels = output.size(kChannels);
    row_ = {.rows = {.count = views[kRowIndices].size(1), .stride = input.stride(kRows)},
            .columns = {.count = views[kColumnIndices].size(1), .stride = channels},
            .input_width = input.size(kColumns),
            .width = output.size(kColumns),
            .channels = channels,
            .output_stride = output.stride(kColumns),
            .origin = origin_of(input.type),
            .ratio = scale_ratio(input.type, output.type),
            .range = range_of(output.type)};
    kernel = "int8 interpolate";
    constexpr int64_t kChannelsPerCycle = 8;
    split(site.machine(),
          size_product(row_.width * divide_up(channels, kChannelsPerCycle), row_.columns.count + 2),
          (row_.input_width * channels + kBlendSlack) * sizeof(float));
  }

 private:
  void run_at(Cursor& cursor, std::byte* scratch) override {
    ByteResizeRow row = row_;
    row.input = cursor.data[image::kInput];
    row.end = end_;
    row.output = cursor.data[kOutput];
    row.scratch = reinterpret_cast<float*>(scratch);
    row.rows.indices = cursor.at<int32_t>(kRowIndices);
    row.rows.weights = cursor.at<float>(kRowWeights);
    row.columns.indices = cursor.at<int32_t>(kColumnIndices);
    row.columns.weights = cursor.at<float>(kColumnWeights);
    kernels_.resize(row);
  }

  ByteResizeRow row_;
};

struct Pooling {
  Pool pool;
  View input;
  View output;
};

// The axes of `view` in `order`, as a tensor of that shape.
std::optional<View> regrouped(const View& view, const Axes& order, const Shape& shape) {
  return view.permuted(order).reshaped(shape);
}

// A mean is an average pool of an image with one row, whose columns are the reduced axes and whose channels
// are the kept axes that lie inside those in memory.
Pooling mean_as_pool(const Site& site) {
  const View& input = site.command.inputs[0];
  const View& output = site.command.output();
  const Axes by_stride = input.stride_order();
  std::array<Axes, 3> groups;  // Outer, reduced and inner.
  std::array<int64_t, 3> sizes{1, 1, 1};
  for (const int64_t axis : by_stride) {
    const int index = static_cast<int>(axis);
    const int group = input.size(index) != output.size(index) ? 1 : groups[1].rank() == 0 ? 0 : 2;
    groups[group].push_back(axis);
    sizes[group] *= input.size(index);
  }
  const Axes order = joined(joined(groups[0], groups[1]), groups[2]);
  const Shape from{sizes[0], 1, sizes[1], sizes[2]};
  const Shape to{sizes[0], 1, 1, sizes[2]};
  const auto suits = [&](const View& view, const Shape& shape) {
    const std::optional<View> image = regrouped(view, order, shape);
    return image && is_consecutive(*image, kChannels);
  };
  return {{Pool::Kind::kAverage, {}, {.size = sizes[1]}},
          *site.input(input.permuted(order), suits(input, from)).reshaped(from),
          *site.output(output.permuted(order), suits(output, to)).reshaped(to)};
}

Pooling pooling_of(const Site& site) {
  const auto* pool = site.command.as<Pool>();
  if (pool == nullptr) return mean_as_pool(site);
  const View& input = site.command.inputs[0];
  const View& output = site.command.output();
  return {*pool, site.input(input, is_consecutive(input, kChannels)),
          site.output(output, is_consecutive(output, kChannels))};
}

bool is_byte_to_byte(const Command& command) {
  return is_quantized_byte(command.inputs[0].type) && is_quantized_byte(command.output().type) &&
         command.inputs[0].element_count() > 0;
}

}  // namespace

bool is_byte_pool(const Command& command, const CommandList& /*list*/) {
  const auto* pool = command.as<Pool>();
  const auto* reduce = command.as<Reduce>();
  if (pool == nullptr && (reduce == nullptr || reduce->kind != Reduce::Kind::kMean)) return false;
  const View& input = command.inputs[0];
  if (pool != nullptr && pool->kind == Pool::Kind::kMax) {
    // One that changes the quantization is just as exact in floats.
    return is_byte(input.type.data) && input.type == command.output().type && input.element_count() > 0;
  }
  const int64_t cells = pool != nullptr ? size_product(pool->rows.size, pool->columns.size)
                                        : input.element_count() / command.output().element_count();
  const bool gives_floats = command.output().type == DataType::kFloat32 && is_quantized_byte(input.type) &&
                            input.element_count() > 0;
  return (gives_floats || is_byte_to_byte(command)) && cells <= kMostCells;
}

Status add_byte_pool(const Site& site) {
  const auto [pool, input, output] = pooling_of(site);
  LINNET_TRY(site.list().status());
  LINNET_ASSIGN(PoolWindows windows, PoolWindows::create(pool, input, output, site.list().budget()));
  return site.add(std::make_unique<PoolStep>(site, pool.kind, input, output, std::move(windows)));
}

bool is_byte_resize(const Command& command, const CommandList& /*list*/) {
  return command.as<Resize>() != nullptr && command.inputs[Resize::kRowWeights].present() &&
         is_byte_to_byte(command);
}

Status add_byte_resize(const Site& site) {
  const View& input = site.command.inputs[Resize::kData];
  const View& output = site.command.output();
  std::vector<View> views{site.output(output, is_consecutive(output, kChannels)),
                          site.input(input, input.at(kBatch, 0).at(0, 0).is_dense())};
  views.insert(views.end(), site.command.inputs.begin() + 1, site.command.inputs.end());
  return site.add(std::make_unique<ResizeStep>(site, views));
}

}  // namespace linnet::cpu
