// The commands that combine elements of any type one at a time.
#include "base/arithmetic.h"

#include <algorithm>
#include <cmath>

#include "backend/reference/commands.h"
#include "base/data_types.h"

namespace linnet::reference {
namespace {

Scalar execute(const Elementwise::Instruction& instruction, const Scalar* registers) {
  const Opcode opcode = instruction.function.opcode;
  const Scalar& first = registers[instruction.operands[0]];
  if (opcode == Opcode::kCast) return first.to(instruction.type);
  if (opcode == Opcode::kSelect) return registers[instruction.operands[first.integer != 0 ? 1 : 2]];
  return evaluate(instruction.function, first, registers[instruction.operands[operand_count(opcode) - 1]]);
}

// Reduces the numbers that it is shown, in the widest type of their kind.
class Accumulator {
 public:
  Accumulator(Reduce::Kind kind, DataType type) : kind_(kind), value_(Scalar::of_integer(0)) {
    using enum Reduce::Kind;
    if (kind == kProduct) value_ = Scalar::of_integer(1);
    if (kind == kMax) value_ = Scalar::lowest(type);
    if (kind == kMin) value_ = Scalar::highest(type);
    if (is_float(type)) type = DataType::kFloat64;
    value_ = value_.to(is_float(type) || type == DataType::kUInt64 ? type : DataType::kInt64);
  }

  void add(const Scalar& element) {
    const Scalar x = element.to(value_.type);
    switch (kind_) {
      using enum Reduce::Kind;
      case kSum:
      case kMean: value_ = evaluate(Opcode::kAdd, value_, x); break;
      case kProduct: value_ = evaluate(Opcode::kMul, value_, x); break;
      case kMax: value_ = evaluate(Opcode::kMax, value_, x); break;
      case kMin: value_ = evaluate(Opcode::kMin, value_, x); break;
      case kArgMax:
      case kArgMin:
        if (count_ == 0 || beats_best(x)) {
          value_ = x;
          best_ = count_;
        }
    }
    ++count_;
  }

  Scalar result() const {
    if (kind_ == Reduce::Kind::kArgMax || kind_ == Reduce::Kind::kArgMin) return Scalar::of_integer(best_);
    if (kind_ != Reduce::Kind::kMean) return value_;
    return evaluate(Opcode::kDiv, value_, Scalar::of_integer(count_).to(value_.type));
  }

 private:
  bool beats_best(const Scalar& x) const {
    if (std::isnan(x.real)) return !std::isnan(value_.real);
    const bool largest = kind_ == Reduce::Kind::kArgMax;
    return evaluate(Opcode::kLess, largest ? value_ : x, largest ? x : value_).integer != 0;
  }

  Reduce::Kind kind_;
  Scalar value_;
  int64_t count_ = 0;
  int64_t best_ = 0;
};

// The cells of one output's window that lie in [low, high): `count` of them from `first` on.
struct Cells {
  Cells(const Window& window, int64_t output, int64_t low, int64_t high) {
    const int64_t skipped = window.taps_before(output, low);
    first = output * window.stride - window.before + skipped * window.dilation;
    count = window.taps_before(output, high) - skipped;
  }

  int64_t first;
  int64_t count;
};

double padded_cell_count(const Window& window, int64_t output, int64_t size) {
  return static_cast<double>(Cells(window, output, -window.before, size + window.after).count);
}

}  // namespace

Status run(const Elementwise& elementwise, const Operands& operands) {
  const Operand output = operands.output();
  auto* registers = operands.scratch_as<Scalar>();
  Index index{};
  do {
    size_t filled = 0;
    for (; filled < operands.command.inputs.size(); ++filled) {
      registers[filled] = operands.input(filled).load(index);
    }
    for (const auto& instruction : elementwise.program) registers[filled++] = execute(instruction, registers);
    output.store(index, registers[filled - 1]);
  } while (advance(index, output.view().shape));
  return {};
}

Status run(const Reduce& reduce, const Operands& operands) {
  const Operand input = operands.input();
  const Operand output = operands.output();
  Shape reduced = input.view().shape;
  for (int axis = 0; axis < reduced.rank(); ++axis) {
    if (output.size(axis) == input.size(axis)) reduced[axis] = 1;
  }
  const int64_t count = reduced.element_count();
  Index index{};
  do {
    Accumulator accumulator(reduce.kind, input.compute_type());
    Index within{};
    for (int64_t i = 0; i < count; ++i, advance(within, reduced)) {
      Index source{};
      for (int axis = 0; axis < reduced.rank(); ++axis) source[axis] = index[axis] + within[axis];
      accumulator.add(input.load(source));
    }
    output.store(index, accumulator.result());
  } while (advance(index, output.view().shape));
  return {};
}

Status run(const Pool& pool, const Operands& operands) {
  const Operand input = operands.input();
  const Operand output = operands.output();
  const bool largest = pool.kind == Pool::Kind::kMax;
  Index index{};
  do {
    const Cells rows(pool.rows, index[1], 0, input.size(1));
    const Cells columns(pool.columns, index[2], 0, input.size(2));
    Accumulator accumulator(largest ? Reduce::Kind::kMax : Reduce::Kind::kSum, input.compute_type());
    for (int64_t i = 0; i < rows.count; ++i) {
      for (int64_t j = 0; j < columns.count; ++j) {
        const int64_t y = rows.first + i * pool.rows.dilation;
        const int64_t x = columns.first + j * pool.columns.dilation;
        accumulator.add(input.load({index[0], y, x, index[3]}));
      }
    }
    if (!pool.averages()) {
      output.store(index, accumulator.result());
      continue;
    }
    const double count = pool.kind == Pool::Kind::kAverage
                             ? static_cast<double>(rows.count * columns.count)
                             : padded_cell_count(pool.rows, index[1], input.size(1)) *
                                   padded_cell_count(pool.columns, index[2], input.size(2));
    output.store(index, count == 0 ? 0 : accumulator.result().as_real() / count);
  } while (advance(index, output.view().shape));
  return {};
}

}  // namespace linnet::reference
