// Commands as XNNPACK's operators. One function both decides whether a command can be one and says how.
//
// Only functions that XNNPACK's subgraph interface has had since 2022, and still has, are called.
#pragma once

#include <functional>

#include "backend/xnnpack/subgraph.h"
#include "geometry/command_list.h"

namespace linnet::xnnpack {

struct Node {
  // What is computed at run time, with the axes in the order that XNNPACK needs. Weights are not listed.
  std::vector<View> inputs;
  View output;
  // Given the ids of those values. It must be called while the command and its list are alive. A Copy has
  // none.
  std::function<void(Subgraph& subgraph, std::span<const uint32_t> inputs, uint32_t output)> define;
  // Whether the input must be limited to kSigmoidLimit in size, which XNNPACK cannot do without losing NaN.
  bool limits_input = false;
};

// XNNPACK's AVX-512 sigmoid gives NaN for some huge numbers. In float32 the function is 0 or 1 from here on.
constexpr float kSigmoidLimit = 128;

// The node, or an error of kind kUnsupported that says why there is none.
Result<Node> node_for(const Command& command, const CommandList& list);

// The parts of node_for.
Result<Node> convolution_node(const Command& command, const CommandList& list);
// Whether XNNPACK computes a function of one float32, and gets it right.
bool has_unary(const Function& function);
void define_unary(Subgraph& subgraph, const Function& function, uint32_t input, uint32_t output);

inline Error decline(const char* reason) { return fail(ErrorCode::kUnsupported, "{}", reason); }

// A window as XNNPACK takes it: 32-bit numbers, and the padding that gives exactly the output's size.
struct Sliding {
  uint32_t size;
  uint32_t stride;
  uint32_t dilation;
  uint32_t before;
  uint32_t after;
  // For a transposed convolution: the outputs past the last that any input reaches.
  uint32_t extra;
};

Result<Sliding> sliding_for(const Window& window, int64_t inputs, int64_t outputs, bool transposed = false);

}  // namespace linnet::xnnpack
