// The instructions of elementwise programs, some of which also serve as activations.
#pragma once

#include <optional>
#include <string_view>

#include "geometry/opcode_list.h"

namespace linnet {

std::string_view to_string(Opcode opcode);
std::optional<Opcode> opcode_named(std::string_view name);
int operand_count(Opcode opcode);
bool is_comparison(Opcode opcode);
// True of Linear through GeluTanh.
bool is_activation(Opcode opcode);

// An opcode with its constants.
struct Function {
  // With the usual constants: the identity for Linear and Clamp, 0.01 for LeakyRelu, 0.2 and 0.5 for
  // HardSigmoid, and 1 for the others.
  Function(Opcode code);
  Function(Opcode code, float first, float second = 0) : opcode(code), alpha(first), beta(second) {}

  bool operator==(const Function&) const = default;

  Opcode opcode;
  float alpha;
  float beta;
};

}  // namespace linnet
