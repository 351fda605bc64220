// NumPy arrays as tensors, and back. Everything here needs the interpreter's lock.
#pragma once

#include <linnet/tensor.h>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <string_view>

namespace linnet::python {

// Keeps the elements of a Python array alive and in place.
using HeldArray = nanobind::ndarray<nanobind::ro, nanobind::c_contig, nanobind::device::cpu>;

// Copies the elements only if they are not dense. `name` is for the error.
HeldArray hold_array(nanobind::handle object, std::string_view name);

TensorView view_of(const HeldArray& array, std::string_view name);

// The array takes the tensor's memory over.
nanobind::object to_numpy(Tensor tensor);

}  // namespace linnet::python
