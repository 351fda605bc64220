// The classes of linnet.text.
#pragma once

#include <nanobind/nanobind.h>

namespace linnet::python {

void bind_text(nanobind::module_& module);

}  // namespace linnet::python
