// Operators that make shapes, or move elements to places that do not depend on data.

#include <algorithm>
#include <bit>

#include "convert/tflite/rules.h"

namespace linnet::tflite {
namespace {

// Reading the file has made the constant dense.
void densify(SourceNode& node, std::string_view) { node.set_output(node.input(0)); }

void shape(SourceNode& node, std::string_view) { node.set_outputs("Shape", node.inputs(), {}); }

void rank(SourceNode& node, std::string_view) {
  node.set_output(node.reshape(node.shape(node.shape(node.input(0))), {}));
}

void fill(SourceNode& node, std::string_view) { node.set_output(node.fill(node.input(0), node.input(1))); }

void zeros_like(SourceNode& node, std::string_view) {
  node.set_output(node.fill(node.shape(node.input(0)), node.number(node.input(0), 0)));
}

void broadcast_args(SourceNode& node, std::string_view) {
  const ValueId first = node.fill(node.input(0), node.builder().scalar(DataType::kBool, 0));
  node.set_output(node.shape(node.fill(node.input(1), first)));
}

// Old models hold the shape as an option, in which [0] stands for a scalar's.
void reshape(SourceNode& node, std::string_view target) {
  const std::vector<int64_t>& sizes = node.options().list;
  if (node.has_input(1) && (sizes.empty() || node.stored_shape(1).value_or(Shape{0}).rank() == 1)) {
    return direct(node, target);
  }
  node.set_output(
      node.reshape(node.input(0), sizes == std::vector<int64_t>{0} ? std::vector<int64_t>{} : sizes));
}

void squeeze(SourceNode& node, std::string_view) {
  const std::vector<int64_t>& axes = node.options().list;
  node.set_output(node.op("Squeeze", {node.input(0), axes.empty() ? kNoValue : node.integers(axes)}));
}

void concatenation(SourceNode& node, std::string_view) {
  node.set_output(node.activate(node.concat(node.inputs(), node.options().axis)));
}

void pack(SourceNode& node, std::string_view) {
  std::vector<ValueId> parts = node.inputs();
  for (ValueId& part : parts) part = node.unsqueeze(part, node.options().axis);
  node.set_output(node.concat(parts, node.options().axis));
}

void unpack(SourceNode& node, std::string_view) {
  const std::vector<ValueId> parts = node.split(node.input(0), node.options().axis, node.output_count());
  for (int index = 0; index < node.output_count(); ++index) {
    node.set_output(node.squeeze(parts[index], node.options().axis), index);
  }
}

void set_parts(SourceNode& node, ValueId x, ValueId sizes, int axis_input) {
  const double axis = node.constant_scalar(axis_input);
  if (!(axis >= -kMaxRank && axis < kMaxRank))
    return node.refuse(ErrorCode::kAttribute, "there is no axis {}", axis);
  const std::vector<ValueId> parts = node.split(x, static_cast<int>(axis), node.output_count(), sizes);
  for (int index = 0; index < node.output_count(); ++index) node.set_output(parts[index], index);
}

void split(SourceNode& node, std::string_view) { set_parts(node, node.input(1), kNoValue, 0); }

void split_v(SourceNode& node, std::string_view) {
  const ValueId x = node.input(0);
  set_parts(node, x, node.input(1), 2);
}

// TFLite's pads are [axes, 2].
ValueId pads(SourceNode& node) { return node.reshape(node.transpose(node.input(1), {1, 0}), {-1}); }

void pad(SourceNode& node, std::string_view) {
  const ValueId filler = node.has_input(2) ? node.reshape(node.input(2), {}) : kNoValue;
  node.set_output(node.op("Pad", {node.input(0), pads(node), filler}));
}

void mirror_pad(SourceNode& node, std::string_view) {
  const std::string_view mode = node.options().symmetric ? "symmetric" : "reflect";
  node.set_output(node.op("Pad", {node.input(0), pads(node)}, {{"mode", mode}}));
}

void move_blocks(SourceNode& node, std::string_view target) {
  node.set_output(node.op(target, node.inputs(), {{"block", node.options().size}}));
}

void reverse(SourceNode& node, std::string_view) {
  const ValueId axes = node.list(node.input(1));
  const ValueId backwards = node.fill(node.shape(axes), node.integer(-1));
  const ValueId ends = node.fill(node.shape(axes), node.integer(kBeforeStart));
  node.set_output(node.op("Slice", {node.input(0), backwards, ends, axes, backwards}));
}

// `ends`, but the end of the axis wherever `marks` is -1.
ValueId open_ended(SourceNode& node, ValueId ends, ValueId marks) {
  return node.op("Select", {node.op("Equal", {marks, node.integer(-1)}), node.integer(kPastEnd), ends});
}

void slice(SourceNode& node, std::string_view) {
  const ValueId starts = node.list(node.input(1));
  const ValueId sizes = node.list(node.input(2));
  node.set_output(
      node.op("Slice", {node.input(0), starts, open_ended(node, node.op("Add", {starts, sizes}), sizes)}));
}

// NumPy's indexing. Each entry of the operands is one item between the brackets, and the masks say of which
// kind. New axes are added first, after which each item but the ellipsis has an axis of its own.
class StridedSlice {
 public:
  explicit StridedSlice(SourceNode& node) : node_(node), count_(node.stored_length(1, 2 * kMaxRank)) {
    const SliceMasks& masks = node.options().masks;
    const uint32_t all = (1U << count_) - 1;
    const uint32_t ellipsis = masks.ellipsis & all;
    new_axes_ = masks.new_axis & all & ~ellipsis;
    sliced_ = all & ~ellipsis & ~new_axes_;
    shrunk_ = masks.shrink & sliced_;
    ellipsis_at_ = std::countr_zero(ellipsis);
  }

