// Rearranging views so that results keep the memory order of their inputs.
//
// A channels-first network runs channels-last because each operator lays out its result as its input is
// laid out, whatever the order of the axes that the model sees.
#pragma once

#include "geometry/command_list.h"
#include "geometry/shapes.h"

namespace linnet::ops {

// The product of the sizes of axes [first, last) of a valid shape.
int64_t size_of_axes(const Shape& shape, int first, int last);
Shape permuted(const Shape& shape, const Axes& order);
// Moves to the next cell of `shape`, with the last axis fastest.
void next_cell(Strides& cell, const Shape& shape);
// `axes` without `axis`.
Axes without(const Axes& axes, int64_t axis);
// `view` without `axes`, which have size 1.
View squeezed(const View& view, const Axes& axes);
// A stack of matrices with its last two axes exchanged.
View transposed(const View& view);
// The axes of such a stack before its last two, and the stack with those broadcast to `batch`.
Shape batch_of(const View& stack);
View with_batch(const View& stack, const Shape& batch);

// A temporary with its axes in `order` in memory, outermost first.
View temporary_in_order(CommandList& commands, ElementType type, const Shape& shape, const Axes& order);
// The order of `view`'s axes in memory, but with the last one innermost.
Axes row_order(const View& view);

// Like CommandList::reshape, but if it must copy, axes that are neither split nor merged with each other
// keep their order in memory. So a channel shuffle of a channels-last tensor stays channels-last.
View reshape_in_order(CommandList& commands, const View& view, const Shape& shape);

// Slices of `data` along `axis`, one for each of `indices`, whose axes take its place. The first
// `batch_axes` axes of the two go together.
View gather_along(CommandList& commands, const View& data, int axis, const View& indices, int batch_axes = 0);
// The elements of `data` that `indices` picks along `axis`. On the other axes their sizes are equal.
View gather_elements(CommandList& commands, const View& data, int axis, const View& indices);

}  // namespace linnet::ops
