#include "convert/tflite/windows.h"

namespace linnet::tflite {

Term windows_along(Term x, int64_t axis, const Entry& size, const Entry& stride, const Entry& dilation) {
  const Term cells = list(x, {size});
  const Term step = list(x, {stride});
  const Term gap = list(x, {dilation});
  const Term last_start = size_of(x, axis) - (cells - 1) * gap - 1;
  const Term starts = iota(binary("FloorDiv", last_start, step) + 1) * step;
  return gather(x, unsqueeze(starts, {1}) + iota(cells) * gap, axis);
}

// The rows of each window are put side by side, so that one more gather gives the cells in their order.
Term patches(Term images, const Options& options, double filler) {
  const auto dilation = [&](int axis) { return options.dilations.empty() ? 1 : options.dilations[axis]; };
  const auto windows = [&](Term x, int64_t position, int axis) {
    return windows_along(x, position, options.window[axis], options.strides[axis], dilation(axis));
  };
  Term x = images;
  for (int axis = 0; options.same_padding && axis < 2; ++axis) {
    const Term stride = list(x, {options.strides[axis]});
    const Term last = size_of(x, 1 + axis) - 1;
    const Term total = max(
        last / stride * stride + (list(x, {options.window[axis]}) - 1) * list(x, {dilation(axis)}) - last, 0);
    x = op("Pad", {x, list(x, {total / 2, total - total / 2}), number_like(x, filler), list(x, {1 + axis})});
  }
  const Term width = size_of(x, 2);
  const Term rows = windows(x, 1, 0);
  const Term cells =
      unsqueeze(windows(iota(width), 0, 1), {1}) + unsqueeze(iota(size_of(rows, 2)) * width, {1});
  return gather(reshape(rows, {sizes_of(rows, 0, 2), product(sizes_of(rows, 2, 4)), size_of(x, 3)}),
                reshape(cells, {size_of(cells, 0), product(sizes_of(cells, 1))}), 2);
}

}  // namespace linnet::tflite
