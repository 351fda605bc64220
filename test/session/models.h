// Small models that the session's tests share.
#pragma once

#include "session/loaded_model.h"
#include "support/graph_check.h"

namespace linnet::test {

// "y" = 2 * "x", for a float32 vector of any length, by way of the inner tensor "negated".
inline Model doubling_model() {
  return *build_model([](GraphBuilder& b) {
    const ValueId x = b.input("x", {}, Shape{kAnySize});
    const ValueId negated = b.op("Neg", {x});
    const ValueId y = b.op("Sub", {x, negated});
    b.value(negated).name = "negated";
    b.value(y).name = "y";
    b.output(y);
  });
}

// Two convolutions and a pool on an image of any size. The weights are large enough to be cached on disk.
inline Model network_model(uint32_t seed = 1) {
  return *build_model([&](GraphBuilder& b) {
    const ValueId x = b.input("x", {}, Shape{1, kAnySize, kAnySize, 3});
    const ValueId wide = b.op("Conv", {x, add(b, noise({256, 3, 3, 3}, seed).fixed())},
                              {{"padding", "same_upper"}, {"activation", "Sigmoid"}});
    const ValueId mixed = b.op("Conv", {wide, add(b, noise({160, 1, 1, 256}, seed + 1).fixed())});
    b.output(b.op("Softmax", {b.op("ReduceMean", {mixed, b.integers({1, 2})})}, {{"axis", -1}}));
  });
}

// Adds 1 to "x" `limit` times, and also returns every value on the way. Without a limit it never ends.
inline Model counting_model(bool has_limit) {
  Module module{.graphs = std::vector<Graph>(2)};
  GraphBuilder main(module.graphs[0]);
  const ValueId x = main.input("x", {}, Shape{1});
  const ValueId limit = has_limit ? main.input("limit", {DataType::kInt64}, Shape{}) : kNoValue;
  const std::vector<ValueId> results{main.add_value({}), has_limit ? main.add_value({}) : kNoValue};
  main.add_node("Loop", {limit, kNoValue, x}, results, {{"body", 1}, {"carried", 1}});
  main.output(results[0]);
  if (has_limit) main.output(results[1]);

  GraphBuilder body(module.graphs[1]);
  body.input("", {DataType::kInt64}, Shape{});
  body.output(body.input("", {DataType::kBool}, Shape{}));
  const ValueId next = body.op("Add", {body.input("", {}, Shape{1}), body.scalar(DataType::kFloat32, 1)});
  body.value(next).shape = Shape{1};
  body.output(next);
  body.output(next);
  return *LoadedModel::create(std::move(module), "");
}

// "store" puts a vector in the variable and returns it; "scale" returns its sum times "factor".
inline Model two_signatures_model() {
  Module module{.graphs = std::vector<Graph>(2)};
  GraphBuilder store(module.graphs[0]);
  module.variables.push_back({store.value(store.scalar(DataType::kFloat32, 100))});
  const ValueId x = store.input("x", {}, Shape{kAnySize});
  store.add_node("WriteVariable", {x}, {}, {{"variable", 0}});
  store.output(x);
  GraphBuilder scale(module.graphs[1]);
  const ValueId factor = scale.input("factor", {}, Shape{kAnySize});
  const ValueId stored = scale.op("ReduceSum", {scale.op("ReadVariable", {}, {{"variable", 0}})});
  scale.output(scale.op("Mul", {stored, factor}));
  module.entry_points = {{"store", 0, {{"x", 0}}, {{"same", 0}}},
                         {"scale", 1, {{"factor", 0}}, {{"product", 0}}}};
  return *LoadedModel::create(std::move(module), "");
}

// A CachedAttention of "query" [4,S,16], "key" and "value" [2,S,16], at "position" in a cache of "capacity".
inline Module cached_attention_module(bool half, int64_t window = 0) {
  Module module{.graphs = std::vector<Graph>(1)};
  for (const char* name : {"keys", "values"})
    module.variables.push_back({{.name = name, .type = {half ? DataType::kFloat16 : DataType::kFloat32}}});
  GraphBuilder b(module.graphs[0]);
  b.output(
      b.op("CachedAttention",
           {b.input("query", {}, Shape{4, kAnySize, 16}), b.input("key", {}, Shape{2, kAnySize, 16}),
            b.input("value", {}, Shape{2, kAnySize, 16}), b.input("position", {DataType::kInt64}, Shape{}),
            b.input("capacity", {DataType::kInt64}, Shape{})},
           {{"keys", 0}, {"values", 1}, {"half", half}, {"scale", 0.25}, {"window", window}}));
  return module;
}

}  // namespace linnet::test
