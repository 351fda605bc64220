#include "convert/term.h"

#include <algorithm>

#include "base/data_types.h"
#include "ops/op.h"

namespace linnet {
namespace {

Draft& innermost_draft(const std::vector<Term>& terms) {
  Draft* innermost = nullptr;
  for (const Term& term : terms) {
    if (term && (innermost == nullptr || term.draft().depth() > innermost->depth()))
      innermost = &term.draft();
  }
  return *innermost;
}

std::vector<ValueId> ids_in(Draft& draft, const std::vector<Term>& terms) {
  std::vector<ValueId> ids;
  ids.reserve(terms.size());
  for (const Term& term : terms) ids.push_back(term ? draft.capture(term).id() : kNoValue);
  while (!ids.empty() && ids.back() == kNoValue) ids.pop_back();
  return ids;
}

std::vector<Term> terms_in(Draft& draft, const std::vector<ValueId>& ids) {
  std::vector<Term> terms;
  terms.reserve(ids.size());
  for (const ValueId id : ids) terms.emplace_back(draft, id);
  return terms;
}

DataType compute_type(const ValueType& type) {
  return type.quantized() ? DataType::kFloat32 : ElementType(type.data).compute_type();
}

}  // namespace

Value& Term::value() const { return draft_->builder().value(id_); }

std::optional<Shape> Term::known_shape() const { return draft_->shapes().of(id_); }

std::optional<int> Term::known_rank() const {
  const std::optional<Shape> shape = known_shape();
  if (!shape) return std::nullopt;
  return shape->rank();
}

std::optional<std::vector<double>> Term::known_elements() const {
  if (!is_constant() || data_type() == DataType::kComplex64) return std::nullopt;
  const Value& constant = value();
  std::vector<double> elements(constant.shape->element_count());
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    elements[i] = load_real(constant.type.data, constant.constant->data(), i);
  }
  return elements;
}

std::optional<double> Term::known_number() const {
  if (!is_constant() || value().shape->element_count() != 1) return std::nullopt;
  const std::optional<std::vector<double>> elements = known_elements();
  if (!elements) return std::nullopt;
  return elements->front();
}

Term Term::sequence(Term elements, Term layout) {
  Draft& draft = innermost_draft({elements, layout});
  Term both = draft.capture(elements);
  both.layout_ = draft.capture(layout).id();
  return both;
}

std::vector<Term> as_tensors(std::span<const Term> terms) {
  std::vector<Term> tensors;
  for (const Term& term : terms) {
    tensors.push_back(term.elements());
    if (term.is_sequence()) tensors.push_back(term.layout());
  }
  return tensors;
}

std::vector<Term> grouped_like(std::span<const Term> models, std::span<const Term> tensors) {
  std::vector<Term> terms;
  for (const Term& model : models) {
    terms.push_back(model.is_sequence() ? Term::sequence(tensors[0], tensors[1]) : tensors[0]);
    tensors = tensors.subspan(model.is_sequence() ? 2 : 1);
  }
  return terms;
}

bool are_alike(std::span<const Term> a, std::span<const Term> b) {
  return std::ranges::equal(a, b, [](const Term& first, const Term& second) {
    return first.data_type() == second.data_type() && first.is_sequence() == second.is_sequence();
  });
}

std::vector<ValueType> types_of(std::span<const Term> tensors) {
  std::vector<ValueType> types;
  for (const Term& tensor : tensors) types.push_back(tensor.value().type);
  return types;
}

Draft::Draft(Draft* outer)
    : module_(outer->module_), results_(outer->results_), outer_(outer), depth_(outer->depth_ + 1) {
  set_node_name(outer->node_name_);
}

void Draft::set_node_name(std::string name) {
  node_name_ = name;
  builder_.set_node_name(std::move(name));
}

Term Draft::input(std::string name, ValueType type) {
  return {*this, builder_.input(std::move(name), std::move(type), std::nullopt)};
}

Term Draft::scalar(DataType type, double value) {
  if (type != DataType::kComplex64) return {*this, builder_.scalar(type, value)};
  const std::array<float, 2> parts{static_cast<float>(value), 0};
  return {*this, builder_.constant({type, std::as_bytes(std::span(parts)), {}})};
}

Term Draft::capture(Term term) {
  if (&term.draft() == this) return term;
  if (term.is_sequence()) return Term::sequence(capture(term.elements()), capture(term.layout()));
  const Term outer = outer_->capture(term);
  const auto [entry, is_new] = inner_ids_.try_emplace(outer.id());
  if (is_new && outer.is_constant()) {
    entry->second = add(outer.value()).id();
  } else if (is_new) {
    entry->second = input(outer.value().name, outer.value().type).id();
    shapes_.set(entry->second, outer.known_shape());
    // From this, simplify knows the rank.
    builder_.value(entry->second).shape = outer.known_shape();
    captured_.push_back(outer);
  }
  return {*this, entry->second};
}

int64_t Draft::finish() {
  if (!builder_.status()) outer_->builder_.set_error(builder_.take_status().error());
  module_.graphs.push_back(std::move(graph_));
  return std::ssize(module_.graphs) - 1;
}

Term op(std::string_view name, const std::vector<Term>& inputs, Attributes attributes,
        std::optional<ValueType> type) {
  Draft& draft = innermost_draft(inputs);
  const bool may_widen = !type && draft.results() == ResultType::kUnrounded;
  const Term result{draft,
                    draft.builder().op(name, ids_in(draft, inputs), std::move(attributes), std::move(type))};
  if (may_widen && draft.builder().status() && !find_op(name)->has(kMovesElements))
    result.value().type = {compute_type(result.type())};
  return result;
}

std::vector<Term> op_with_outputs(std::string_view name, int count, const std::vector<Term>& inputs,
                                  Attributes attributes) {
  Draft& draft = innermost_draft(inputs);
  return terms_in(draft,
                  draft.builder().op_with_outputs(name, count, ids_in(draft, inputs), std::move(attributes)));
}

std::vector<Term> op_with_types(Draft& draft, std::string_view name, const std::vector<ValueType>& types,
                                const std::vector<Term>& inputs, Attributes attributes) {
  std::vector<ValueId> outputs;
  outputs.reserve(types.size());
  for (const ValueType& type : types) outputs.push_back(draft.add({.type = type}).id());
  draft.builder().add_node(name, ids_in(draft, inputs), outputs, std::move(attributes));
  return terms_in(draft, outputs);
}

Term cast(Term x, const ValueType& type) {
  Draft& draft = x.draft();
  const auto source = draft.float_sources().find(x.id());
  if (source != draft.float_sources().end() && type == ValueType{DataType::kFloat32})
    return {draft, source->second};
  return {draft, draft.builder().cast(x.id(), type)};
}

Term cast_exactly(Term x, DataType type) {
  const Term integers = cast(x, type);
  if (x.data_type() == DataType::kFloat32) x.draft().float_sources().emplace(integers.id(), x.id());
  return integers;
}

Term bitcast(Term x, const ValueType& type) { return x.type() == type ? x : op("Bitcast", {x}, {}, type); }

Term number_like(Term model, double value) {
  const ValueType type = model.type();
  const bool widens = type.quantized() || model.draft().results() == ResultType::kUnrounded;
  return model.draft().scalar(widens ? compute_type(type) : type.data, value);
}

Term binary(std::string_view name, const TermOrNumber& a, const TermOrNumber& b) {
  return op(name, {a.beside(b), b.beside(a)});
}

}  // namespace linnet
