// Float matrix products and convolutions. Winograd's method multiplies less than the count that rates are
// based on, so it can pass 100% of the peak.
#include "harness.h"

namespace linnet::bench {
namespace {

const Function kRelu6(Opcode::kClamp, 0, 6);

// `depth` is 0 for a depthwise layer. The window is padded so that only the stride shrinks the image.
View convolve(CommandList& list, const View& x, int64_t channels, int64_t depth, int64_t size,
              int64_t stride) {
  const Window window{.size = size, .stride = stride, .before = size / 2, .after = size / 2};
  const int64_t side = (x.size(1) - 1) / stride + 1;
  const View y = list.temporary(DataType::kFloat32, {1, side, side, channels});
  const View filters = weights(list, {channels, size, size, depth == 0 ? 1 : depth});
  const Command::Kind kind = depth == 0 ? Command::Kind(DepthwiseConv{window, window, kRelu6})
                                        : Conv{.rows = window, .columns = window, .activation = kRelu6};
  list.add(kind, {x, filters, weights(list, {channels}), {}, {}}, {y});
  return y;
}

void add_product(int64_t m, int64_t k, int64_t n) {
  add_benchmark(message("matmul/{}x{}x{}", m, k, n), m == 1 ? Roof::kBandwidth : Roof::kMultiplyAdds,
                [=](CommandList& list) {
                  list.add(MatMul{}, {input(list, {m, k}), weights(list, {k, n}), {}, {}, {}},
                           {output(list, {m, n})});
                });
}

void add_conv(int64_t size, int64_t stride, int64_t side, int64_t from, int64_t to) {
  add_benchmark(
      message("conv/{}x{}s{}/{}x{}x{}to{}", size, size, stride, side, side, from, to), Roof::kMultiplyAdds,
      [=](CommandList& list) { convolve(list, input(list, {1, side, side, from}), to, from, size, stride); });
}

void add_depthwise(int64_t size, int64_t stride, int64_t side, int64_t channels) {
  add_benchmark(message("depthwise/{}x{}s{}/{}x{}x{}", size, size, stride, side, side, channels),
                Roof::kMultiplyAdds, [=](CommandList& list) {
                  convolve(list, input(list, {1, side, side, channels}), channels, 0, size, stride);
                });
}

void add_inverted_residual(int64_t side, int64_t narrow, int64_t wide) {
  add_benchmark(message("inverted_residual/{}x{}x{}to{}", side, side, narrow, wide), Roof::kMultiplyAdds,
                [=](CommandList& list) {
                  const View x = input(list, {1, side, side, narrow});
                  const View filtered = convolve(list, convolve(list, x, wide, narrow, 1, 1), wide, 0, 3, 1);
                  convolve(list, filtered, narrow, wide, 1, 1);
                });
}

[[maybe_unused]] const bool kAdded = [] {
  add_product(1024, 1024, 1024);
  add_product(128, 384, 1536);
  add_product(128, 1536, 384);
  add_product(49, 960, 160);
  add_product(3136, 16, 96);
  add_product(1, 1280, 1000);
  add_conv(3, 2, 224, 3, 32);
  add_conv(7, 2, 224, 3, 64);
  add_conv(3, 2, 56, 64, 128);
  add_conv(3, 1, 56, 64, 64);
  add_conv(3, 1, 14, 256, 256);
  add_conv(3, 1, 7, 512, 512);
  add_depthwise(3, 1, 56, 24);
  add_depthwise(3, 2, 56, 24);
  add_depthwise(5, 1, 14, 240);
  add_inverted_residual(56, 24, 144);
  add_inverted_residual(14, 96, 576);
  return true;
}();

}  // namespace
}  // namespace linnet::bench
