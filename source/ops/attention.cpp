// Attention, over keys and values that are given or that a cache has gathered from run to run.
#include <algorithm>
#include <numeric>

#include "base/data_types.h"
#include "ops/families.h"
#include "ops/layout.h"
#include "ops/operands.h"

namespace linnet::ops {
namespace {

using enum Attention::Input;
using InputViews = std::array<View, kInputCount>;

int64_t heads_of(const View& stack) { return stack.rank() > 2 ? stack.size(-3) : 1; }

// How many heads the keys and values have, if each serves a group of the query's. Otherwise 0.
int64_t group_count(const InputViews& inputs) {
  const int64_t heads = heads_of(inputs[kQuery]);
  const int64_t groups = std::max(heads_of(inputs[kKey]), heads_of(inputs[kValue]));
  return groups > 1 && heads > groups && heads % groups == 0 ? groups : 0;
}

// The batch axes of the result.
Result<Shape> common_batch(const OpContext& op, const InputViews& inputs, int64_t groups) {
  Shape batch;
  for (const int index : {kQuery, kKey, kValue, kMask}) {
    if (inputs[index].rank() < 2) continue;
    Shape own = batch_of(inputs[index]);
    if ((index == kKey || index == kValue) && groups > 0 && heads_of(inputs[index]) == groups)
      own[own.rank() - 1] = 1;
    const Result<Shape> wider = broadcast_shapes(batch, own);
    if (!wider) return mismatch(op, kQuery, index, "the batch axes do not broadcast together");
    batch = *wider;
  }
  return batch;
}

// `view` with its axis of heads split in two: the groups, and the heads of each. Keys and values have only
// the groups, and repeat along the other axis.
View in_groups(const View& view, int axis, int64_t groups, int64_t heads) {
  if (!view.present()) return view;
  const int64_t size = heads / groups;
  if (view.size(axis) == groups) return view.with_axis_inserted(axis + 1, size);
  const Shape outer = joined(subshape(view.shape, 0, axis), {groups, size});
  // Strides can always say that an axis is split.
  return *view.reshaped(joined(outer, subshape(view.shape, axis + 1, view.rank())));
}

// The query, the key and the value are stacks of matrices. Nothing has been broadcast yet.
Status attend(OpContext& op, CommandList& commands, InputViews inputs, bool causal) {
  const int64_t groups = group_count(inputs);
  LINNET_ASSIGN(const Shape batch, common_batch(op, inputs, groups));
  const int head_axis = batch.rank() - 1;
  View& query = inputs[kQuery];
  View& key = inputs[kKey];
  View& value = inputs[kValue];
  query = with_batch(query, batch);
  for (View* view : {&key, &value})
    *view = with_batch(*view, groups > 0 ? with_size(batch, head_axis, groups) : batch);
  // A mask broadcasts with the scores, so it may repeat a single query or a single key.
  for (const auto& [rows, axis] : {std::pair(&query, -2), std::pair(&key, -1)}) {
    if (rows->size(-2) != 1 || inputs[kMask].rank() < -axis) continue;
    *rows = rows->broadcast_to(with_size(rows->shape, rows->rank() - 2, inputs[kMask].size(axis)));
  }
  if (query.size(-1) != key.size(-1)) return mismatch(op, kQuery, kKey, "queries and keys differ in size");
  if (key.size(-2) != value.size(-2)) return mismatch(op, kKey, kValue, "keys and values differ in number");

  const Shape scores = joined(batch, {query.size(-2), key.size(-2)});
  const Shape shape = joined(batch, {query.size(-2), value.size(-1)});
  LINNET_TRY(check_result_shape(scores));
  LINNET_TRY(check_result_shape(groups > 0 ? joined({1}, shape) : shape));
  for (const int index : {kMask, kLength, kPosition}) {
    if (!inputs[index].present()) continue;
    const Shape& target = index == kMask ? scores : batch;
    // The error names the input.
    if (!broadcasts_to(inputs[index].shape, target)) return input_broadcast_to(op, index, target).error();
    inputs[index] = inputs[index].broadcast_to(target);
  }
  const int64_t window = op.attributes().get_int("window");
  if (window < 0) return fail(ErrorCode::kAttribute, "window is {}, but must not be negative", window);

  // The heads of a query are usually a transposed view. Laid out alike, those of the result merge for free.
  const View result = temporary_in_order(commands, op.output_type(), shape, row_order(query));
  View output = result;
  if (groups > 0) {
    for (View& view : inputs) view = in_groups(view, head_axis, groups, batch[head_axis]);
    output = in_groups(result, head_axis, groups, batch[head_axis]);
  }
  commands.add(Attention{.scale = static_cast<float>(op.attributes().get_float("scale", 1)),
                         .causal = causal,
                         .window = std::min(window, Attention::kFar),
                         .mask_hides = op.attributes().get_bool("mask_hides")},
               {inputs.begin(), inputs.end()}, {output});
  return op.set_output(result);
}

Result<InputViews> read_stacks(const OpContext& op) {
  InputViews inputs;
  for (const int index : {kQuery, kKey, kValue}) {
    inputs[index] = op.input(index);
    LINNET_TRY(check_rank(op, index, inputs[index], 2, kMaxRank));
  }
  return inputs;
}

Status lower_attention(OpContext& op, CommandList& commands) {
  LINNET_ASSIGN(InputViews inputs, read_stacks(op));
  for (const int index : {kMask, kLength, kPosition}) inputs[index] = op.input(index);
  // A bias that was looked up by relative position has its heads last in memory. It is usually a constant.
  if (View& mask = inputs[kMask]; mask.rank() > 2 && mask.stride(-1) > 1 && mask.stride(-2) > 1)
    mask = commands.dense(mask);
  if (op.attributes().get_bool("transposed_key")) inputs[kKey] = transposed(inputs[kKey]);
  return attend(op, commands, inputs, op.attributes().get_bool("causal"));
}

// The `count` rows of a cache from `position` on. A run fails here, before it writes, if they do not exist.
View places_in_cache(CommandList& commands, const View& position, int64_t count, int64_t capacity) {
  const auto run = [count, capacity](std::span<const TensorView> inputs,
                                     std::span<const MutableTensorView> outputs) -> Status {
    const int64_t first = load_integer(inputs[0].type(), inputs[0].bytes().data(), 0);
    if (first < 0 || first > capacity - count) {
      return fail(ErrorCode::kIndex, "{} rows at position {} do not fit a cache of {}", count, first,
                  capacity);
    }
    auto* places = reinterpret_cast<int64_t*>(outputs[0].bytes().data());
    std::iota(places, places + count, first);
    return {};
  };
  const View places = commands.temporary(DataType::kInt64, {count});
  commands.add(Host{.name = "places in the cache", .run = run}, {position}, {places});
  return places;
}

// Stores `rows` at `places` in a variable with room for `capacity`, and returns all of that.
Result<View> store_rows(CommandList& commands, int64_t variable, DataType type, const View& rows,
                        const View& places, int64_t capacity) {
  const Shape shape = with_size(rows.shape, rows.rank() - 2, capacity);
  LINNET_TRY(check_result_shape(shape));
  const View cache = commands.variable(variable, type, shape);
  const Shape flat{1, batch_of(rows).element_count(), rows.size(-2), rows.size(-1)};
  const View indices = places.with_axis_inserted(1).with_axis_inserted(1).broadcast_to(joined(flat, {1}));
  commands.add(Scatter{{capacity}}, {commands.reshape(commands.cast(rows, type), flat), indices},
               {commands.reshape(cache, with_size(flat, 2, capacity))});
  return cache;
}

Status lower_cached_attention(OpContext& op, CommandList& commands) {
  constexpr int kPositionInput = 3;
  constexpr int kCapacityInput = 4;
  LINNET_ASSIGN(InputViews inputs, read_stacks(op));
  LINNET_ASSIGN(inputs[kPosition], scalar_input(op, kPositionInput));
  LINNET_ASSIGN(const int64_t capacity, single_integer(op, kCapacityInput));
  if (capacity < 1) return fail(ErrorCode::kShape, "the capacity is {}, but must be positive", capacity);
  const int64_t count = inputs[kQuery].size(-2);
  const View places = places_in_cache(commands, inputs[kPosition], count, capacity);
  const bool half = op.attributes().get_bool("half") && !op.strict_float32();
  for (const int index : {kKey, kValue}) {
    if (inputs[index].size(-2) != count) return mismatch(op, kQuery, index, "their rows differ in number");
    LINNET_ASSIGN(
        inputs[index],
        store_rows(commands, op.attributes().get_int(index == kKey ? "keys" : "values"),
                   half ? DataType::kFloat16 : DataType::kFloat32, inputs[index], places, capacity));
  }
  return attend(op, commands, inputs, true);
}

constexpr OpDef kOps[] = {
    {"Attention",
     "query:R key:R value:R mask:R? length:index? position:index? -> y:R; "
     "scale:float? transposed_key:int? causal:int? window:int? mask_hides:int?",
     lower_attention},
    {"CachedAttention",
     "query:R key:R value:R position:index capacity:index! -> y:R; "
     "keys:int values:int half:int? scale:float? window:int?",
     lower_cached_attention, kNeedsExactTypes | kImpure | kHasEffect},
};

}  // namespace

std::span<const OpDef> attention_ops() { return kept<kOps>(); }

}  // namespace linnet::ops
