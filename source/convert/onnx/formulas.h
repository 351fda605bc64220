// Small graphs that many translations need.
//
// Most of them compute with shapes, which the importer does not know. That costs nothing at run time,
// because the planner folds whatever follows from shapes and constants. A size is an int64 list of one.
#pragma once

#include <limits>

#include "base/function_ref.h"
#include "convert/onnx/term.h"

namespace linnet::onnx {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
// As the end of a slice, the end of the axis.
inline constexpr int64_t kToEnd = std::numeric_limits<int64_t>::max();

// Part of a list of integers: a number, or an int64 term of rank 1.
struct Entry {
  Entry(int64_t value) : number(value) {}
  Entry(Term values) : term(values) {}

  int64_t number = 0;
  Term term;
};
using Entries = std::vector<Entry>;

// The entries joined, in the draft of `anchor` unless one of them lies deeper.
Term list(Term anchor, const Entries& entries);
// `value`, `count` times.
Term repeated(int64_t value, Term count);

Term shape_of(Term x);
// The sizes of axes [start, end).
Term sizes_of(Term x, int64_t start, int64_t end = kToEnd);
Term size_of(Term x, int64_t axis);
Term rank_of(Term x);
// `axis`, counted from the front.
Term position_of(Term x, int64_t axis);
// The axes of `x` from `first` on.
Term axes_from(Term x, int64_t first);
Term product(Term sizes);

Term reshape(Term x, const Entries& shape);
Term as_scalar(Term x);
Term flattened(Term x);
Term unsqueeze(Term x, const Entries& axes);
Term transpose(Term x, const Entries& order);
Term with_first_axis_moved(Term x, int64_t axis);
Term slice(Term x, int64_t axis, const Entry& start, const Entry& end, int64_t step = 1);
Term concat(const std::vector<Term>& parts, int64_t axis);
// The slices at `indices` along `axis`, or the one at `index`, without that axis.
Term gather(Term x, Term indices, int64_t axis = 0);
Term gather(Term x, int64_t index, int64_t axis = 0);
// A tensor of the type of `model`.
Term filled(Term model, double value, Term shape);

// start, start + 1, ..., up to but not including limit.
Term range(Term start, Term limit);
Term iota(Term count);
// A vector, shaped to broadcast along `axis` of `x`.
Term along_axis(Term vector, Term x, int64_t axis);
// For the last two axes of `x`, each element's column minus its row.
Term diagonal_numbers(Term x);
// [elements, rank]: the coordinates of each element of a tensor with these sizes, in order.
Term coordinates(Term sizes);
// How many elements apart the neighbours along each axis lie in such a tensor.
Term strides_of(Term sizes);

// One of the Reduce operators, keeping the axes.
Term reduce(std::string_view name, Term x, Term axes);

// True along `axis` of the result at each index, and false elsewhere.
Term one_hot(Term indices, Term depth, int64_t axis);

// float32 for a 16-bit float, and any other type as it is.
Term widened(Term x);

struct LoopState {
  Term iteration;
  Term condition;
  std::vector<Term> carried;
};

// A Loop node in `draft`. The body returns the next condition, the next carried values and any values to
// stack, and may use terms from outside. The results are the last carried values and then the stacks.
std::vector<Term> loop(Draft& draft, Term limit, Term condition, const std::vector<Term>& carried,
                       FunctionRef<std::vector<Term>(const LoopState&)> body);

}  // namespace linnet::onnx
