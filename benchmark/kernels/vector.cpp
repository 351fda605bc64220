// Everything on floats but matrix products and convolutions.
#include "base/data_types.h"
#include "harness.h"

namespace linnet::bench {
namespace {

void add_transpose(const char* name, const Shape& shape, const Axes& order,
                   DataType type = DataType::kFloat32) {
  add_benchmark(name, Roof::kBandwidth, [=](CommandList& list) {
    const View source = input(list, shape, type).permuted(order);
    list.copy(source, output(list, source.shape, type));
  });
}

void add_elementwise(const std::string& name, Opcode opcode, const Shape& shape, const Shape& other = {}) {
  add_benchmark(name, Roof::kBandwidth, [=](CommandList& list) {
    const View x = input(list, shape);
    list.copy(
        operand_count(opcode) == 1 ? list.apply(opcode, {x}) : list.apply(opcode, {x, input(list, other)}),
        output(list, shape));
  });
}

// The command's other inputs are left out.
void add_layer(const char* name, const Command::Kind& kind, size_t inputs, const Shape& from,
               const Shape& to) {
  add_benchmark(name, Roof::kBandwidth, [=](CommandList& list) {
    std::vector<View> views(inputs);
    views[0] = input(list, from);
    list.add(kind, views, {output(list, to)});
  });
}

void add_upsampling(const char* name, int64_t side, int64_t channels) {
  add_benchmark(name, Roof::kBandwidth, [=](CommandList& list) {
    const Shape table{2 * side, 2};
    const auto indices = *list.constant(DataType::kInt32, table);
    for (int64_t i = 0; i < table.element_count(); ++i) {
      store_integer(DataType::kInt32, indices.data, i, std::min(i / 4 + i % 2, side - 1));
    }
    list.add(Resize{},
             {input(list, {1, side, side, channels}), indices.view, indices.view, weights(list, table),
              weights(list, table)},
             {output(list, {1, 2 * side, 2 * side, channels})});
  });
}

void add_attention(const char* name, int64_t queries, int64_t keys, int64_t size) {
  add_benchmark(name, Roof::kMultiplyAdds, [=](CommandList& list) {
    constexpr int64_t kHeads = 12;
    const auto heads = [&](int64_t length) {
      return input(list, {length, kHeads, size}).permuted({1, 0, 2});
    };
    list.add(Attention{0.125f},
             {heads(queries),
              heads(keys),
              heads(keys),
              input(list, {keys}).broadcast_to({kHeads, queries, keys}),
              {},
              {}},
             {output(list, {queries, kHeads, size}).permuted({1, 0, 2})});
  });
}

// A decoder's: groups of three heads, which look back on a cache of halves.
void add_cached_attention(const char* name, int64_t queries, int64_t keys, int64_t size) {
  add_benchmark(name, Roof::kMultiplyAdds, [=](CommandList& list) {
    constexpr int64_t kGroups = 3;
    const Shape rows{queries, kGroups, 3, size};
    const auto cache = [&] {
      return input(list, {kGroups, keys, size}, DataType::kFloat16).with_axis_inserted(1, 3);
    };
    list.add(Attention{.scale = 0.125f, .causal = true},
             {input(list, rows).with_axis_moved(0, 2), cache(), cache(), {}, {}, {}},
             {output(list, rows).with_axis_moved(0, 2)});
  });
}

void add_recurrent(const char* name, Recurrent::Cell cell, int64_t steps, int64_t batch, int64_t size) {
  add_benchmark(name, Roof::kMultiplyAdds, [=](CommandList& list) {
    const bool lstm = cell == Recurrent::Cell::kLstm;
    const int64_t rows = (lstm ? 4 : 3) * size;
    std::vector<View> inputs{input(list, {steps, batch, rows}), weights(list, {rows, size})};
    inputs.resize(Recurrent::kInputCount);
    list.add(Recurrent{.cell = cell, .reset_after = true}, inputs,
             {output(list, {steps, batch, size}), output(list, {batch, size}),
              lstm ? output(list, {batch, size}) : View{}});
  });
}

[[maybe_unused]] const bool kAdded = [] {
  using enum Opcode;
  add_transpose("copy/tiny", {16}, {0});
  add_transpose("copy/transpose 256x196", {256, 196}, {1, 0});
  add_transpose("copy/interleave 3x50176", {3, 50176}, {1, 0});
  add_transpose("copy/shuffle int8 784x2x58", {784, 2, 58}, {0, 2, 1}, DataType::kInt8);
  add_elementwise("add/tiny", kAdd, {16}, {16});
  add_elementwise("add/784x32", kAdd, {784, 32}, {784, 32});
  add_elementwise("mul/784x40 by channel", kMul, {784, 40}, {40});
  for (const Opcode opcode : {kExp, kLog, kSin, kErf, kSigmoid, kTanh, kHardSwish, kGelu}) {
    add_elementwise(message("unary/{}", to_string(opcode)), opcode, {16384});
  }
  add_layer("mean/784x120 by column", Reduce{Reduce::Kind::kMean}, 1, {784, 120}, {1, 120});
  add_layer("mean/128x384 by row", Reduce{Reduce::Kind::kMean}, 1, {128, 384}, {128, 1});
  add_layer("softmax/128x1000", Softmax{}, 1, {128, 1000}, {128, 1000});
  add_layer("softmax/4420x2", Softmax{}, 1, {4420, 2}, {4420, 2});
  add_layer("norm/128x384", Norm{1, 1e-5f}, Norm::kInputCount, {128, 384}, {128, 384});
  const Window window{.size = 3, .stride = 2, .before = 1};
  add_layer("max pool/112x112x64", Pool{Pool::Kind::kMax, window, window}, 1, {1, 112, 112, 64},
            {1, 56, 56, 64});
  add_upsampling("bilinear/64x64x16", 64, 16);
  add_attention("attention/128x128x32", 128, 128, 32);
  add_attention("attention/577x577x64", 577, 577, 64);
  add_attention("attention/1x512x64", 1, 512, 64);
  add_cached_attention("attention/cached 1x2048x64", 1, 2048, 64);
  add_cached_attention("attention/cached 128x2048x64", 128, 2048, 64);
  add_recurrent("lstm/50x1x128", Recurrent::Cell::kLstm, 50, 1, 128);
  add_recurrent("lstm/50x16x128", Recurrent::Cell::kLstm, 50, 16, 128);
  add_recurrent("gru/33x1x4", Recurrent::Cell::kGru, 33, 1, 4);
  return true;
}();

}  // namespace
}  // namespace linnet::bench
