// Times the OpenCL convolutions on the first device, beside a kernel that makes one output per work item.
// Transfers are not timed, and the two kernels must agree.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "../harness.h"
#include "backend/backend.h"
#include "backend/opencl/compiler.h"

namespace linnet::bench {
namespace {

constexpr const char* kOneOutput = R"(
  if (item >= items) return;
  const int channel = item % size.s7, column = item / size.s7 % size.s6, row = item / size.s7 / size.s6;
  float sum = 0.0f;
  for (int tap_row = 0; tap_row < window_size; ++tap_row) {
    for (int tap_column = 0; tap_column < window_size; ++tap_column) {
      const int input_row = row * window_step + tap_row - window_before;
      const int input_column = column * window_step + tap_column - window_before;
      if ((uint)input_row >= (uint)input_size.s5 || (uint)input_column >= (uint)input_size.s6) continue;
      global const float* inputs = x + input_row * x_stride.s5 + input_column * x_stride.s6;
      global const float* weights = w + channel * w_stride.s4 + tap_row * w_stride.s5 + tap_column * w_stride.s6;
#if DEPTHWISE
      sum += inputs[channel] * weights[0];
#else
      for (int c = 0; c < input_size.s7; ++c) sum += inputs[c] * weights[c];
#endif
    }
  }
  y[item] = sum;
)";

Status write_baseline(const Command& command, const opencl::KernelContext& /*context*/,
                      opencl::KernelCall& call) {
  const auto* depthwise = command.as<DepthwiseConv>();
  call.define("DEPTHWISE", depthwise != nullptr ? 1 : 0);
  opencl::add_window(call, "window", depthwise != nullptr ? depthwise->rows : command.as<Conv>()->rows);
  call.sizes("size", command.output().shape);
  call.sizes("input_size", command.inputs[kInput].shape);
  call.tensor("x", command.inputs[kInput]);
  call.tensor("w", command.inputs[kWeights]);
  call.tensor("y", command.output());
  call.launch("baseline", kOneOutput, command.output().element_count());
  return {};
}

struct Layer {
  int64_t side;
  int64_t inputs;
  int64_t outputs;
  int64_t kernel;
  int64_t stride = 1;
  bool depthwise = false;
};

CommandList commands_for(const Layer& layer) {
  CommandList list;
  const Window window{layer.kernel, layer.stride, 1, layer.kernel / 2, layer.kernel / 2};
  const int64_t side = layer.side / layer.stride;
  list.add(layer.depthwise ? Command::Kind(DepthwiseConv{window, window}) : Conv{window, window},
           {input(list, {1, layer.side, layer.side, layer.inputs}),
            weights(list, {layer.outputs, layer.kernel, layer.kernel, layer.depthwise ? 1 : layer.inputs}),
            {},
            {},
            {}},
           {output(list, {1, side, side, layer.outputs})});
  return list;
}

struct Timing {
  double seconds = INFINITY;
  std::vector<float> result;
};

Result<Timing> time_kernel(CommandList list, opencl::KernelWriter writer) {
  constexpr int kTries = 20;
  static const Result<std::shared_ptr<opencl::Device>> device = opencl::Device::open(0);
  if (!device) return device.error();
  // With a profile, the steps are the upload, the kernel and the download.
  const SessionOptions options{.profile = true};
  LINNET_ASSIGN(const auto pool, ThreadPool::create(1));
  WeightCache cache;
  LINNET_ASSIGN(
      const auto compiler,
      BackendFactory::of(opencl::make_backend(*device, "", writer)).create({options, *pool, cache}));
  Steps steps;
  LINNET_TRY(compiler->compile({list, 0, 1, std::vector<bool>(list.buffers().size(), true)}, steps));

  const View& y = list.commands()[0].output();
  Timing timing{.result = std::vector<float>(y.element_count())};
  std::vector<std::byte*> addresses;
  for (const Buffer& buffer : list.buffers()) addresses.push_back(const_cast<std::byte*>(buffer.data.data()));
  addresses[y.buffer] = reinterpret_cast<std::byte*>(timing.result.data());
  const RunContext context{addresses.data(), nullptr, *pool};
  for (const auto& step : steps) LINNET_TRY(step->run(context));
  for (int tries = 0; tries < kTries; ++tries) {
    const auto start = std::chrono::steady_clock::now();
    LINNET_TRY(steps[1]->run(context));
    timing.seconds = std::min(
        timing.seconds, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return timing;
}

Status compare(benchmark::State& state, const Layer& layer) {
  constexpr float kTolerance = 1e-3F;
  constexpr double kGiga = 1e9;
  const CommandList list = commands_for(layer);
  LINNET_ASSIGN(const Timing tiled, time_kernel(list, opencl::write_kernel));
  LINNET_ASSIGN(const Timing baseline, time_kernel(list, write_baseline));
  if (!std::ranges::equal(tiled.result, baseline.result,
                          [](float a, float b) { return std::abs(a - b) <= kTolerance; })) {
    return fail(ErrorCode::kDevice, "the two kernels disagree");
  }
  const double operations = 2 * static_cast<double>(multiply_adds(list.commands()[0]));
  state.SetIterationTime(tiled.seconds);
  state.counters["GFLOP/s"] = operations / tiled.seconds / kGiga;
  state.counters["baseline"] = operations / baseline.seconds / kGiga;
  state.counters["speed-up"] = baseline.seconds / tiled.seconds;
  return {};
}

[[maybe_unused]] const bool kAdded = [] {
  const std::pair<const char*, Layer> layers[] = {
      {"opencl/first_3x3_224x3x32", {224, 3, 32, 3, 2}},
      {"opencl/conv_3x3_56x64x64", {56, 64, 64, 3}},
      {"opencl/conv_1x1_56x64x128", {56, 64, 128, 1}},
      {"opencl/conv_1x1_14x512x512", {14, 512, 512, 1}},
      {"opencl/depthwise_3x3_56x128", {56, 128, 128, 3, 1, true}},
      {"opencl/depthwise_3x3_stride2_112x64", {112, 64, 64, 3, 2, true}},
      {"opencl/depthwise_5x5_14x672", {14, 672, 672, 5, 1, true}},
  };
  for (const auto& [name, layer] : layers) {
    const auto run = [](benchmark::State& state, const Layer& timed) {
      while (state.KeepRunning()) {
        if (const Status status = compare(state, timed); !status)
          return state.SkipWithError(status.error().message().c_str());
      }
    };
    benchmark::RegisterBenchmark(name, run, layer)
        ->Iterations(1)
        ->UseManualTime()
        ->Unit(benchmark::kMicrosecond);
  }
  return true;
}();

}  // namespace
}  // namespace linnet::bench
