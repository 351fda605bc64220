// Runs a CommandList on a backend and compares the result with the reference backend's.
//
//   CommandList list;
//   const View x = list.add_buffer(Buffer::Kind::kInput, DataType::kFloat32, {3, 5});
//   const View y = list.add_buffer(Buffer::Kind::kOutput, DataType::kFloat32, {3, 7});
//   list.add(MatMul{}, {x, seeded_weights(list, DataType::kFloat32, {5, 7}), {}, {}, {}}, {y});
//   EXPECT_TRUE(matches_reference(list, {.backend = Backend::cpu(), .isa = "avx2", .threads = 2}));
//
// Each buffer and each step's scratch space is an allocation of its own and of its exact size, so that a
// sanitizer sees any overrun. All start full of NaN, only those that steps declare exist, and those that a
// caller or a model supplies are aligned for their elements and no more.
#pragma once

#include <gtest/gtest.h>
#include <linnet/session.h>

#include <cstring>
#include <map>

#include "geometry/command_list.h"

namespace linnet::test {

using Bytes = std::vector<std::byte>;
using Contents = std::map<BufferId, Bytes>;

// Where seeded numbers lie. Quantized elements ignore it and cover their whole type; plain integers are
// rounded, and held within their type.
struct Range {
  double low = -1;
  double high = 1;
};

Bytes seeded_bytes(ElementType type, int64_t count, Range range, uint32_t seed);
// A dense constant of the kind that a model holds.
View add_weights(CommandList& list, ElementType type, const Shape& shape, std::span<const std::byte> bytes);
View seeded_weights(CommandList& list, ElementType type, const Shape& shape, Range range = {});
// Contents for every buffer of kind kInput.
Contents seeded_inputs(const CommandList& list, Range range = {}, uint32_t seed = 1);

template <typename T>
Bytes bytes_of(const std::vector<T>& elements) {
  const auto bytes = std::as_bytes(std::span(elements));
  return {bytes.begin(), bytes.end()};
}

template <typename T>
std::vector<T> elements_of(const Bytes& bytes) {
  std::vector<T> elements(bytes.size() / sizeof(T));
  std::memcpy(elements.data(), bytes.data(), bytes.size());
  return elements;
}

struct Target {
  Backend backend = Backend::reference();
  // As SessionOptions::max_isa.
  std::string_view isa{};
  int threads = 1;
  Precision precision = Precision::kFloat32;
};

struct Execution {
  // Of every buffer of kind kOutput.
  Contents outputs;
  // Step::kernel of each step, for checking which method ran and what was fused.
  std::vector<std::string> kernels;
};

// Fails if the list holds an error or the backend declines a command.
Result<Execution> execute(CommandList list, const Contents& inputs, const Target& target = {});

// A float may differ by `absolute` plus `relative` times its expected size, and a quantized element by
// `steps`. Anything else, NaN and the infinities included, must be equal.
struct Tolerance {
  double relative = 1e-5;
  double absolute = 1e-5;
  int steps = 1;
};

::testing::AssertionResult outputs_match(const CommandList& list, const Contents& actual,
                                         const Contents& expected, const Tolerance& tolerance = {});

// On seeded inputs in `range`.
::testing::AssertionResult matches_reference(const CommandList& list, const Target& target,
                                             const Tolerance& tolerance = {}, Range range = {});

}  // namespace linnet::test
