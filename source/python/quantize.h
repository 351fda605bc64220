// quantize_model and its verdict, in Python.
#pragma once

#include <nanobind/nanobind.h>

namespace linnet::python {

void bind_quantizer(nanobind::module_& module);

}  // namespace linnet::python
