// Pool, Resize and Gather. Each work item makes one vector of the output's last axis.
#include "backend/opencl/kernels.h"

namespace linnet::opencl {
namespace {

constexpr const char* kPool = R"(
  const int first = position.s4 * x_stride.s4 + position.s7 * x_stride.s7;
  floatv result = (floatv)(MAXIMUM ? -INFINITY : 0.0f);
  int cells = 0;
  for (int tap_row = 0; tap_row < rows_size; ++tap_row) {
    const int row = position.s5 * rows_step + tap_row * rows_dilation - rows_before;
    for (int tap_column = 0; tap_column < columns_size; ++tap_column) {
      const int column = position.s6 * columns_step + tap_column * columns_dilation - columns_before;
      if ((uint)row < (uint)input_size.s5 && (uint)column < (uint)input_size.s6) {
        const floatv value = LOADV(x, first + row * x_stride.s5 + column * x_stride.s6, x_stride.s7, count);
        result = MAXIMUM ? LARGER(value, result) : result + value;
        ++cells;
      } else if (counts_padding && row < padded_rows && column < padded_columns) {
        ++cells;
      }
    }
  }
  if (AVERAGE) result /= (float)max(cells, 1);
  STOREV(y, AT(y, position), y_stride.s7, count, result);
)";

constexpr const char* kResize = R"(
#define TAP(table, cell, tap) ((cell) * table##_stride.s6 + (tap) * table##_stride.s7)
  const int first = position.s4 * x_stride.s4 + position.s7 * x_stride.s7;
  floatv result = (floatv)0.0f;
  for (int tap_row = 0; tap_row < row_taps; ++tap_row) {
    const int row = first + rows[TAP(rows, position.s5, tap_row)] * x_stride.s5;
    for (int tap_column = 0; tap_column < column_taps; ++tap_column) {
      const floatv value = LOADV(x, row + columns[TAP(columns, position.s6, tap_column)] * x_stride.s6, x_stride.s7, count);
#if HAS_row_weights
      result += LOAD(row_weights, TAP(row_weights, position.s5, tap_row)) *
                LOAD(column_weights, TAP(column_weights, position.s6, tap_column)) * value;
#else
      result = value;
#endif
    }
  }
  STOREV(y, AT(y, position), y_stride.s7, count, result);
)";

constexpr const char* kGather = R"(
  int extent[8];
  vstore8(extents, 0, extent);
  const int coordinates = AT(indices, position);
  int picked = 0;
  for (int axis = 0; axis < rank; ++axis) {
    const long index = indices[coordinates + axis * coordinate_stride];
    const int limit = extent[8 - rank + axis];
    if (index < -limit || index >= limit) {
      fault[0] = 1;
      fault[1] = index;
      return;
    }
    picked = picked * limit + (int)(index < 0 ? index + limit : index);
  }
  int8 source = position;
  source.s6 = picked;
  STOREV(y, AT(y, position), y_stride.s7, count, LOADV(x, AT(x, source), x_stride.s7, count));
)";

// Adds `x` and `y` and launches `body` on each vector of `y`.
void launch_on_blocks(const Command& command, KernelCall& call, const char* name, const char* body,
                      int lanes) {
  call.tensor("x", command.inputs[0]);
  call.tensor("y", command.output());
  const int64_t items = add_blocks(call, command.output().shape, lanes);
  call.launch(name, std::string(kOneBlock) + body, items);
}

}  // namespace

void write_pool(const Command& command, KernelCall& call) {
  const Pool& pool = *command.as<Pool>();
  const View& x = command.inputs[0];
  call.define("MAXIMUM", pool.kind == Pool::Kind::kMax ? 1 : 0);
  call.define("AVERAGE", pool.averages() ? 1 : 0);
  call.sizes("input_size", x.shape);
  add_window(call, "rows", pool.rows);
  add_window(call, "columns", pool.columns);
  call.integer("counts_padding", pool.kind == Pool::Kind::kAverageWithPadding ? 1 : 0);
  call.integer("padded_rows", x.size(1) + pool.rows.after);
  call.integer("padded_columns", x.size(2) + pool.columns.after);
  launch_on_blocks(command, call, "pool", kPool, call.lanes());
}

void write_resize(const Command& command, KernelCall& call) {
  const std::vector<View>& inputs = command.inputs;
  call.tensor("rows", inputs[Resize::kRowIndices]);
  call.tensor("columns", inputs[Resize::kColumnIndices]);
  call.tensor("row_weights", inputs[Resize::kRowWeights]);
  call.tensor("column_weights", inputs[Resize::kColumnWeights]);
  call.integer("row_taps", inputs[Resize::kRowIndices].size(1));
  call.integer("column_taps", inputs[Resize::kColumnIndices].size(1));
  launch_on_blocks(command, call, "resize", kResize, call.lanes());
}

void write_gather(const Command& command, KernelCall& call) {
  const Shape& extents = command.as<Gather>()->extents;
  const View& coordinates = command.inputs[Gather::kIndices];
  const View indices = coordinates.at(coordinates.rank() - 1, 0);
  call.tensor("indices", indices);
  call.integer("coordinate_stride", coordinates.stride(-1));
  call.integer("rank", extents.rank());
  call.sizes("extents", extents);
  call.fault();
  // Elements make a vector only if they share their index.
  launch_on_blocks(command, call, "gather", kGather, indices.stride(-1) == 0 ? call.lanes() : 1);
}

}  // namespace linnet::opencl
