// Translates an elementwise program into block kernels, adding the loads and conversions that they need.
#include "backend/cpu/tensor/elementwise.h"

#include <algorithm>

#include "backend/cpu/kernels/vector/integers.h"
#include "backend/cpu/step/schedule.h"
#include "backend/cpu/tensor/block_program.h"
#include "backend/cpu/tensor/commands.h"
#include "backend/cpu/tensor/scalar_kernels.h"
#include "backend/fusion.h"
#include "trim/kept.h"

namespace linnet::cpu {
namespace {

using Instruction = Elementwise::Instruction;

// What the registers of a block may take, so that they share the nearest cache with the operands.
constexpr int64_t kRegisterFloats = 4096;
constexpr int64_t kLeastBlockElements = 256;

// Rough cycles for 16 elements.
constexpr int64_t kSimpleCost = 4;
constexpr int64_t kTranscendentalCost = 20;
constexpr int64_t kScalarCost = 100;

int bytes_of(DataType type) { return bit_width(type) / 8; }

bool is_convertible(DataType type) {
  return bytes_of(type) > 0 && type != DataType::kComplex64 && type != DataType::kUInt64;
}

BlockKernel vector_kernel(const Machine& machine, Opcode opcode, DataType type) {
  const bool selects_words =
      opcode == Opcode::kSelect && (type == DataType::kInt32 || type == DataType::kUInt32);
  if (type != DataType::kFloat32 && type != DataType::kFloat16 && !selects_words) return nullptr;
  const BlockKernel arithmetic = kernels<ArithmeticKernels>(machine, type).find(opcode);
  return arithmetic || type == DataType::kFloat16 ? arithmetic
                                                  : kernels<ElementwiseKernels>(machine).find(opcode);
}

static_assert(PlainType{static_cast<uint8_t>(DataType::kInt64)} == PlainType::kInt64 &&
              PlainType{static_cast<uint8_t>(DataType::kBool)} == PlainType::kBool);

BlockOperation operation_on(Function function, DataType operands, DataType result) {
  return {.function = to_activation(function),
          .scale = 1,
          .source_type = static_cast<uint8_t>(operands),
          .result_type = static_cast<uint8_t>(result)};
}

bool has_integer_kernel(Opcode opcode, DataType operands, DataType result) {
  return keeps(trim::kIntegers) &&
         kernels<IntegerKernels>(Machine()).can_run(operation_on(opcode, operands, result));
}

BlockKernel integer_kernel(const Machine& machine) {
  return keeps(trim::kIntegers) ? kernels<IntegerKernels>(machine).run : nullptr;
}

// The narrowest type that holds every value of an integer type or of bool, and has a kernel for the opcode.
std::optional<DataType> type_with_kernel(Opcode opcode, DataType type) {
  for (const DataType wide : {type, bytes_of(type) < 4 ? DataType::kInt32 : type, DataType::kInt64}) {
    if (vector_kernel(Machine(), opcode, wide) != nullptr || has_integer_kernel(opcode, wide, wide))
      return wide;
  }
  return std::nullopt;
}

int64_t cost_of(Opcode opcode) {
  using enum Opcode;
  const bool transcendental = (opcode >= kSqrt && opcode <= kAtan) || (opcode >= kElu && opcode <= kSwish) ||
                              opcode == kGelu || opcode == kGeluTanh;
  return transcendental ? kTranscendentalCost : kSimpleCost;
}

class Translator {
 public:
  Translator(const Machine& machine, BlockProgram& program, DataType reals)
      : machine_(machine), program_(program), reals_(reals) {}

  // Returns the cost.
  int64_t translate(const Command& command) {
    const std::vector<Instruction>& instructions = command.as<Elementwise>()->program;
    const ElementType stored = command.output().type;
    const bool converts = stored != working_type(stored.compute_type());
    values_ = std::vector<Value>(command.inputs.size() + instructions.size());
    size_t next = 0;
    for (; next < command.inputs.size(); ++next) {
      const ElementType type = command.inputs[next].type;
      values_[next] = convert({program_.operand(next + 1), type}, working_type(type.compute_type()),
                              !converts && next + 1 == values_.size());
    }
    for (std::span rest(instructions); !rest.empty(); rest = rest.subspan(1)) {
      BlockKernel joint = nullptr;
      if (starts_with_mish_gate(rest, next)) {
        values_[next++] = values_[rest.front().operands[0]];
        rest = rest.subspan(1);
        joint = kernels<ElementwiseKernels>(machine_).mish_gate;
      }
      values_[next++] = execute(rest.front(), !converts && rest.size() == 1, joint);
    }
    const Value result = convert(values_.back(), stored, true);
    if (result.place.base != 0) program_.add_move(result.place, program_.operand(0));
    return cost_;
  }

