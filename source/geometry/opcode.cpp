#include "geometry/opcode.h"

#include <iterator>
#include <limits>

namespace linnet {
namespace {

struct OpcodeFacts {
  char name[12];
  uint8_t operands;
};

constexpr OpcodeFacts kFacts[] = {
#define LINNET_FACTS(name, operands) {#name, operands},
    LINNET_OPCODES(LINNET_FACTS)
#undef LINNET_FACTS
};

Function with_usual_constants(Opcode opcode) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  switch (opcode) {
    case Opcode::kLinear: return {opcode, 1, 0};
    case Opcode::kClamp: return {opcode, -kInfinity, kInfinity};
    case Opcode::kLeakyRelu: return {opcode, 0.01F};
    case Opcode::kHardSigmoid: return {opcode, 0.2F, 0.5F};
    default: return {opcode, 1, 1};
  }
}

}  // namespace

std::string_view to_string(Opcode opcode) { return kFacts[static_cast<int>(opcode)].name; }

std::optional<Opcode> opcode_named(std::string_view name) {
  for (size_t code = 0; code < std::size(kFacts); ++code) {
    if (name.starts_with(kFacts[code].name[0]) && name == kFacts[code].name) return static_cast<Opcode>(code);
  }
  return std::nullopt;
}

int operand_count(Opcode opcode) { return kFacts[static_cast<int>(opcode)].operands; }

bool is_comparison(Opcode opcode) { return opcode >= Opcode::kEqual && opcode <= Opcode::kLessEqual; }

bool is_activation(Opcode opcode) { return opcode >= Opcode::kLinear && opcode <= Opcode::kGeluTanh; }

Function::Function(Opcode code) : Function(with_usual_constants(code)) {}

}  // namespace linnet