  ValueId result() {
    const SliceMasks& masks = node_.options().masks;
    ValueId x = node_.input(0);
    if (new_axes_ != 0) x = node_.op("Unsqueeze", {x, axes(new_axes_)});
    if (sliced_ == 0) return x;

    const ValueId steps = where(shrunk_, node_.integer(1), items(3));
    ValueId starts = items(1);
    ValueId ends = items(2);
    if (((masks.begin | masks.end) & sliced_) != 0) backwards_ = node_.op("Less", {steps, node_.integer(0)});
    if ((masks.begin & sliced_) != 0) starts = where(masks.begin, by_direction(0, -1), starts);
    if (masks.end_is_offset) ends = node_.op("Add", {ends, from_front(x, starts)});
    if ((masks.end & sliced_) != 0) ends = where(masks.end, by_direction(kPastEnd, kBeforeStart), ends);
    if (shrunk_ != 0) {
      ends = where(shrunk_, open_ended(node_, node_.op("Add", {starts, node_.integer(1)}), starts), ends);
    }
    x = node_.op("Slice", {x, starts, ends, axes(sliced_), steps});
    return shrunk_ != 0 ? node_.op("Squeeze", {x, axes(shrunk_)}) : x;
  }

 private:
  std::vector<int64_t> positions(uint32_t mask) const {
    std::vector<int64_t> set;
    for (int item = 0; item < count_; ++item) {
      if ((mask >> item & 1) != 0) set.push_back(item);
    }
    return set;
  }

  // Items after the ellipsis count from the last axis.
  ValueId axes(uint32_t mask) {
    std::vector<int64_t> list = positions(mask);
    for (int64_t& item : list) item -= item > ellipsis_at_ ? count_ : 0;
    return node_.integers(list);
  }

  // The entries of an operand that belong to sliced axes.
  ValueId items(int input) {
    const ValueId all = node_.cast(node_.input(input), DataType::kInt64);
    return std::popcount(sliced_) == count_ ? all : node_.gather(all, node_.integers(positions(sliced_)));
  }

