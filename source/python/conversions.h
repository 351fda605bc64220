// Arguments and results that several of the module's classes have.
#pragma once

#include <linnet/session.h>
#include <nanobind/nanobind.h>

#include <filesystem>

#include "backend/named_backends.h"
#include "base/status.h"
#include "python/checked.h"

namespace linnet::python {

using Path = std::filesystem::path;
using Names = std::vector<std::string>;
using WithoutInterpreter = nanobind::call_guard<nanobind::gil_scoped_release>;

// Text that comes from model files need not be UTF-8.
inline nanobind::object text(std::string_view bytes) {
  PyObject* decoded = PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "replace");
  if (decoded == nullptr) throw nanobind::python_error();
  return nanobind::steal(decoded);
}

template <typename T>
std::vector<T> list_of(std::span<const T> items) {
  return {items.begin(), items.end()};
}

// A backend that the module is built without is an error even with fallback.
inline std::vector<Backend> required_backends(const Names& names) {
  std::vector<Backend> backends;
  for (const std::string& name : names) backends.push_back(checked(backend_named(name)));
  return backends;
}

inline Result<Precision> precision_named(std::string_view name) {
  if (name == "fp32") return Precision::kFloat32;
  if (name == "fp16") return Precision::kFloat16;
  if (name == "strict-fp32") return Precision::kStrictFloat32;
  return fail(ErrorCode::kInvalidArgument, "precision is {}, but must be fp32, fp16 or strict-fp32",
              Quoted{name});
}

}  // namespace linnet::python