 private:
  // Kernels differ in the strides that they take.
  enum Method { kVectors, kIntegers, kScalars };

  struct Value {
    Place place;
    ElementType type;
    // The same numbers with consecutive columns, and as whole vectors of copies, once a kernel has needed
    // that.
    std::optional<Place> consecutive{};
    std::optional<Place> splatted{};
  };

  DataType working_type(DataType type) const { return type == DataType::kFloat32 ? reals_ : type; }

  // Shorter rows are packed together first. A round of the integer kernels has a vector's bytes in elements.
  bool suits(const Place& place, Method method) const {
    constexpr int64_t kLongFloatRow = 5;
    constexpr int64_t kLongIntegerRow = 256;
    return method == kScalars ||
           program_.fills_vectors(place, method == kVectors ? kLongFloatRow : kLongIntegerRow);
  }

  Place consecutive_operand(Value& value, Method method) {
    if (suits(value.place, method)) return value.place;
    if (!value.consecutive) {
      value.consecutive = program_.new_register(value.place.element_bytes);
      program_.add_move(value.place, *value.consecutive);
      cost_ += value.place.column_stride == 0 ? kSimpleCost : kTranscendentalCost;
    }
    return *value.consecutive;
  }

  Place vector_operand(Value& value) {
    if (value.place.column_stride != 0 || value.place.element_bytes != bytes_of(reals_))
      return consecutive_operand(value, kVectors);
    if (!value.splatted) value.splatted = program_.add_splat(value.place, reals_);
    return *value.splatted;
  }

  // Adds a kernel. If it is the last and can write the output, it does.
  Value add(BlockKernel kernel, Method method, const BlockOperation& operation,
            std::span<Value* const> operands, ElementType result, bool last) {
    std::array<Place, kBlockOperands> places;
    for (size_t i = 0; i < operands.size(); ++i) {
      places[i + 1] = method == kScalars   ? operands[i]->place
                      : method == kVectors ? vector_operand(*operands[i])
                                           : consecutive_operand(*operands[i], method);
    }
    const Place& output = program_.operand(0);
    const bool writes_output = last && suits(output, method);
    places[0] = writes_output ? output : program_.new_register(bytes_of(result.data));
    program_.add(kernel, operation, std::span(places).first(operands.size() + 1));
    cost_ += method == kScalars ? kScalarCost : cost_of(operation.function.opcode);
    return {places[0], result};
  }

  BlockKernel vector_conversion(ElementType source, ElementType result) const {
    using enum DataType;
    const ElementwiseKernels& table = kernels<ElementwiseKernels>(machine_);
    if (result == kFloat32) {
      if (source.data == kFloat16) return table.from_half;
      if (source.data == kInt8) return table.from_int8;
      if (source.data == kUInt8) return table.from_uint8;
    } else if (source == kFloat32) {
      if (result.data == kFloat16) return table.to_half;
      if (result.quantized() && result.data == kInt8) return table.to_int8;
      if (result.quantized() && result.data == kUInt8) return table.to_uint8;
    }
    return nullptr;
  }

