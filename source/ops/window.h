// What convolutions and pools share: their layout, and how their attributes place a window on each axis.
#pragma once

#include "ops/op.h"

// The attributes that docs/graph.md calls WINDOW.
#define LINNET_WINDOW_ATTRIBUTES \
  "strides:ints? dilations:ints? pads:ints? padding:string? channels_first:int?"

namespace linnet::ops {

inline constexpr int kMaxSpatialAxes = 3;
// The largest size, stride, dilation or padding, so that no sum of their products overflows.
inline constexpr int64_t kLargestSetting = int64_t{1} << 30;

// How many outputs a window with explicit padding gives for so many inputs.
inline int64_t count_positions(const Window& window, int64_t size, bool round_up) {
  const int64_t slack =
      window.before + size + window.after - window.reach() + (round_up ? window.stride - 1 : 0);
  if (slack < 0) return 0;
  const int64_t last = slack / window.stride;
  // Rounding up never adds a window that starts beyond the input.
  return round_up && last * window.stride >= window.before + size ? last : last + 1;
}

// These move the channel axis if the node is channels-first.
View to_channels_last(const OpContext& op, const View& view);
View from_channels_last(const OpContext& op, const View& view);

// Input 0 as [N, spatial..., C].
Result<View> windowed_input(const OpContext& op);

// A window and an output size for each spatial axis.
struct Sliding {
  // The last two axes. A single one is the columns, under a window of one row.
  Window rows() const { return sizes.rank() > 1 ? windows[sizes.rank() - 2] : Window{}; }
  Window columns() const { return windows[sizes.rank() - 1]; }

  // [N, sizes..., channels] for a channels-last input.
  Result<Shape> output_shape(const View& x, int64_t channels) const;

  std::array<Window, kMaxSpatialAxes> windows{};
  Shape sizes{};
};

// For a channels-last input and a kernel with one size per spatial axis.
Result<Sliding> slide(const OpContext& op, const View& x, std::span<const int64_t> kernel);
// For a transposed convolution. `wanted` holds the output's spatial sizes, or is empty.
Result<Sliding> slide_transposed(const OpContext& op, const View& x, std::span<const int64_t> kernel,
                                 const Shape& wanted);

// [N,W,C] as [N,1,W,C]. An image is left as it is.
inline View as_image(const View& view) { return view.rank() == 3 ? view.with_axis_inserted(1) : view; }

}  // namespace linnet::ops