  ValueId where(uint32_t mask, ValueId if_set, ValueId otherwise) {
    if ((mask & sliced_) == 0) return otherwise;
    std::vector<int64_t> bits = positions(sliced_);
    for (int64_t& item : bits) item = mask >> item & 1;
    return node_.op("Select", {node_.cast(node_.integers(bits), DataType::kBool), if_set, otherwise});
  }

  ValueId by_direction(int64_t forwards, int64_t backwards) {
    return node_.op("Select", {backwards_, node_.integer(backwards), node_.integer(forwards)});
  }

  ValueId from_front(ValueId x, ValueId starts) {
    const ValueId wrapped = node_.op("Add", {starts, node_.gather(node_.shape(x), axes(sliced_))});
    return node_.op("Select", {node_.op("Less", {starts, node_.integer(0)}), wrapped, starts});
  }

  SourceNode& node_;
  int count_;
  int ellipsis_at_;
  uint32_t new_axes_;
  uint32_t sliced_;
  uint32_t shrunk_;
  ValueId backwards_ = kNoValue;
};

void strided_slice(SourceNode& node, std::string_view) { node.set_output(StridedSlice(node).result()); }

// Puts a filler between neighbours, one axis at a time.
void dilate(SourceNode& node, std::string_view) {
  ValueId x = node.input(0);
  const ValueId one = node.integer(1);
  for (int axis = 0; axis < node.stored_length(1, kMaxRank); ++axis) {
    const ValueId step = node.pick(node.list(node.input(1)), 0, axis);
    const ValueId last = node.op("Mul", {node.op("Sub", {node.size(x, axis), one}), step});
    const ValueId places = node.range(node.op("Add", {last, one}));
    const ValueId between = node.cast(node.op("Mod", {places, step}), DataType::kBool);
    x = node.gather(x, node.op("Div", {places, step}), axis);
    x = node.op("Select", {node.along(between, x, axis), node.reshape(node.input(2), {}), x});
  }
  node.set_output(x);
}

void matrix_diag(SourceNode& node, std::string_view) { node.set_output(node.diagonal_matrix(node.input(0))); }

void matrix_set_diag(SourceNode& node, std::string_view) {
  const ValueId x = node.input(0);
  const ValueId rows = node.size(x, -2);
  const ValueId by_row = node.unsqueeze(node.fit(node.input(1), -1, rows), -1);
  node.set_output(node.op("Select", {node.on_diagonal(rows, node.size(x, -1)), by_row, x}));
}

constexpr Rule kRules[] = {
    {"BATCH_TO_SPACE_ND", direct, "BatchToSpace"},
    {"BROADCAST_ARGS", broadcast_args},
    {"BROADCAST_TO", direct, "Broadcast"},
    {"CONCATENATION", concatenation},
    {"DENSIFY", densify},
    {"DEPTH_TO_SPACE", move_blocks, "DepthToSpace"},
    {"DILATE", dilate},
    {"EXPAND_DIMS", direct, "Unsqueeze"},
    {"FILL", fill},
    {"MATRIX_DIAG", matrix_diag},
    {"MATRIX_SET_DIAG", matrix_set_diag},
    {"MIRROR_PAD", mirror_pad},
    {"PACK", pack},
    {"PAD", pad},
    {"PADV2", pad},
    {"RANGE", direct, "Range"},
    {"RANK", rank},
    {"RESHAPE", reshape, "Reshape"},
    {"REVERSE_V2", reverse},
    {"SHAPE", shape},
    {"SLICE", slice},
    {"SPACE_TO_BATCH_ND", direct, "SpaceToBatch"},
    {"SPACE_TO_DEPTH", move_blocks, "SpaceToDepth"},
    {"SPLIT", split},
    {"SPLIT_V", split_v},
    {"SQUEEZE", squeeze},
    {"STRIDED_SLICE", strided_slice},
    {"TILE", direct, "Tile"},
    {"TRANSPOSE", direct, "Transpose"},
    {"UNPACK", unpack},
    {"ZEROS_LIKE", zeros_like},
};

}  // namespace

std::span<const Rule> movement_rules() { return kRules; }

}  // namespace linnet::tflite