  Value convert(Value value, ElementType type, bool last = false) {
    using enum DataType;
    if (value.type == type) return value;
    const DataType from = value.type.data;
    const DataType to = type.data;
    const std::array operands{&value};
    BlockOperation operation = operation_on(Opcode::kCast, from, to);
    const ElementType quantized = type.quantized() ? type : value.type;
    if (quantized.quantized()) {
      operation.scale = quantized.scale;
      operation.zero_point = quantized.zero_point;
    }
    if (const BlockKernel kernel = vector_conversion(value.type, type))
      return add(kernel, kVectors, operation, operands, type, last);

    if (keeps(trim::kIntegers) && !quantized.quantized()) {
      if (has_integer_kernel(Opcode::kCast, from, to))
        return add(integer_kernel(machine_), kIntegers, operation, operands, type, last);
      if (is_integer(from) && is_integer(to) && bytes_of(from) == bytes_of(to)) return {value.place, type};
      // The others pass through a wider integer. Its narrowing wraps, so a float saturates first.
      if (from == kFloat32 && is_integer(to) && bytes_of(to) < 4) {
        const Function clamp(Opcode::kClamp, static_cast<float>(lowest_value(to)),
                             static_cast<float>(highest_value(to)));
        const Value clamped = add(vector_kernel(machine_, clamp.opcode, from), kVectors,
                                  operation_on(clamp, from, from), operands, from, false);
        return convert(convert(clamped, kInt32), type, last);
      }
      if (!is_float(from) && (!is_float(to) || to == kFloat32))
        return convert(convert(value, from == kUInt32 ? kInt64 : kInt32), type, last);
    }
    return add(scalar_conversion(value.type, type), kScalars, operation, operands, type, last);
  }

  // Whether the next two instructions are Softplus and Tanh, and no other reads the value `between` them.
  bool starts_with_mish_gate(std::span<const Instruction> rest, size_t between) const {
    const auto reads_softplus = [&](const Instruction& instruction) {
      return std::ranges::count(instruction.operands, between) > 0;
    };
    return reals_ == DataType::kFloat32 && rest.size() > 1 && rest[0].function.opcode == Opcode::kSoftplus &&
           rest[1].function == Function(Opcode::kTanh, 1, 1) && rest[1].operands[0] == between &&
           std::ranges::none_of(rest.subspan(2), reads_softplus);
  }

  // `joint`, unless it is null, is a kernel that also does the work of the instruction before.
  Value execute(const Instruction& instruction, bool last, BlockKernel joint) {
    const Opcode opcode = instruction.function.opcode;
    const DataType result = working_type(instruction.type);
    if (opcode == Opcode::kCast) return convert(values_[instruction.operands[0]], result, last);
    const int count = operand_count(opcode);
    const DataType given = values_[instruction.operands[count - 1]].type.data;
    const DataType type = is_float(given) ? given : *type_with_kernel(opcode, given);
    // A kernel may serve functions of one operand and of two, so one operand is passed twice.
    const int passed = std::max(count, 2);
    std::array<Value*, kBlockOperands - 1> operands{};
    std::array<std::optional<Value>, kBlockOperands - 1> widened;
    for (int i = 0; i < passed; ++i) {
      operands[i] = i < count ? &values_[instruction.operands[i]] : operands[0];
      if (i < count && type != given && (opcode != Opcode::kSelect || i > 0))
        operands[i] = &widened[i].emplace(convert(*operands[i], type));
    }
    const BlockKernel vectors = joint != nullptr ? joint : vector_kernel(machine_, opcode, type);
    const Method method = vectors != nullptr ? kVectors : is_float(type) ? kScalars : kIntegers;
    const BlockKernel kernel = method == kVectors   ? vectors
                               : method == kScalars ? scalar_kernel(opcode)
                                                    : integer_kernel(machine_);
    const DataType made = is_comparison(opcode) ? result : type;
    return convert(add(kernel, method, operation_on(instruction.function, type, made),
                       std::span(operands).first(passed), made, last && made == result),
                   result, last);
  }

