// One kernel for each elementwise program, with a statement for each instruction.
#include "backend/opencl/kernels.h"

namespace linnet::opencl {
namespace {

// The statement that fills register `target`. Its constants become the argument k<target>.
std::string statement_for(const Elementwise::Instruction& instruction, size_t target, KernelCall& call) {
  const Opcode opcode = instruction.function.opcode;
  std::string operands;
  for (int i = 0; i < operand_count(opcode); ++i) {
    operands +=
        message("const floatv {} = r{}; ", std::string_view("abc").substr(i, 1), instruction.operands[i]);
  }
  if (is_activation(opcode)) {
    call.reals(message("k{}", target), instruction.function.alpha, instruction.function.beta);
    operands += message("const floatv alpha = (floatv)k{}.x, beta = (floatv)k{}.y; ", target, target);
  }
  const char* expression = opcode == Opcode::kCast && instruction.type == DataType::kBool
                               ? "a != 0.0f ? (floatv)1.0f : (floatv)0.0f"
                               : expression_for(opcode);
  return message("  floatv r{};\n  { {}r{} = {}; }\n", target, operands, target, expression);
}

}  // namespace

const char* expression_for(Opcode opcode) {
  switch (opcode) {
    using enum Opcode;
    case kCast: return "a";
    case kAbs: return "fabs(a)";
    case kNeg: return "-a";
    case kSign: return "isnan(a) ? a : sign(a)";
    case kSquare: return "a * a";
    case kReciprocal: return "1.0f / a";
    case kSqrt: return "sqrt(a)";
    case kRsqrt: return "rsqrt(a)";
    case kExp: return "exp(a)";
    case kLog: return "log(a)";
    case kErf: return "erf(a)";
    case kSin: return "sin(a)";
    case kCos: return "cos(a)";
    case kTan: return "tan(a)";
    case kAsin: return "asin(a)";
    case kAcos: return "acos(a)";
    case kAtan: return "atan(a)";
    case kSinh: return "sinh(a)";
    case kCosh: return "cosh(a)";
    case kAsinh: return "asinh(a)";
    case kAcosh: return "acosh(a)";
    case kAtanh: return "atanh(a)";
    case kFloor: return "floor(a)";
    case kCeil: return "ceil(a)";
    case kRound: return "rint(a)";
    case kLinear: return "alpha * a + beta";
    case kClamp: return "(a < alpha ? alpha : a) > beta ? beta : (a < alpha ? alpha : a)";
    case kLeakyRelu: return "a < 0.0f ? alpha * a : a";
    case kElu: return "a < 0.0f ? alpha * expm1(a) : a";
    case kSigmoid: return "1.0f / (1.0f + exp(-a))";
    case kTanh: return "alpha * tanh(beta * a)";
    case kSoftplus: return "fmax(a, 0.0f) + log1p(exp(-fabs(a)))";
    case kSwish: return "a / (1.0f + exp(-alpha * a))";
    case kHardSigmoid: return "isnan(a) ? a : clamp(alpha * a + beta, 0.0f, 1.0f)";
    case kHardSwish: return "a * clamp(a * (1.0f / 6) + 0.5f, 0.0f, 1.0f)";
    case kGelu: return "0.5f * a * erfc(-M_SQRT1_2_F * a)";
    case kGeluTanh: return "a / (1.0f + exp(-M_2_SQRTPI_F * M_SQRT2_F * (a + 0.044715f * a * a * a)))";
    case kAdd: return "a + b";
    case kSub: return "a - b";
    case kMul: return "a * b";
    case kDiv: return "a / b";
    case kMod: return "fmod(a, b)";
    // Division need not be correctly rounded, so a whole quotient could land just below itself.
    case kFloorDiv: return "rint(a / b) * b == a ? rint(a / b) : floor(a / b)";
    case kFloorMod: return "fmod(a, b) != 0.0f && (a < 0.0f) != (b < 0.0f) ? fmod(a, b) + b : fmod(a, b)";
    case kPow: return "pow(a, b)";
    case kMin: return "SMALLER(a, b)";
    case kMax: return "LARGER(a, b)";
    case kAtan2: return "atan2(a, b)";
    case kPRelu: return "a < 0.0f ? a * b : a";
    // The bitwise instructions only ever see booleans here.
    case kNot: return "1.0f - a";
    case kAnd: return "a * b";
    case kOr: return "fmax(a, b)";
    case kXor: return "fabs(a - b)";
    case kShiftLeft: return "a";
    case kShiftRight: return "a * (1.0f - b)";
    case kEqual: return "a == b ? (floatv)1.0f : (floatv)0.0f";
    case kNotEqual: return "a != b ? (floatv)1.0f : (floatv)0.0f";
    case kLess: return "a < b ? (floatv)1.0f : (floatv)0.0f";
    case kLessEqual: return "a <= b ? (floatv)1.0f : (floatv)0.0f";
    case kSelect: return "a != 0.0f ? b : c";
  }
  return "";
}

void write_elementwise(const Command& command, KernelCall& call) {
  std::vector<View> views{command.output()};
  views.insert(views.end(), command.inputs.begin(), command.inputs.end());
  merge_axes(views);
  const int64_t items = add_blocks(call, views[0].shape, call.lanes());
  call.tensor("y", views[0]);

  // Each instruction rounds its own result, whatever it is fused with.
  call.add_macros("#pragma OPENCL FP_CONTRACT OFF\n");
  std::string body = kOneBlock;
  size_t registers = 0;
  for (; registers < command.inputs.size(); ++registers) {
    const std::string name = message("x{}", registers);
    call.tensor(name, views[registers + 1]);
    body += message("  const floatv r{} = LOADV({}, AT({}, position), {}_stride.s7, count);\n", registers,
                    name, name, name);
  }
  const auto* elementwise = command.as<Elementwise>();
  if (elementwise != nullptr) {
    for (const auto& instruction : elementwise->program)
      body += statement_for(instruction, registers++, call);
  }
  body += message("  STOREV(y, AT(y, position), y_stride.s7, count, r{});\n", registers - 1);
  call.launch(elementwise != nullptr ? "elementwise" : "copy", std::move(body), items);
}

}  // namespace linnet::opencl
