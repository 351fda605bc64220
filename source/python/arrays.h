// Python's arrays as tensors, and back. Everything here needs the interpreter's lock.
#pragma once

#include <linnet/session.h>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <string_view>

namespace linnet::python {

// These keep the elements of a Python array alive and in place.
using HeldArray = nanobind::ndarray<nanobind::ro, nanobind::c_contig, nanobind::device::cpu>;
using WritableArray = nanobind::ndarray<nanobind::c_contig, nanobind::device::cpu>;

// Whether the object is such an array as it lies. Use this in place of nanobind's own conversion, which
// crashes on a buffer without strides, as those of ctypes are.
template <typename... Traits>
bool borrow_array(nanobind::handle object, nanobind::ndarray<Traits...>& array) {
  nanobind::object view;
  if (PyObject_CheckBuffer(object.ptr()) != 0 && !nanobind::hasattr(object, "__dlpack__")) {
    view = nanobind::steal(PyMemoryView_FromObject(object.ptr()));
    if (!view.is_valid()) PyErr_Clear();
  }
  return nanobind::try_cast(view.is_valid() ? view : object, array, false) && array.is_valid();
}

// Takes whatever NumPy or DLPack can describe, and copies the elements only if they are not dense, aligned
// and in this machine's byte order. `name` is for the error.
HeldArray hold_array(nanobind::handle object, std::string_view name);

TensorView view_of(const HeldArray& array, std::string_view name);

// The array takes over the elements.
nanobind::object to_numpy(Tensor tensor);

// Makes arrays of the outputs of one session's runs.
//
// An output that lies in one of the `bound` arrays is a view of that. A large one that is most of them all
// stays where it lies, and its array keeps the Outputs alive. So does a state of which the same is true, such
// as a decoder's cache: the outputs that the caller gave back as inputs last time. The others are copied, so
// that an array never holds on to much more than its own elements, or than the state that it is part of.
class OutputArrays {
 public:
  nanobind::list make(const Outputs& outputs, std::span<const Input> inputs,
                      std::span<const WritableArray> bound);

 private:
  // Where the elements of the latest arrays lay.
  std::vector<const std::byte*> addresses_;
};

}  // namespace linnet::python
