// Values of the graphs being built, in a form that lets a translation read as its formula:
// `x * op("Sigmoid", {x * 1.702})`.
//
// Errors are sticky, as GraphBuilder's are, so a formula never stops to check.
#pragma once

#include <unordered_map>

#include "convert/graph_builder.h"
#include "convert/known_shapes.h"

namespace linnet::onnx {

class Draft;

// A value of a draft. One made by default stands for an operand that is left out.
class Term {
 public:
  Term() = default;
  Term(Draft& draft, ValueId id) : draft_(&draft), id_(id) {}

  explicit operator bool() const { return draft_ != nullptr; }
  Draft& draft() const { return *draft_; }
  ValueId id() const { return id_; }
  // The reference is valid until the next value is added.
  Value& value() const;
  DataType data_type() const { return value().type.data; }
  bool is_constant() const { return value().constant.has_value(); }

  // An ONNX sequence is two tensors, which sequence_ops.cpp describes. Formulas take only tensors.
  static Term sequence(Term elements, Term layout);
  bool is_sequence() const { return layout_ != kNoValue; }
  Term elements() const { return {*draft_, id_}; }
  Term layout() const { return {*draft_, layout_}; }

  // As much as is known before the model runs.
  std::optional<Shape> known_shape() const;
  std::optional<int> known_rank() const;
  // The elements, if this is a constant.
  std::optional<std::vector<double>> known_elements() const;
  // The element, if this is a constant with just one.
  std::optional<double> known_number() const;

 private:
  Draft* draft_ = nullptr;
  ValueId id_ = kNoValue;
  ValueId layout_ = kNoValue;
};

// The terms with each sequence as its two tensors, and the way back, for terms that are like `models`.
std::vector<Term> as_tensors(std::span<const Term> terms);
std::vector<Term> grouped_like(std::span<const Term> models, std::span<const Term> tensors);
// Whether each pair has the same type, and is two tensors or two sequences.
bool are_alike(std::span<const Term> a, std::span<const Term> b);
std::vector<ValueType> types_of(std::span<const Term> tensors);

// A graph being built: the model's own, or a branch or loop body inside another draft.
class Draft {
 public:
  explicit Draft(Module& module) : module_(module) {}
  explicit Draft(Draft* outer);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  GraphBuilder& builder() { return builder_; }
  KnownShapes& shapes() { return shapes_; }
  int depth() const { return depth_; }
  void set_node_name(std::string name);

  Term add(Value value) { return {*this, builder_.add_value(std::move(value))}; }
  Term input(std::string name, ValueType type);

  // This draft's value for a term of its own or of a draft around it. An outer constant stays a constant;
  // any other outer value becomes one more input.
  Term capture(Term term);
  // The values of the outer draft that have become inputs, in order.
  const std::vector<Term>& captured() const { return captured_; }

  // Integers that were cast from whole float32 numbers. Casting them back gives those again, at no cost.
  std::unordered_map<ValueId, ValueId>& float_sources() { return float_sources_; }

  // Moves an inner draft's graph into the module and its error into the outer draft, and returns the
  // graph's position.
  int64_t finish();

 private:
  Module& module_;
  Draft* outer_ = nullptr;
  int depth_ = 0;
  Graph graph_;
  GraphBuilder builder_{graph_};
  KnownShapes shapes_{graph_};
  std::string node_name_;
  std::vector<Term> captured_;
  std::unordered_map<ValueId, ValueId> inner_ids_;
  std::unordered_map<ValueId, ValueId> float_sources_;
};

// These add a node to the innermost draft among the inputs, at least one of which must be present.
Term op(std::string_view name, const std::vector<Term>& inputs, Attributes attributes = {},
        std::optional<ValueType> type = {});
std::vector<Term> op_with_outputs(std::string_view name, int count, const std::vector<Term>& inputs,
                                  Attributes attributes = {});
// A node with outputs of the given types.
std::vector<Term> op_with_types(Draft& draft, std::string_view name, const std::vector<ValueType>& types,
                                const std::vector<Term>& inputs, Attributes attributes);

// `x` itself if it has that type.
Term cast(Term x, const ValueType& type);
inline Term cast(Term x, DataType type) { return cast(x, ValueType{type}); }
// For float32 numbers that are whole and inside the range of `type`.
Term cast_exactly(Term x, DataType type);
// A scalar of the type of `model`.
Term number_like(Term model, double value);

// An operand of arithmetic: a term, or a number, which takes the type of the other operand.
class Operand {
 public:
  Operand(Term term) : term_(term) {}
  Operand(double number) : number_(number) {}

  Term beside(const Operand& other) const { return term_ ? term_ : number_like(other.term_, number_); }

 private:
  Term term_;
  double number_ = 0;
};

// At least one operand must be a term.
Term binary(std::string_view name, const Operand& a, const Operand& b);
inline Term operator+(const Operand& a, const Operand& b) { return binary("Add", a, b); }
inline Term operator-(const Operand& a, const Operand& b) { return binary("Sub", a, b); }
inline Term operator*(const Operand& a, const Operand& b) { return binary("Mul", a, b); }
inline Term operator/(const Operand& a, const Operand& b) { return binary("Div", a, b); }
inline Term operator<(const Operand& a, const Operand& b) { return binary("Less", a, b); }
inline Term operator<=(const Operand& a, const Operand& b) { return binary("LessEqual", a, b); }
inline Term operator>(const Operand& a, const Operand& b) { return b < a; }
inline Term operator>=(const Operand& a, const Operand& b) { return b <= a; }
inline Term equal(const Operand& a, const Operand& b) { return binary("Equal", a, b); }
inline Term min(const Operand& a, const Operand& b) { return binary("Min", a, b); }
inline Term max(const Operand& a, const Operand& b) { return binary("Max", a, b); }
inline Term where(Term condition, const Operand& a, const Operand& b) {
  return op("Select", {condition, a.beside(b), b.beside(a)});
}

}  // namespace linnet::onnx