  const Machine& machine_;
  BlockProgram& program_;
  // What stands for float32.
  DataType reals_;
  std::vector<Value> values_;
  int64_t cost_ = kSimpleCost;
};

// Exporters write squares as powers, which would cost a call to the C library for each element.
void replace_squares(Command& command, const CommandList& list) {
  for (Elementwise::Instruction& instruction : std::get<Elementwise>(command.kind).program) {
    if (instruction.function.opcode != Opcode::kPow || instruction.operands[1] >= command.inputs.size())
      continue;
    const View& exponent = command.inputs[instruction.operands[1]];
    const auto [first, last] = exponent.extent();
    if (list.is_constant(exponent) && !exponent.type.quantized() && last == first + 1 &&
        load_real(exponent.type.data, list.buffer(exponent).data.data(), first) == 2) {
      instruction.function = Opcode::kSquare;
    }
  }
}

// A program works in float16 if all its values are narrowed, and that build has all its functions.
DataType reals_of(const Site& site, const FusedElementwise& fused) {
  std::vector<View> values = fused.command.inputs;
  for (const int32_t position : fused.positions) values.push_back(site.schedule.command(position).output());
  const DataType reals = site.reals_for(values);
  const auto has_kernel = [&](const Elementwise::Instruction& instruction) {
    return vector_kernel(site.machine(), instruction.function.opcode, reals) != nullptr;
  };
  return std::ranges::all_of(fused.command.as<Elementwise>()->program, has_kernel) ? reals
                                                                                   : DataType::kFloat32;
}

}  // namespace

bool is_convertible(const View& view) { return is_convertible(view.type.data); }

bool elementwise_accepts(const Command& command) {
  if (command.inputs.size() >= kMaxOperands || !is_convertible(command.output())) return false;
  std::vector<DataType> types(command.inputs.size() + command.as<Elementwise>()->program.size());
  size_t next = 0;
  for (const View& input : command.inputs) {
    if (!is_convertible(input)) return false;
    types[next++] = input.type.compute_type();
  }
  for (const Instruction& instruction : command.as<Elementwise>()->program) {
    const Opcode opcode = instruction.function.opcode;
    const DataType type = types[instruction.operands[operand_count(opcode) - 1]];
    const bool known =
        opcode == Opcode::kCast ? is_convertible(instruction.type)
        : is_float(type) ? type == DataType::kFloat32 && (vector_kernel(Machine(), opcode, type) != nullptr ||
                                                          scalar_kernel(opcode) != nullptr)
                         : type_with_kernel(opcode, type).has_value();
    if (!known) return false;
    types[next++] = instruction.type;
  }
  return true;
}

std::unique_ptr<Step> make_elementwise_step(const Machine& machine, const Command& command, DataType reals) {
  std::vector<View> views{command.output()};
  views.insert(views.end(), command.inputs.begin(), command.inputs.end());
  merge_axes(views);
  std::vector<int> element_bytes(views.size());
  std::ranges::transform(views, element_bytes.begin(),
                         [](const View& view) { return bytes_of(view.type.data); });
  const std::vector<Instruction>& instructions = command.as<Elementwise>()->program;
  const auto registers = std::max<int64_t>(std::ssize(instructions), 1);
  auto program = BlockProgram::create(machine, views, loops_over(views, views[0].rank()), element_bytes,
                                      std::max(kRegisterFloats / registers, kLeastBlockElements));
  program->finish(Translator(machine, *program, reals).translate(command));
  program->kernel = instructions.empty() ? "convert" : name_in(reals, "elementwise");
  for (const Instruction& instruction : instructions)
    program->kernel.append(" ").append(to_string(instruction.function.opcode));
  return program;
}

Status add_elementwise(const Site& site) {
  constexpr FusionLimits kFusionLimits{.inputs = kMaxOperands - 1, .instructions = 32};
  const auto fusable = [](const Command& command) {
    return command.as<Copy>() != nullptr ? is_convertible(command.output()) : elementwise_accepts(command);
  };
  FusedElementwise fused = fuse_elementwise(site.schedule, site.position(), kFusionLimits, fusable);
  Command& command = fused.command;
  if (keeps(trim::kBytes) && is_byte_function(command, site.list()))
    return add_fused_byte_table(site, command, std::move(fused.positions));
  const auto* elementwise = command.as<Elementwise>();
  std::unique_ptr<Step> step;
  if (elementwise == nullptr ||
      (elementwise->program.empty() && command.inputs.back().type == command.output().type)) {
    step = make_copy_step(site.machine(), command.inputs.back(), command.output());
  } else {
    replace_squares(command, site.list());
    step = make_elementwise_step(site.machine(), command, reals_of(site, fused));
  }
  step->commands = std::move(fused.positions);
  site.schedule.add(site.position(), std::move(step));
  return {};
}

}  // namespace linnet::cpu
